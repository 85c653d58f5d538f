"""The build of the extensions, which runs inside other people's programs.

No test here compiles the real sources. A shell script stands in for the
compiler, and copies the libraries that the test session has already built.
"""

import contextlib
import errno
import fcntl
import io
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import command, python

import paddle
from paddle_blockpad import cli
from paddle_blockpad.native import build, choice, compiler, extensions, loader
from paddle_blockpad.native.extensions import ARITHMETIC, COPYING

# This prints a result, and whether the first extension is in use.
PROGRAM = (
    'import paddle, sys; x = paddle.ones([1]);'
    'print(paddle.block_diag(x, paddle.nn.ZeroPad1D([1, 0])(x)).tolist(),'
    '".so" in "".join(l for l in open("/proc/self/maps") if "/copying-" in l))'
)
RESULT = '[[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]'
# This shell code sets $out to the compiler's last argument, the output file.
FIND_OUTPUT = 'for out; do :; done'


def our_lines(stderr):
    return [x for x in stderr.splitlines() if x.startswith('paddle-blockpad')]


class Cache:
    """An empty cache, and a fake compiler that logs its calls."""

    def __init__(self, root, monkeypatch):
        copying, arithmetic = (
            choice.status(each).module.__file__
            for each in (COPYING, ARITHMETIC)
        )
        self.real_library = Path(copying)
        self.calls, self.script = root / 'calls', root / 'c++'
        self.calls.touch()
        self.copy_real_library = (
            f'case "$*" in *arithmetic.cc*) from={arithmetic};; '
            f'*) from={copying};; esac; {FIND_OUTPUT}; cp "$from" "$out"'
        )
        self.set_compiler(self.copy_real_library)
        monkeypatch.setenv('XDG_CACHE_HOME', str(root / 'a cache'))
        monkeypatch.setenv('CXX', str(self.script))
        monkeypatch.setenv('PADDLE_BLOCKPAD_NATIVE', '1')
        self.folder = COPYING.cache_folder

    def set_compiler(self, shell_code):
        self.script.write_text(
            f'#!/bin/sh\necho "$@" >> {self.calls}\n{shell_code}\n'
        )
        self.script.chmod(0o755)

    @property
    def compilations(self):
        return self.calls.read_text().splitlines()

    def add_library(self, content=None, toolchain='other'):
        content = content or self.real_library.read_bytes()
        self.folder.mkdir(0o755, parents=True, exist_ok=True)
        library = self.folder / loader.library_name(toolchain, content)
        library.write_bytes(content)
        library.chmod(0o755)
        return library


@pytest.fixture
def cache(tmp_path, monkeypatch):
    import paddle_blockpad.linear_operator  # noqa: F401  # This builds both.

    return Cache(tmp_path, monkeypatch)


@pytest.fixture
def printed(capsys):
    """Return a function that gives our lines on stderr since its last call."""
    return lambda: our_lines(capsys.readouterr().err)


def run_program(*, native, **options):
    """Run PROGRAM, check its result, and return our lines on its stderr."""
    result = command('run', '-c', PROGRAM, **options)
    assert result.stdout == f'{RESULT} {native}\n'
    return our_lines(result.stderr)


