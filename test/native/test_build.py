"""The build, which runs unasked inside other people's programs."""

import contextlib
import errno
import fcntl
import os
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
from paddle_blockpad.native import choice, compiler, extensions, loader
from paddle_blockpad.native.extensions import ARITHMETIC, KERNEL, digest

PROGRAM = (
    'import paddle, sys; x = paddle.ones([1]);'
    'print(paddle.block_diag(x, paddle.nn.ZeroPad1D([1, 0])(x)).tolist(),'
    '".so" in "".join(l for l in open("/proc/self/maps") if "blockpad/k" in l))'
)
RESULT = '[[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]'


def lines_of_ours(stderr):
    return [x for x in stderr.splitlines() if x.startswith('paddle-blockpad')]


class Cache:
    """An empty cache, and a compiler that hands over the finished library."""

    def __init__(self, root, monkeypatch):
        kernel, arithmetic = (
            loader.find_build(each).kernel.__file__
            for each in (KERNEL, ARITHMETIC)
        )
        self.library, self.calls = Path(kernel), root / 'calls'
        self.script = root / 'c++'
        self.calls.touch()
        self.compile_by(
            f'case "$*" in *arithmetic.cc*) from={arithmetic};; '
            f'*) from={kernel};; esac; '
            'for word; do :; done; cp "$from" "$word"'
        )
        monkeypatch.setenv('XDG_CACHE_HOME', str(root / 'a cache'))
        monkeypatch.setenv('CXX', str(self.script))
        monkeypatch.setenv('PADDLE_BLOCKPAD_NATIVE', '1')
        self.folder = KERNEL.cache_folder

    def compile_by(self, text):
        self.script.write_text(
            f'#!/bin/sh\necho "$@" >> {self.calls}\n{text}\n'
        )
        self.script.chmod(0o755)

    @property
    def compilations(self):
        return self.calls.read_text().splitlines()

    def add(self, content):
        self.folder.mkdir(0o755, parents=True, exist_ok=True)
        library = self.folder / f'{digest(content)}.so'
        library.write_bytes(content)
        library.chmod(0o755)
        return library


@pytest.fixture
def empty(tmp_path, monkeypatch):
    import paddle_blockpad.linear_operator  # noqa: F401  # This builds both.

    return Cache(tmp_path, monkeypatch)


def run(native, **options):
    """The lines that the package prints in a program that pads."""
    result = command('run', '-c', PROGRAM, **options)
    assert result.stdout == f'{RESULT} {native}\n'
    return lines_of_ours(result.stderr)


def test_each_extension_is_built_once_when_it_is_needed(empty):
    (line,) = run(True)
    assert 'compiling the CPU kernel' in line
    assert 'takes about' in line and 'PADDLE_BLOCKPAD_NATIVE=0' in line
    assert (run(True), len(empty.compilations)) == ([], 1)
    status = command('status').stdout
    assert 'CPU path: native' in status and 'BlockDiag path: Python' in status
    (line,) = lines_of_ours(
        python('-c', 'from paddle_blockpad import *').stderr
    )
    assert "compiling BlockDiag's arithmetic" in line
    assert sorted(path.suffix for path in empty.folder.iterdir()) == ['', '.so']


def test_build_makes_both(empty):
    assert command('build').stdout.count('path: native') == 2
    assert (
        command('build', env={'CXX': 'no-such-c++'}).stdout.count('native') == 2
    )


def test_the_users_flags_do_not_reach_the_compiler(empty, monkeypatch):
    monkeypatch.setenv('CXX', f'env {empty.script} -Ofast')
    for name in ('CFLAGS', 'CXXFLAGS', 'CPPFLAGS', 'LDFLAGS'):
        monkeypatch.setenv(name, '-ffast-math -march=native')
    assert choice.choose().kernel
    (line,) = empty.compilations
    assert not {'-Ofast', '-ffast-math', '-march=native'} & set(line.split())


def test_install_in_sitecustomize(empty, tmp_path):
    """The compiler here is a Python program too."""
    (tmp_path / 'sitecustomize.py').write_text(
        'import paddle_blockpad; paddle_blockpad.install()'
    )
    text = empty.script.read_text().splitlines()[-1]
    empty.compile_by(f'{sys.executable} -c pass\n{text}')
    result = python('-c', PROGRAM, env={'PYTHONPATH': str(tmp_path)})
    assert (result.stdout, len(empty.compilations)) == (f'{RESULT} True\n', 1)


def test_a_program_that_embeds_python(empty, monkeypatch):
    monkeypatch.setattr(sys, 'executable', '/bin/false')
    assert choice.choose().kernel


def test_nobody_waits_for_another_build(empty, capsys):
    empty.folder.mkdir(0o755, parents=True)
    with (empty.folder / 'lock').open('w') as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert choice.choose().kernel is None
        (line,) = lines_of_ours(capsys.readouterr().err)
        assert 'another process is compiling it' in line
        assert command('build').stdout.count('path: native') == 2


def test_a_file_system_without_locks(empty, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, 'No locks available')

    monkeypatch.setattr(fcntl, 'flock', flock)
    assert choice.choose().kernel


