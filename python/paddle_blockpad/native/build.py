"""Compile the kernel into the user's cache."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from .loader import FOLDER, MODULE, SOURCES, cache_folder, digest, find_build

if TYPE_CHECKING:
    from collections.abc import Iterator

_SETUP = f"""
from paddle.utils.cpp_extension import BuildExtension, CppExtension
from setuptools import setup

flags = ['-std=c++17', '-O2', '-g0', '-pthread', '-ffp-contract=fast']
extension = CppExtension(['kernel.cc'], extra_compile_args=flags)
extension.name = {MODULE!r}
command = BuildExtension.with_options(no_python_abi_suffix=True)
setup(name='kernel', ext_modules=[extension], cmdclass={{'build_ext': command}})
"""

_TRY_OUT = f"""
import paddle, {MODULE}

{MODULE}.connect(paddle.is_grad_enabled, None)
x = paddle.to_tensor([3.0], stop_gradient=False)
out = {MODULE}.join([x, x], False)
(first,) = paddle.grad(out * out, x, create_graph=True)
first.backward()
seen = out.tolist(), first.tolist(), x.grad.tolist()
raise SystemExit(seen != ([[3, 0], [0, 3]], [12], [4]))
"""


class BuildError(Exception):
    """The message says what went wrong, and what to do."""


def _compiler() -> str:
    return shlex.split(os.environ.get('CXX') or 'g++')[0]


def has_compiler() -> bool:
    return shutil.which(_compiler()) is not None


def failure_log() -> Path:
    """It exists if the last build failed."""
    return cache_folder() / 'failed.log'


def _check_tools() -> None:
    if not has_compiler():
        raise BuildError(
            f'found no C++ compiler named "{_compiler()}". Install one ("apt '
            'install g++" or "dnf install gcc-c++"), or name yours in CXX. '
            'block_diag works without this build.'
        )
    if not Path(sysconfig.get_path('include'), 'Python.h').exists():
        raise BuildError(
            'found no Python.h. Install the headers of this Python ("apt '
            'install python3-dev" or "dnf install python3-devel").'
        )


def _run_step(
    title: str, arguments: list[str], folder: Path, progress: bool
) -> None:
    """Run Python in `folder`. `progress` is a dot for each second."""

    def show(text: str) -> None:
        if progress:
            print(text, end='', file=sys.stderr, flush=True)

    show(f'{title} ')
    start, log = time.monotonic(), folder / 'log.txt'
    # The step must find this process's Paddle, and start no build of its own.
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    settings = {'PYTHONPATH': path, 'PADDLE_BLOCKPAD_RUN': ''}
    if compiler := os.environ.get('CXX'):
        settings['CC'] = compiler  # setuptools only links with CXX.
    with log.open('w') as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env={**os.environ, **settings},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # So that the compiler can be ended too.
        )
    try:
        while process.poll() is None:
            try:
                process.wait(1)
            except subprocess.TimeoutExpired:
                show('.')
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        show(f' {time.monotonic() - start:.0f} s\n')
    if process.returncode:
        tail = log.read_text(errors='replace')[-3000:]
        raise BuildError(f'the step "{title}" failed:\n{tail}')


def _publish(content: bytes, folder: Path) -> None:
    """Add the library in one rename, so that nobody sees half of it."""
    for old in folder.glob('*.so'):
        if digest(old.read_bytes()) != old.stem:
            old.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        staged = Path(staging, 'library')
        staged.write_bytes(content)
        staged.replace(folder / f'{digest(content)}.so')


@contextlib.contextmanager
def _lock(folder: Path) -> Iterator[None]:
    """Wait for any other build. A process that dies gives up its lock."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / 'lock').open('w') as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _compile(folder: Path, progress: bool) -> None:
    with tempfile.TemporaryDirectory(prefix='paddle-blockpad-') as name:
        scratch = Path(name)
        for source in SOURCES:
            copy = scratch / source.relative_to(FOLDER)
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(source, copy)
        (scratch / 'setup.py').write_text(_SETUP)
        setup = ['setup.py', 'build_ext', '-b', '.']
        _run_step('Compiling', setup, scratch, progress)
        (scratch / 'try_out.py').write_text(_TRY_OUT)
        _run_step('Checking', ['try_out.py'], scratch, progress)
        _publish((scratch / f'{MODULE}.so').read_bytes(), folder)


def build(asked: bool = True) -> None:
    """Build the kernel unless a sound build exists.

    Unless the user `asked`, this prints one line, and repeats no failed build.
    """
    if find_build().kernel is not None:
        return
    _check_tools()
    folder, log = cache_folder(), failure_log()
    with _lock(folder):
        if find_build().kernel is not None or (log.exists() and not asked):
            return
        if not asked:
            print(
                f'paddle-blockpad: compiling the CPU kernel, once, in {folder}',
                file=sys.stderr,
                flush=True,
            )
        try:
            _compile(folder, progress=asked)
            if (found := find_build()).kernel is None:
                raise BuildError(found.reason)
        except BuildError as error:
            log.write_text(f'{error}\n', 'utf-8')
            raise
        log.unlink(missing_ok=True)