def assert_ends(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                # The fake compiler would end by itself after 100 s.
                assert time.time() < process.create_time() + 90


def test_each_extension_is_built_once_when_it_is_needed(cache):
    (line,) = run_program(native=True)
    assert 'compiling the extension for padding and block_diag' in line
    assert 'takes about' in line and 'PADDLE_BLOCKPAD_NATIVE=0' in line
    assert choice.status().module and not choice.status(ARITHMETIC).module
    result = python('-c', 'from paddle_blockpad import *')
    (line,) = our_lines(result.stderr)
    assert 'compiling the extension for BlockDiag' in line
    assert len(cache.compilations) == 2
    assert sorted(path.suffix for path in cache.folder.iterdir()) == ['', '.so']


def test_status_compiles_nothing_in_a_child_of_install(cache):
    text = command('status', env={'PADDLE_BLOCKPAD_RUN': 'pad'}).stdout
    assert (text.count('path: Python'), cache.compilations) == (2, [])


def test_the_command_builds_both(cache, monkeypatch, capsys):
    assert command('build').stdout.count('path: native') == 2
    monkeypatch.setenv('CXX', 'no-such-c++')
    assert cli.main(['build']) == 0
    assert capsys.readouterr().out.count('path: native') == 2


def test_the_users_flags_do_not_reach_the_compiler(cache, monkeypatch):
    monkeypatch.setenv('CXX', f'env {cache.script} -Ofast')
    for name in ('CFLAGS', 'CXXFLAGS', 'CPPFLAGS', 'LDFLAGS'):
        monkeypatch.setenv(name, '-ffast-math -march=native')
    assert choice.choose().module
    (line,) = cache.compilations
    assert not {'-Ofast', '-ffast-math', '-march=native'} & set(line.split())


def test_install_in_sitecustomize(cache, tmp_path):
    """A compiler that is a Python program then calls install() too."""
    (tmp_path / 'sitecustomize.py').write_text(
        'import paddle_blockpad; paddle_blockpad.install()'
    )
    cache.set_compiler(f'{sys.executable} -c pass\n{cache.copy_real_library}')
    result = python('-c', PROGRAM, env={'PYTHONPATH': str(tmp_path)})
    assert (result.stdout, len(cache.compilations)) == (f'{RESULT} True\n', 1)


def test_a_program_that_embeds_python(cache, monkeypatch):
    monkeypatch.setattr(sys, 'executable', '/bin/false')
    assert choice.choose().module


def test_a_programs_build_neither_forks_python_nor_runs_paddle(
    cache, monkeypatch
):
    """Other threads and the default dtype can then not spoil a good build."""
    monkeypatch.delattr(os, 'fork')
    monkeypatch.delattr(paddle, 'to_tensor')
    assert choice.choose().module


@pytest.mark.parametrize('dtype', ['float16', 'bfloat16'])
def test_a_build_under_another_default_dtype(cache, dtype, request):
    request.addfinalizer(lambda: paddle.set_default_dtype('float32'))
    paddle.set_default_dtype(dtype)
    assert choice.choose().module


def test_an_untested_release_is_built_only_by_the_command(
    cache, monkeypatch, printed
):
    monkeypatch.setattr(paddle, '__version__', '9.9.9')
    assert (choice.choose().module, cache.compilations) == (None, [])
    (line,) = printed()
    assert 'Run "paddle-blockpad build"' in line
    assert cli.main(['build']) == 0
    assert choice.choose().module


def test_the_command_rejects_a_wrong_gradient(cache, monkeypatch, capsys):
    right = paddle.grad
    monkeypatch.setattr(paddle, 'grad', lambda y, x, **k: right(2 * y, x, **k))
    assert cli.main(['build']) == 1
    assert 'wrong gradient' in capsys.readouterr().err
    assert choice.choose().module is None


def test_nobody_waits_for_another_build(cache, printed):
    cache.folder.mkdir(0o755, parents=True)
    with (cache.folder / 'lock').open('w') as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert choice.choose().module is None
        (line,) = printed()
        assert 'Another process is compiling it' in line
        assert cli.main(['build']) == 0
    assert choice.status().module


def test_a_file_system_without_locks(cache, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, 'No locks available')

    monkeypatch.setattr(fcntl, 'flock', flock)
    assert choice.choose().module


@pytest.mark.parametrize(
    ('shell_code', 'logged', 'timeout'),
    [
        ('echo No space left on device; exit 1', 'No space left', 900),
        ('exec sleep 100', '-O2', 0),
    ],
)
def test_a_failed_build_is_not_repeated(
    cache, shell_code, logged, timeout, printed, monkeypatch
):
    cache.set_compiler(shell_code)
    monkeypatch.setattr(compiler, '_TIMEOUT_SECONDS', timeout)
    assert choice.choose().module is choice.choose().module is None
    log = build.failure_log(COPYING)
    assert [f'see {log}' in line for line in printed()] == [False, True, True]
    assert logged in log.read_text()


def test_the_command_repeats_a_failed_build(cache, tmp_path, capsys):
    cause = tmp_path / 'cause'
    cause.write_text('no luck')
    cache.set_compiler(f'cat {cause} && exit 1; {cache.copy_real_library}')
    assert cli.main(['build']) == 1
    assert 'no luck' in capsys.readouterr().err
    cause.unlink()
    assert choice.choose().module is None
    assert cli.main(['build']) == 0
    assert not build.failure_log(COPYING).exists()


@pytest.mark.parametrize('change', ['upgraded in place', 'named in CXX'])
@pytest.mark.parametrize(
    'shell_code', ['exit 1', f'{FIND_OUTPUT}; echo text > "$out"']
)
def test_a_changed_compiler_gets_a_new_try(
    cache, monkeypatch, shell_code, change
):
    cache.set_compiler(shell_code)
    assert choice.choose().module is choice.choose().module is None
    assert len(cache.compilations) == 1
    if change == 'named in CXX':
        cache.script = cache.script.with_name('clang++')
        monkeypatch.setenv('CXX', str(cache.script))
    cache.set_compiler(cache.copy_real_library)
    assert choice.choose().module


def test_an_old_libstdcxx_blocks_only_its_own_environment(
    cache, monkeypatch, printed
):
    def refuse(spec):
        raise ImportError("libstdc++.so.6: version `GLIBCXX_3.4.29' not found")

    with monkeypatch.context() as old_environment:
        old_environment.setattr('importlib.util.module_from_spec', refuse)
        assert choice.choose().module is choice.choose().module is None
        assert cli.main(['build']) == 1
    problems = [line for line in printed() if 'compiling' not in line]
    assert ['libstdcxx-ng' in line for line in problems] == [True] * 3
    assert choice.choose().module
    assert len(cache.compilations) == 2  # One by a program, one by the command.


def test_a_full_cache_starts_no_compiler(cache, monkeypatch, printed):
    def write_text(*_, **__):
        raise OSError(errno.ENOSPC, 'No space left on device')

    monkeypatch.setattr(Path, 'write_text', write_text)
    assert (choice.choose().module, cache.compilations) == (None, [])
    (line,) = printed()
    assert 'No space left' in line


def test_a_cache_that_cannot_be_written(cache, monkeypatch, printed):
    # Name a file as the cache, because root could write to any folder.
    monkeypatch.setenv('XDG_CACHE_HOME', str(cache.calls))
    assert choice.choose().module is None
    (line,) = printed()
    assert 'cannot write to' in line
    assert 'cannot write to' in choice.status().reason


def test_an_apostrophe_in_cxx(cache, tmp_path, monkeypatch, printed):
    path = shutil.copy(cache.script, tmp_path / "o'clock++")
    monkeypatch.setenv('CXX', str(path))
    assert choice.choose().module is None
    (line,) = printed()
    assert 'double quotes' in line
    monkeypatch.setenv('CXX', f'"{path}"')
    assert choice.choose().module


@pytest.mark.parametrize(
    ('owner', 'step'),
    [(extensions, 'digest'), (compiler, 'run'), (loader, 'load')],
)
def test_no_error_stops_the_program(cache, monkeypatch, printed, owner, step):
    monkeypatch.setattr(owner, step, lambda *_: 1 / 0)
    assert choice.choose().module is None
    assert 'ZeroDivisionError' in printed()[-1]


def test_a_closed_stderr_does_not_stop_the_program(cache, monkeypatch):
    cache.set_compiler('exit 1')
    with io.StringIO() as closed:
        monkeypatch.setattr(sys, 'stderr', closed)
    assert choice.choose().module is None


IN_GEVENTS_THREAD_POOL = """
from gevent import get_hub, monkey
monkey.patch_all()
import paddle, paddle_blockpad, psutil
get_hub().threadpool.apply(lambda: paddle_blockpad.install())
print(paddle.block_diag(paddle.ones([1]), paddle.ones([1])).tolist())
print(*(child.pid for child in psutil.Process().children(True)), flush=True)
input()
"""


def test_a_first_start_in_gevents_thread_pool(cache):
    """gevent raises there after it has already started a child process."""
    cache.set_compiler('exec sleep 100')
    with subprocess.Popen(
        [sys.executable, '-c', IN_GEVENTS_THREAD_POOL],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as program:
        assert program.stdout.readline() == '[[1.0, 0.0], [0.0, 1.0]]\n'
        children = program.stdout.readline().split()
        for pid in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                assert_ends([psutil.Process(int(pid))])
        program.communicate('\n')
    assert program.returncode == 0


@pytest.mark.parametrize('bundler', ['PyInstaller', 'Nuitka', 'zip file'])
def test_a_frozen_app_silently_takes_the_python_path(
    cache, tmp_path, monkeypatch, printed, bundler
):
    if bundler == 'PyInstaller':
        monkeypatch.setattr(sys, 'frozen', True, raising=False)
    elif bundler == 'Nuitka':
        monkeypatch.setattr(choice, '__compiled__', (), raising=False)
    else:
        monkeypatch.setattr(extensions, 'FOLDER', tmp_path)
    assert choice.choose().module is None
    assert (printed(), cache.compilations) == ([], [])


def test_no_build_starts_for_another_device(cache, monkeypatch):
    monkeypatch.setattr(paddle, 'get_device', lambda: 'gpu:0')
    assert (choice.choose().module, cache.folder.exists()) == (None, False)


@pytest.mark.parametrize('value', ['0', 'false', 'No', 'OFF'])
def test_the_variable_turns_the_extensions_off(monkeypatch, printed, value):
    monkeypatch.setenv('PADDLE_BLOCKPAD_NATIVE', value)
    assert (choice.choose().module, printed()) == (None, [])
    assert 'PADDLE_BLOCKPAD_NATIVE' in choice.status().reason


@pytest.mark.parametrize('value', ['', '1', 'true'])
def test_other_values_leave_the_extensions_on(monkeypatch, value):
    monkeypatch.setenv('PADDLE_BLOCKPAD_NATIVE', value)
    assert choice.choose().module


def test_a_damaged_build_is_replaced(cache):
    library = cache.add_library(toolchain=compiler.toolchain_id())
    os.truncate(library, 20000)
    assert 'is damaged' in choice.status().reason
    assert choice.choose().module


def test_a_library_that_does_not_load_hides_no_other(cache):
    cache.add_library(b'text', toolchain='first')
    assert 'does not load' in choice.status().reason
    cache.add_library(toolchain='second')
    assert choice.status().module


@pytest.mark.parametrize('part', ['library', 'folder'])
@pytest.mark.parametrize(
    ('mode', 'owner', 'loads'),
    [(0o755, 0, True), (0o755, 1001, True), (0o755, 1002, False)]
    + [(mode, 1001, False) for mode in (0o775, 0o757)],
)
def test_whose_library_is_loaded(cache, monkeypatch, part, mode, owner, loads):
    library = cache.add_library()
    path, stat = library if part == 'library' else cache.folder, Path.stat
    path.chmod(mode)

    def stat_with_owner(self, **options):  # Only root could really change it.
        fields = list(stat(self, **options))
        fields[4] = owner if self == path else 1001
        return os.stat_result(fields)

    monkeypatch.setattr(Path, 'stat', stat_with_owner)
    monkeypatch.setattr(os, 'geteuid', lambda: 1001)
    assert bool(choice.status().module) == loads


@pytest.mark.parametrize('part', ['library', 'folder'])
def test_the_remedy_for_a_group_writable_cache_works(
    cache, monkeypatch, printed, part
):
    """Images for OpenShift are group-writable, and often have no compiler."""
    library = cache.add_library()
    (library if part == 'library' else cache.folder).chmod(0o775)
    monkeypatch.setenv('CXX', 'no-such-c++')
    assert choice.choose().module is None
    (line,) = printed()
    subprocess.run(re.search('"(chmod.*?)"', line)[1], shell=True, check=True)
    assert choice.choose().module


def test_a_build_is_trusted_under_any_umask(cache, request):
    before = os.umask(0)
    request.addfinalizer(lambda: os.umask(before))
    assert choice.choose().module


@pytest.mark.parametrize('home', ['/no-such-home', 'home'])
def test_nothing_is_loaded_from_the_working_directory(cache, monkeypatch, home):
    cache.add_library()
    root = cache.folder.parents[1]
    shutil.copytree(root, root.parent / 'home' / '.cache')
    monkeypatch.chdir(root.parent)
    monkeypatch.setenv('XDG_CACHE_HOME', root.name)
    monkeypatch.setenv('HOME', home)
    assert choice.status().module is None


def test_the_folder_depends_on_the_release_and_the_source(
    tmp_path, monkeypatch
):
    folders = {COPYING.cache_folder, ARITHMETIC.cache_folder}
    monkeypatch.setattr(paddle, '__version__', '9.9.9')
    folders.add(COPYING.cache_folder)
    (tmp_path / 'copying.cc').write_text('// Another.')
    monkeypatch.setattr(extensions, 'FOLDER', tmp_path)
    assert len({*folders, COPYING.cache_folder}) == 4


@pytest.mark.parametrize('how', [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_program_leaves_nothing(cache, tmp_path, how):
    os.mkfifo(started := tmp_path / 'started')
    cache.set_compiler(f'sleep 100 & echo > {started}; wait')
    program = subprocess.Popen(
        [sys.executable, '-m', 'paddle_blockpad', 'run', '-c', PROGRAM],
        stderr=subprocess.DEVNULL,
        # If the tests run as a shell's background job, they ignore SIGINT, and
        # the program would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    started.read_text()
    children = psutil.Process(program.pid).children(recursive=True)
    assert len(children) >= 3  # The supervisor, the compiler and its child.
    program.send_signal(how)
    program.wait(60)
    assert_ends(children)
    assert [path.name for path in cache.folder.iterdir()] == ['lock']
