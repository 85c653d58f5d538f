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

from . import __version__, require_paddle
from .native import LINUX_ONLY


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='paddle-blockpad',
        description='block_diag and the ZeroPad layers for PaddlePaddle.',
    )
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(dest='command', required=True)
    commands.add_parser(
        'run',
        help='run a Python program with the APIs wired into paddle',
        usage='%(prog)s [--no-pad] (script.py | -m module) [ARGS ...]',
        description='Run an unmodified program with the APIs wired into '
        'paddle. With --no-pad, F.pad and the Pad layers are left alone. '
        'Everything else after "run" goes to Python as it is.',
    )
    commands.add_parser('build', help='compile both C++ extensions')
    commands.add_parser('status', help='say which Paddle and path are in use')
    check = commands.add_parser(
        'check', help='compare the package with NumPy on a device'
    )
    check.add_argument('--device', help="such as gpu:0; default: Paddle's")
    return parser


def _flags_without_hook() -> str | None:
    """The options with which Python would not read paddle_blockpad.pth; None if
    it never would."""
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
    """The letters of Python's own options that take no value."""
    words = iter(arguments)
    found: set[str] = set()
    for word in words:
        if word == '--check-hash-based-pycs':
            word = '-X'  # It takes a value, too.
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


def _what_to_type(program: list[str]) -> list[str] | None:
    """The right arguments, if these start with a command instead of a file."""
    first = program[0]
    if re.fullmatch(r'python[\d.]*(\.exe)?', Path(first).name):
        return program[1:] or ['script.py']
    if first.isidentifier() and not Path(first).exists():
        return ['-m', *program]
    return None


def _run(
    parser: argparse.ArgumentParser, arguments: list[str], pad: bool
) -> int:
    instead = 'or call paddle_blockpad.install() in the program'
    if (unsafe := _flags_without_hook()) is None:
        parser.error(
            f'run needs the package installed into {sys.executable}. Install '
            f'it with pip, {instead}.'
        )
    if flags := _python_flags(arguments) & set(unsafe):
        parser.error(
            f'with -{min(flags)}, Python would run stock Paddle. Leave it out, '
            f'{instead}.'
        )
    mode = 'pad' if pad else 'no-pad'
    environment = {**os.environ, 'PADDLE_BLOCKPAD_RUN': mode}
    command = [sys.executable, *arguments]
    if os.name == 'nt':  # There, exec would lose the exit status.
        return subprocess.call(command, env=environment)
    os.execve(sys.executable, command, environment)


def _build() -> int:
    from .native.build import BuildError, build
    from .native.extensions import EXTENSIONS
    from .native.loader import find_build

    try:
        for extension in EXTENSIONS:
            if find_build(extension).kernel is None:
                build(extension, asked=True)
    except (BuildError, OSError) as error:
        if os.path.exists(log := extension.failure_log):
            print(log.read_text(errors='replace')[-3000:], file=sys.stderr)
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
    for title, (kernel, reason) in found.items():
        print(f'{title}: {"native" if kernel else "Python"} ({reason})')
    if any(kernel for kernel, _ in found.values()):
        print('Graphs, and tensors on other devices, take the Python path.')
    return 0


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = _parser()
    # argparse would reorder and read the program's own arguments.
    program = argv[1:] if argv[:1] == ['run'] else []
    own = program[:1] if program[:1] == ['--no-pad'] else []
    if own:
        del program[0]
        argv = ['run', *program]
    if program[:1] in (['-h'], ['--help']):
        program = []
    options = parser.parse_args(argv[:1] if program else argv)
    command = options.command
    if command == 'run' and not program:
        parser.error('run needs a script, or -m and a module')
    if program and (meant := _what_to_type(program)):
        right = shlex.join([parser.prog, 'run', *own, *meant])
        parser.error(f'run takes what would follow "python". Type: {right}')
    if command == 'build' and sys.platform != 'linux':
        parser.exit(1, f'{parser.prog}: {LINUX_ONLY}.\n')
    try:
        require_paddle()
    except ModuleNotFoundError as error:
        print(error, file=sys.stderr)
        return 1
    if command == 'run':
        return _run(parser, program, pad=not own)
    warnings.filterwarnings('ignore', 'No ccache found')
    if command == 'check':
        return _check(parser, options.device)
    return _build() if command == 'build' else _status()
