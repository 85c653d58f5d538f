"""Running the C++ compiler, with this package's flags alone."""

from __future__ import annotations

import contextlib
import itertools
import os
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING

import paddle

if TYPE_CHECKING:
    from collections.abc import Iterator

_FLAGS = (
    '-std=c++17 -O2 -g0 -w -pipe -shared -fPIC -pthread -fwrapv '
    '-ffp-contract=fast -DNDEBUG -DPADDLE_WITH_CUSTOM_KERNEL'
).split()
_MOST_SECONDS = 900
# A shell script that outlives this process. When its input ends, it ends the
# compiler unless it has read a line, and removes the folder.
_CLEANER = 'read -r done || kill -KILL -"$1"; rm -rf "$2"'


def program() -> list[str]:
    """CXX without its flags, such as "ccache g++".

    With -ffast-math, loading the library would flush the subnormals of the
    whole process to zero. With -march=native, it would need this processor.
    """
    words = shlex.split(os.environ.get('CXX', ''))
    return [*itertools.takewhile(lambda w: not w.startswith('-'), words)] or [
        'g++'
    ]


def is_installed() -> bool:
    return shutil.which(program()[0]) is not None


def command(source: Path, library: Path) -> list[str]:
    root = Path(paddle.__path__[0])
    includes = root / 'include', root / 'include' / 'third_party'
    return [
        *program(),
        *_FLAGS,
        *(f'-I{path}' for path in (*includes, sysconfig.get_path('include'))),
        str(source),
        *(f'-L{root / "base"}', '-Wl,--no-as-needed', '-l:libpaddle.so'),
        *(f'-Wl,-rpath,{root / name}' for name in ('libs', 'base')),
        *('-o', str(library)),
    ]


@contextlib.contextmanager
def finished(arguments: list[str], log: Path) -> Iterator[bool]:
    """Run the compiler, and give whether it succeeded.

    The log's folder is scratch. It goes when the block ends, or when this
    process does, by whatever signal; and so does the compiler.
    """
    scratch = str(log.parent)
    with log.open('a') as output:
        compiler = subprocess.Popen(
            arguments,
            env={**os.environ, 'TMPDIR': scratch},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    cleaning = ['/bin/sh', '-c', _CLEANER, 'sh', str(compiler.pid), scratch]
    cleaner = subprocess.Popen(
        cleaning,
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            compiler.wait(_MOST_SECONDS)
        yield compiler.returncode == 0
    finally:
        cleaner.communicate(b'' if compiler.returncode is None else b'\n')
        compiler.wait()