@pytest.mark.parametrize(
    ('script', 'why'),
    [
        ('echo No space left on device; exit 1', 'No space left'),
        ('for word; do :; done; echo text > "$word"', 'ImportError'),
        ('exec sleep 100', '-O2'),
    ],
)
def test_a_failed_build_is_remembered_until_build_is_run(
    empty, script, why, capsys, monkeypatch
):
    empty.compile_by(script)
    monkeypatch.setattr(compiler, '_MOST_SECONDS', 2)
    assert choice.choose().kernel is choice.choose().kernel is None
    _, *lines = lines_of_ours(capsys.readouterr().err)
    hint = f'see {KERNEL.failure_log}, and run "paddle-blockpad build"'
    assert [hint in line for line in lines] == [True, True]
    assert why in KERNEL.failure_log.read_text()
    empty.compile_by('echo no luck; exit 1')
    assert 'no luck' in command('build', status=1).stderr
    assert len(empty.compilations) == 2


def test_a_full_cache_starts_no_compiler(empty, monkeypatch, capsys):
    def write_text(*_, **__):
        raise OSError(errno.ENOSPC, 'No space left on device')

    monkeypatch.setattr(Path, 'write_text', write_text)
    assert (choice.choose().kernel, empty.compilations) == (None, [])
    (line,) = lines_of_ours(capsys.readouterr().err)
    assert 'No space left' in line


def test_a_cache_that_cannot_be_written(empty, tmp_path):
    env = {
        'XDG_CACHE_HOME': str(empty.calls)
    }  # Root could write to any folder.
    (line,) = run(False, env=env)
    assert 'cannot write to' in line
    assert 'cannot write to' in command('status', env=env).stdout


def test_no_build_starts_for_another_device(empty, monkeypatch):
    monkeypatch.setattr(paddle, 'get_device', lambda: 'gpu:0')
    assert (choice.choose().kernel, empty.folder.exists()) == (None, False)


def test_the_switch_turns_it_off():
    env = {'PADDLE_BLOCKPAD_NATIVE': '0'}
    text = command('status', env=env).stdout
    assert text.count('Python (PADDLE_BLOCKPAD_NATIVE=0') == 2
    assert run(False, env=env) == []


def test_a_damaged_build_is_passed_over(empty):
    content = empty.library.read_bytes()
    empty.add(content).write_bytes(content[:20000])
    assert 'is damaged' in choice.status().reason
    assert choice.choose().kernel


def test_a_library_that_does_not_load_hides_no_other(empty):
    first = min((str(n).encode() for n in range(10_000)), key=digest)
    empty.add(first)
    assert 'does not load' in choice.status().reason
    assert empty.add(empty.library.read_bytes()).stem > digest(first)
    assert choice.status().kernel


@pytest.mark.parametrize('part', ['library', 'folder'])
@pytest.mark.parametrize(
    ('mode', 'owner', 'loads'),
    [(0o755, 0, True), (0o755, 1001, True), (0o755, 1002, False)]
    + [(mode, 1001, False) for mode in (0o775, 0o757)],
)
def test_whose_library_is_loaded(empty, monkeypatch, part, mode, owner, loads):
    library = empty.add(empty.library.read_bytes())
    path, stat = library if part == 'library' else empty.folder, Path.stat
    path.chmod(mode)

    def owned(self, **options):  # Only root could change an owner.
        fields = list(stat(self, **options))
        fields[4] = owner if self == path else 1001
        return os.stat_result(fields)

    monkeypatch.setattr(Path, 'stat', owned)
    monkeypatch.setattr(os, 'geteuid', lambda: 1001)
    assert bool(choice.status().kernel) == loads


def test_a_build_is_trusted_under_any_umask(empty, request):
    before = os.umask(0)
    request.addfinalizer(lambda: os.umask(before))
    assert choice.choose().kernel


@pytest.mark.parametrize('home', ['/no-such-home', 'home'])
def test_nothing_is_loaded_from_the_working_directory(empty, monkeypatch, home):
    empty.add(empty.library.read_bytes())
    root = empty.folder.parents[1]
    shutil.copytree(root, root.parent / 'home' / '.cache')
    monkeypatch.chdir(root.parent)
    monkeypatch.setenv('XDG_CACHE_HOME', root.name)
    monkeypatch.setenv('HOME', home)
    assert choice.status().kernel is None


def test_the_key_follows_the_release_and_the_source(tmp_path, monkeypatch):
    folders = {KERNEL.cache_folder, ARITHMETIC.cache_folder}
    monkeypatch.setattr(paddle, '__version__', '9.9.9')
    folders.add(KERNEL.cache_folder)
    (tmp_path / 'kernel.cc').write_text('// Another.')
    monkeypatch.setattr(extensions, 'FOLDER', tmp_path)
    assert len({*folders, KERNEL.cache_folder}) == 4


@pytest.mark.parametrize('how', [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_program_leaves_nothing(empty, tmp_path, how):
    os.mkfifo(started := tmp_path / 'started')
    empty.compile_by(f'sleep 100 & echo > {started}; wait')
    program = subprocess.Popen(
        [sys.executable, '-m', 'paddle_blockpad', 'run', '-c', PROGRAM],
        stderr=subprocess.DEVNULL,
        # A shell's background job ignores Ctrl-C, and so would the child.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    started.read_text()
    while len(children := psutil.Process(program.pid).children(True)) < 3:
        assert program.poll() is None  # The compiler, its child, the cleaner.
    program.send_signal(how)
    program.wait(60)
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                assert time.time() < child.create_time() + 90
    assert [path.name for path in empty.folder.iterdir()] == ['lock']
