"""Find and run the C++ compiler. Any flags in $CXX are ignored."""

from __future__ import annotations

import contextlib
import itertools
import os
import selectors
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING

import paddle

from . import ExtensionError
from .extensions import digest

if TYPE_CHECKING:
    from collections.abc import Iterator

_FLAGS = (
    '-std=c++17 -O2 -g0 -w -pipe -shared -fPIC -pthread -fwrapv '
    '-ffp-contract=fast -DNDEBUG -DPADDLE_WITH_CUSTOM_KERNEL'
).split()
_TIMEOUT_SECONDS = 900

# This shell script keeps the compiler from outliving Python. It starts the
# compiler in the background, and prints the compiler's exit status. Meanwhile
# the script waits on its standard input, a pipe from Python. When Python writes
# a line or the pipe closes, the script removes the scratch folder and kills its
# own process group, which includes the compiler. The pipe closes whenever
# Python ends, even by SIGKILL, so nothing is left behind.
_SUPERVISOR = """
log=$1; shift
{ "$@" </dev/null >>"$log" 2>&1; echo $?; } &
read -r line
rm -rf "${log%/*}"
kill -KILL 0
"""


def program() -> list[str]:
    """Return the compiler that CXX names, such as ['ccache', 'g++'].

    Flags in CXX are dropped, because some do harm. With -ffast-math, loading
    the library would flush subnormal numbers to zero in the whole process. With
    -march=native, a cached build could crash on another processor.
    """
    try:
        words = shlex.split(os.environ.get('CXX', ''))
    except ValueError as error:
        raise ExtensionError(
            f'CXX cannot be read as a shell command: {error}. If the path of '
            'the compiler has an apostrophe, put double quotes around it '
            'inside the value of CXX.'
        ) from error
    before_flags = itertools.takewhile(lambda w: not w.startswith('-'), words)
    return list(before_flags) or ['g++']


def is_installed() -> bool:
    return shutil.which(program()[0]) is not None


def command(source: Path, library: Path) -> list[str]:
    """Return the command that compiles `source` into the file `library`."""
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


def toolchain_id() -> str:
    """Return a hash of the compiler, its flags and the headers' location.

    A build that failed is worth another try once this hash has changed. The
    hash includes the size and modification time of the compiler's file, so that
    an upgrade in place changes it too.
    """
    files = filter(None, map(shutil.which, program()))
    versions = [(s.st_size, s.st_mtime_ns) for s in map(os.stat, files)]
    return digest(ascii([command(Path(), Path()), versions]).encode())


@contextlib.contextmanager
def run(arguments: list[str], log: Path) -> Iterator[bool]:
    """Run the compiler, writing to `log`, and yield whether it succeeded.

    The folder that holds `log` is used as scratch space. When the `with` block
    or this process ends, that folder is removed, and the compiler is killed if
    it is still running.
    """
    with subprocess.Popen(
        ['/bin/sh', '-c', _SUPERVISOR, 'sh', str(log), *arguments],
        env={**os.environ, 'TMPDIR': str(log.parent)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as supervisor:
        assert supervisor.stdout
        try:
            with selectors.DefaultSelector() as selector:
                selector.register(supervisor.stdout, selectors.EVENT_READ)
                has_ended = bool(selector.select(_TIMEOUT_SECONDS))
            yield has_ended and supervisor.stdout.readline() == b'0\n'
        finally:
            # The shell (`supervisor`) waits for a line or end-of-file on its
            # stdin, and then cleans up. Send a line. Closing the pipe might not
            # give end-of-file: if another thread has forked in the meantime,
            # the forked process still holds the pipe open.
            supervisor.communicate(b'\n')
