"""Compile the kernel into the user's cache."""

from __future__ import annotations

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

from .loader import MODULE, SOURCES, cache_folder, digest, find_build

_SETUP = f"""
from paddle.utils.cpp_extension import BuildExtension, CppExtension
from setuptools import setup

flags = ['-std=c++17', '-O2', '-g0', '-pthread']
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


def _check_tools() -> None:
    compiler = shlex.split(os.environ.get('CXX') or 'g++')[0]
    if shutil.which(compiler) is None:
        raise BuildError(
            f'found no C++ compiler named "{compiler}". Install one ("apt '
            'install g++" or "dnf install gcc-c++"), or name yours in CXX. '
            'block_diag works without this build.'
        )
    if not Path(sysconfig.get_path('include'), 'Python.h').exists():
        raise BuildError(
            'found no Python.h. Install the headers of this Python ("apt '
            'install python3-dev" or "dnf install python3-devel").'
        )


def _run_step(title: str, arguments: list[str], folder: Path) -> None:
    """Run Python in `folder`, with a dot for each second that it takes."""
    print(title, end=' ', file=sys.stderr, flush=True)
    start, log = time.monotonic(), folder / 'log.txt'
    with log.open('w') as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # So that the compiler can be ended too.
        )
    try:
        while process.poll() is None:
            try:
                process.wait(1)
            except subprocess.TimeoutExpired:
                print('.', end='', file=sys.stderr, flush=True)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        print(f' {time.monotonic() - start:.0f} s', file=sys.stderr)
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


def build() -> Path:
    """Build the kernel unless a sound build exists, and return its folder."""
    folder = cache_folder()
    if find_build().kernel is not None:
        return folder
    _check_tools()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix='paddle-blockpad-') as name:
        scratch = Path(name)
        for source in SOURCES:
            shutil.copy(source, scratch)
        (scratch / 'setup.py').write_text(_SETUP)
        _run_step('Compiling', ['setup.py', 'build_ext', '-b', '.'], scratch)
        (scratch / 'try_out.py').write_text(_TRY_OUT)
        _run_step('Checking', ['try_out.py'], scratch)
        _publish((scratch / f'{MODULE}.so').read_bytes(), folder)
    return folder
