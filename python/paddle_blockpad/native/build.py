"""Compile an extension into the user's cache."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import signal
import sys
import sysconfig
import tempfile
import warnings
from pathlib import Path
from typing import Any

import paddle

from . import compiler
from .extensions import KERNEL, Extension, digest
from .loader import check_trust, find_build, load


class BuildError(Exception):
    """The message says what went wrong, and what to do."""


def failure_notice(extension: Extension) -> str:
    log = extension.failure_log
    return f'the build failed; see {log}, and run "paddle-blockpad build"'


def obstacle(extension: Extension) -> str | None:
    """Why no build can start, if that can be told without trying."""
    if not compiler.is_installed():
        return (
            f'found no C++ compiler named "{compiler.program()[0]}". Install '
            'one ("apt install g++" or "dnf install gcc-c++"), or name yours '
            'in CXX'
        )
    if not Path(sysconfig.get_path('include'), 'Python.h').exists():
        return (
            'found no Python.h. Install the headers of this Python ("apt '
            'install python3-dev" or "dnf install python3-devel")'
        )
    folder = extension.cache_folder
    try:
        check_trust(folder)
    except OSError as error:
        return str(error)
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return f'cannot write to {nearest}; set XDG_CACHE_HOME'
    return None


def _gradients_are_right(kernel: Any) -> bool:
    """autograd.h declares Paddle's node by hand, which a release may break."""
    paddle.disable_static(paddle.CPUPlace())
    with paddle.set_grad_enabled(True):
        x = paddle.to_tensor([3.0], place='cpu', stop_gradient=False)
        out = kernel.join([x, x], False)
        (first,) = paddle.grad(out * out, x, create_graph=True)
        first.backward()
    seen = out.tolist(), first.tolist(), x.grad.tolist()
    return seen == ([[3, 0], [0, 3]], [12], [4])


def _works(extension: Extension, library: Path, log: Path) -> bool:
    """Try the library in a fork, which may crash. A new interpreter would not
    do, since sys.executable may be a program that embeds Python."""
    passed = library.with_name('passed')
    with warnings.catch_warnings():
        warnings.simplefilter('ignore', DeprecationWarning)  # About threads.
        child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
            module = load(extension, library)
            if extension is not KERNEL or _gradients_are_right(module):
                passed.touch()
        except BaseException as error:
            os.write(2, repr(error).encode())
        finally:
            os._exit(0)
    with contextlib.suppress(ChildProcessError):  # If SIGCHLD is ignored.
        os.waitpid(child, 0)
    return passed.exists()


def _compile(extension: Extension) -> None:
    """The library enters the cache by one rename, and so does a failure's log,
    for which a full disk would have no room."""
    folder = extension.cache_folder
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        library, log = Path(scratch, 'library.so'), Path(scratch, 'log')
        command = compiler.command(extension.sources[0], library)
        log.write_text(f'{shlex.join(command)}\n', errors='replace')
        print(
            f'paddle-blockpad: compiling {extension.title}, once, which takes '
            'about 20 s. To do without, set PADDLE_BLOCKPAD_NATIVE=0.',
            file=sys.stderr,
            flush=True,
        )
        with compiler.finished(command, log) as succeeded:
            if not (succeeded and _works(extension, library, log)):
                log.replace(extension.failure_log)
                raise BuildError(failure_notice(extension))
            library.chmod(0o755)
            library.replace(folder / f'{digest(library.read_bytes())}.so')
    extension.failure_log.unlink(missing_ok=True)


def build(extension: Extension, asked: bool) -> None:
    """Unless the user `asked`, this leaves the job to a process that is at it.

    It never waits for that one, which may be suspended, or be its own parent.
    """
    if reason := obstacle(extension):
        raise BuildError(reason)
    extension.cache_folder.mkdir(0o755, parents=True, exist_ok=True)
    with (extension.cache_folder / 'lock').open('a') as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not asked:
                raise BuildError('another process is compiling it') from None
        except OSError:
            pass  # The file system has no locks, which only save work.
        if find_build(extension).kernel is None:
            _compile(extension)
