"""Compile an extension into the user's cache."""

from __future__ import annotations

import fcntl
import os
import shlex
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import paddle

from . import ExtensionError, compiler
from .extensions import COPYING, Extension
from .loader import library_name, load, load_from_cache

NO_COMPILER = (
    'There is no C++ compiler named "{}". Install one ("apt install g++" or '
    '"dnf install gcc-c++"), or name yours in CXX.'
)


class BuildFailed(ExtensionError):
    """Compiling or testing the library failed. The file `log` says why."""

    def __init__(self, log: Path) -> None:
        super().__init__(
            f'The build failed; see {log}. Set CXX to another compiler, or '
            'remove the cause and run "paddle-blockpad build".'
        )
        self.log = log


def failure_log(extension: Extension) -> Path:
    """Return the path of the log that a failed build leaves in the cache.

    The file exists only if the current compiler has failed to build the
    extension. Each compiler has a log of its own, so one compiler's failure
    does not keep another from trying.
    """
    return extension.cache_folder / f'{compiler.toolchain_id()}.log'


def check_no_failure(extension: Extension) -> None:
    """Raise if the current compiler's last build of `extension` failed."""
    if os.path.exists(log := failure_log(extension)):
        raise BuildFailed(log)


def check_prerequisites(extension: Extension) -> None:
    """Raise if a compiler, Python's headers or a writable cache is missing."""
    if not compiler.is_installed():
        raise ExtensionError(NO_COMPILER.format(compiler.program()[0]))
    if not Path(sysconfig.get_path('include'), 'Python.h').exists():
        raise ExtensionError(
            'Python.h is missing. Install the headers of this Python ("apt '
            'install python3-dev" or "dnf install python3-devel").'
        )
    folder = extension.cache_folder
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ExtensionError(
            f'This user cannot write to {nearest}. Set XDG_CACHE_HOME to a '
            'folder of yours.'
        )


def _passes_trial(extension: Extension, library: Path) -> bool:
    """Load a newly built library, and return whether its gradients are right.

    Our header autograd.h holds a copy of the declaration of one of Paddle's C++
    classes. If a Paddle release changes that class, the copy no longer matches,
    and the library gives wrong gradients or crashes.

    This test could therefore crash the process, so it never runs in a user's
    program. Only `paddle-blockpad build` runs it, before caching the library.
    """
    # Test a copy, because this process later loads `library` from the cache.
    # Loading the same file twice would fail: the dynamic linker would reuse the
    # loaded library, and pybind11 cannot initialise a module twice.
    copy = library.with_stem('trial')
    shutil.copy(library, copy)
    module = load(extension, copy)
    if extension is not COPYING:
        # Both extensions use the same autograd.h, so testing the gradients of
        # one is enough. That test is left to COPYING, which is built first.
        return True
    x = paddle.to_tensor([3.0], 'float32', place='cpu', stop_gradient=False)
    out = module.join([x, x], False)
    (first,) = paddle.grad(out * out, x, create_graph=True)
    first.backward()
    found = out.tolist(), first.tolist(), x.grad.tolist()
    return found == ([[3, 0], [0, 3]], [12], [4])


def _compile(extension: Extension, with_trial: bool) -> None:
    """Compile an extension, and put the library into the cache.

    If the build fails, put the compiler's log there instead, and raise.
    """
    folder = extension.cache_folder
    # Build in a scratch folder, and move the finished file into the cache, so
    # that other processes never see half a library.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        library, log = Path(scratch, 'library.so'), Path(scratch, 'log')
        command = compiler.command(extension.main_source, library)
        # Create the log before the compiler starts, so that a failure can be
        # recorded even if the build fills the disk.
        log.write_text(f'{shlex.join(command)}\n', errors='replace')
        print(
            f'paddle-blockpad: compiling {extension.title}. This happens once, '
            'and takes about 20 s. To skip it, set PADDLE_BLOCKPAD_NATIVE=0.',
            file=sys.stderr,
            flush=True,
        )
        with compiler.run(command, log) as succeeded:
            if succeeded and with_trial:
                if not (succeeded := _passes_trial(extension, library)):
                    log.write_text('The library computed a wrong gradient.\n')
            if succeeded:
                content = library.read_bytes()
                name = library_name(compiler.toolchain_id(), content)
                library.chmod(0o755)
                library.replace(folder / name)
                failure_log(extension).unlink(missing_ok=True)
            else:
                log.replace(failure_log(extension))
    check_no_failure(extension)


def build(extension: Extension, *, by_command: bool) -> None:
    """Compile `extension`, unless the cache has a build that loads.

    Args:
        by_command: True for `paddle-blockpad build`, and False inside a user's
            program. If True, the new library is tested before it is cached.

    This function never waits for another process that is already compiling.
    That process may be suspended, or may be the parent of this one, so the wait
    could last forever. Instead, this function compiles anyway if `by_command`
    is true, and raises otherwise.
    """
    check_prerequisites(extension)
    extension.cache_folder.mkdir(0o755, parents=True, exist_ok=True)
    with (extension.cache_folder / 'lock').open('a') as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not by_command:
                raise ExtensionError(
                    'Another process is compiling it. Run "paddle-blockpad '
                    'build" once before you start many processes.'
                ) from None
        except OSError:
            pass  # This file system has no locks. At worst we compile twice.
        module, _ = load_from_cache(extension)
        if module is None:
            _compile(extension, with_trial=by_command)
