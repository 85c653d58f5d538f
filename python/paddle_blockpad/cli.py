"""The paddle-blockpad command."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import site
import subprocess
import sys
import warnings
from pathlib import Path

from . import __version__, _settings, require_paddle, startup
from .native import LINUX_ONLY, ExtensionError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='paddle-blockpad',
        description='block_diag and the ZeroPad layers for PaddlePaddle.',
    )
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(dest='command', required=True)
    commands.add_parser(
        'run',
        help='run a Python program as if it called install()',
        usage='%(prog)s [--no-pad] (script.py | -m module) [ARGS ...]',
        description='Run an unmodified program, and call '
        'paddle_blockpad.install() as soon as it imports Paddle. With '
        '--no-pad, F.pad and the Pad layers are left alone. Everything else '
        'after "run" is passed to Python unchanged.',
    )
    commands.add_parser('build', help='compile and test both C++ extensions')
    commands.add_parser(
        'status', help='say whether the C++ extensions are in use, and why'
    )
    check = commands.add_parser(
        'check', help='compare the package with NumPy on a device'
    )
    check.add_argument(
        '--device', help="a device such as gpu:0 (default: Paddle's device)"
    )
    return parser


def _flags_that_skip_hook() -> str | None:
    """Return the command-line flags that make Python skip our .pth file.

    `paddle-blockpad run` needs Python to execute paddle_blockpad.pth at
    startup. The result has one letter for each flag, and depends on where that
    file is installed:

    - 'S' for site-packages, which `python -S` skips.
    - 'SsI' for the user's own site-packages, which -S, -s and -I all skip.
    - None if the file is not installed.
    """
    folders = dict.fromkeys(site.getsitepackages(), 'S')
    if site.ENABLE_USER_SITE:
        folders[site.getusersitepackages()] = 'SsI'
    found = (
        flags
        for folder, flags in folders.items()
        if Path(folder, 'paddle_blockpad.pth').exists()
    )
    return next(found, None)


def _python_flags(arguments: list[str]) -> set[str]:
    """Return Python's own command-line flags in `arguments`, as letters.

    Flags that take a value, such as -W, are left out. So is everything after
    the script, -c or -m, because that belongs to the program.
    """
    words = iter(arguments)
    found: set[str] = set()
    for word in words:
        if word == '--check-hash-based-pycs':
            word = '-X'  # Both options take a value, so treat them alike.
        option = re.fullmatch(r'-(?=\w)([^cmWX]*)(.?)(.*)', word, re.DOTALL)
        if not option:
            break
        flags, valued, value = option.groups()
        found.update(flags)
        if valued in ('c', 'm'):
            break
        if valued and not value:
            next(words, None)
    return found


def _corrected_arguments(program: list[str]) -> list[str] | None:
    """Return corrected arguments for a common misuse of `run`, or None.

    `run` expects what would follow "python" on a command line, but users may
    give it a whole command. So ['python', 'x.py'] is corrected to ['x.py'], and
    ['pytest'] to ['-m', 'pytest']. Return None if `program` shows neither
    mistake.
    """
    first = program[0]
    if re.fullmatch(r'python[\d.]*(\.exe)?', Path(first).name):
        return program[1:] or ['script.py']
    if first.isidentifier() and not Path(first).exists():
        return ['-m', *program]
    return None


def _run(
    parser: argparse.ArgumentParser, arguments: list[str], pad: bool
) -> int:
    """Replace this process with a Python that runs `arguments`."""
    instead = 'or call paddle_blockpad.install() in the program'
    if (skipping := _flags_that_skip_hook()) is None:
        parser.error(
            f'run needs the package installed into {sys.executable}. Install '
            f'it with pip, {instead}.'
        )
    if flags := _python_flags(arguments) & set(skipping):
        parser.error(
            f'with -{min(flags)}, Python would run stock Paddle. Leave it out, '
            f'{instead}.'
        )
    mode = _settings.WITH_PAD if pad else _settings.WITHOUT_PAD
    environment = {**os.environ, _settings.RUN: mode}
    command = [sys.executable, *arguments]
    if os.name == 'nt':
        # Use a child process on Windows, because there os.execve would lose the
        # program's exit status.
        return subprocess.call(command, env=environment)
    os.execve(sys.executable, command, environment)


def _build() -> int:
    from .native.build import BuildFailed, build
    from .native.extensions import EXTENSIONS
    from .native.loader import load_from_cache

    try:
        for extension in EXTENSIONS:
            module, _ = load_from_cache(extension)
            if module is None:
                build(extension, by_command=True)
    except (ExtensionError, OSError) as error:
        if isinstance(error, BuildFailed):
            log = error.log.read_text(errors='replace')
            print(log[-3000:], file=sys.stderr)
        print(f'paddle-blockpad: {error}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print('paddle-blockpad: interrupted', file=sys.stderr)
        return 130
    return _status()


def _check(parser: argparse.ArgumentParser, device: str | None) -> int:
    import paddle

    from .check import check

    try:
        paddle.set_device(device or paddle.get_device())
    except (ValueError, OSError, RuntimeError) as error:
        parser.error(f'cannot use the device {device}: {error}')
    return int(not check())


def _status() -> int:
    import paddle

    from ._paddle.releases import is_supported
    from .native.choice import status
    from .native.extensions import ARITHMETIC

    tested = 'tested' if is_supported(paddle.__version__) else 'untested'
    print(f'paddle-blockpad {__version__}')
    print(f'Paddle {paddle.__version__} ({tested}) in {paddle.__path__[0]}')
    found = {'Eager CPU path': status(), 'BlockDiag path': status(ARITHMETIC)}
    for title, (module, reason, _) in found.items():
        print(f'{title}: {"native" if module else "Python"}. {reason}')
    if any(each.module for each in found.values()):
        print('Graphs, and tensors on other devices, take the Python path.')
    return 0


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = _parser()
    # Do not let argparse see the arguments after `run`. They belong to the
    # user's program, and argparse would reorder them and mistake the program's
    # options for ours.
    program = argv[1:] if argv[:1] == ['run'] else []
    no_pad = program[:1] if program[:1] == ['--no-pad'] else []
    if no_pad:
        del program[0]
        argv = ['run', *program]
    if program[:1] in (['-h'], ['--help']):
        program = []
    options = parser.parse_args(argv[:1] if program else argv)
    command = options.command
    if command == 'run' and not program:
        parser.error('run needs a script, or -m and a module')
    if program and (meant := _corrected_arguments(program)):
        right = shlex.join([parser.prog, 'run', *no_pad, *meant])
        parser.error(f'run takes what would follow "python". Type: {right}')
    if command == 'build' and sys.platform != 'linux':
        parser.exit(1, f'{parser.prog}: {LINUX_ONLY}\n')
    try:
        require_paddle()
    except ModuleNotFoundError as error:
        print(error, file=sys.stderr)
        return 1
    if command == 'run':
        return _run(parser, program, pad=not no_pad)
    # Remove our import hook, so that importing Paddle below does not call
    # install(), which could start compiling an extension. The hook is present
    # if a parent process has set PADDLE_BLOCKPAD_RUN.
    startup.remove_hook()
    warnings.filterwarnings('ignore', 'No ccache found')
    if command == 'check':
        return _check(parser, options.device)
    return _build() if command == 'build' else _status()
