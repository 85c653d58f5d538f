import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import command

import paddle
from paddle_blockpad.native import choice, loader

PROGRAM = (
    'import paddle, sys; x = paddle.ones([1]);'
    'print(paddle.block_diag(x, paddle.nn.ZeroPad1D([1, 0])(x)).tolist(),'
    '".so" in "".join(l for l in open("/proc/self/maps") if "blockpad/p" in l))'
)
RESULT = '[[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]'


def using(cache, **more):
    return {'XDG_CACHE_HOME': str(cache), 'PADDLE_BLOCKPAD_NATIVE': '1', **more}


def lines_of_ours(*results):
    lines = ''.join(result.stderr for result in results).splitlines()
    return [line for line in lines if line.startswith('paddle-blockpad')]


# It hands over the finished library, which spares the test a compilation.
QUICK_COMPILER = """#!/bin/sh
for word; do [ "$last" = -o ] && exec cp "$LIBRARY" "$word"; last=$word; done
exec g++ "$@"
"""


def test_of_programs_that_start_together_one_builds_for_all(kernel, tmp_path):
    compiler = tmp_path / 'g++'
    compiler.write_text(QUICK_COMPILER)
    compiler.chmod(0o755)
    env = using(tmp_path / 'a cache', LIBRARY=kernel.__file__)
    env['CXX'] = str(compiler)
    with ThreadPoolExecutor(3) as pool:
        results = list(
            pool.map(lambda _: command('run', '-c', PROGRAM, env=env), range(3))
        )
    assert [result.stdout for result in results] == [f'{RESULT} True\n'] * 3
    (line,) = lines_of_ours(*results)
    assert 'compiling the CPU kernel' in line


def test_a_failed_build_is_remembered_until_build_is_run(tmp_path):
    compiler, calls = tmp_path / 'c++', tmp_path / 'calls'
    compiler.write_text(f'#!/bin/sh\necho >> {calls}; echo no luck; exit 1\n')
    compiler.chmod(0o755)
    env = using(tmp_path, CXX=str(compiler))
    first = command('run', '-c', PROGRAM, env=env)
    tried = calls.read_text()
    second = command('run', '-c', PROGRAM, env=env)
    assert first.stdout == second.stdout == f'{RESULT} False\n'
    assert calls.read_text() == tried
    (line,) = lines_of_ours(second)
    (log,) = tmp_path.rglob('failed.log')
    assert f'see {log}, and run "paddle-blockpad build"' in line
    assert 'failed' in command('build', env=env, status=1).stderr
    assert calls.read_text() != tried


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / 'file').touch()  # Root could write to a read-only folder.
    result = command('run', '-c', PROGRAM, env=using(tmp_path / 'file'))
    assert (result.stdout, lines_of_ours(result)) == (f'{RESULT} False\n', [])


def test_no_build_starts_for_another_device(tmp_path, monkeypatch):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path))
    monkeypatch.setattr(paddle, 'get_device', lambda: 'gpu:0')
    assert choice.choose().kernel is None
    assert not list(tmp_path.iterdir())


def test_a_build_is_used_and_not_repeated(cache):
    text = command('build', env=using(cache, CXX='no-such-c++')).stdout
    assert 'path: native' in text
    result = command('run', '-c', PROGRAM, env=using(cache))
    assert result.stdout == f'{RESULT} True\n'
    assert sorted(p.suffix for p in loader.cache_folder().iterdir()) == [
        '',
        '.so',
    ]


def test_the_switch_turns_it_off(cache):
    env = using(cache, PADDLE_BLOCKPAD_NATIVE='0')
    text = command('status', env=env).stdout
    assert 'Python (PADDLE_BLOCKPAD_NATIVE=0' in text
    assert command('run', '-c', PROGRAM, env=env).stdout == f'{RESULT} False\n'


def test_a_damaged_build_is_passed_over(cache, tmp_path):
    copy = tmp_path / 'cache'
    folder = loader.cache_folder()
    shutil.copytree(folder, copy / folder.relative_to(cache))
    for library in copy.rglob('*.so'):
        library.write_bytes(library.read_bytes()[:20000])
    assert 'is damaged' in command('status', env=using(copy)).stdout
    result = command('run', '-c', PROGRAM, env=using(copy, CXX='no-such-c++'))
    assert result.stdout == f'{RESULT} False\n'


def test_a_library_that_does_not_load(tmp_path, monkeypatch):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path))
    loader.cache_folder().mkdir(parents=True)
    (loader.cache_folder() / f'{loader.digest(b"text")}.so').write_text('text')
    kernel, reason = loader.find_build()
    assert kernel is None
    assert 'does not load' in reason


def test_the_key_follows_the_release_and_the_source(tmp_path, monkeypatch):
    folders = {loader.cache_folder()}
    monkeypatch.setattr(paddle, '__version__', '9.9.9')
    folders.add(loader.cache_folder())
    (tmp_path / 'kernel.cc').write_text('// Another.')
    monkeypatch.setattr(loader, 'SOURCES', [tmp_path / 'kernel.cc'])
    assert len({*folders, loader.cache_folder()}) == 3


@pytest.mark.parametrize('how', [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_leaves_nothing(start_build, tmp_path, how):
    build = start_build(tmp_path, TMPDIR=str(tmp_path))
    seen = ''
    while not seen.endswith('Compiling ..'):
        character = build.stderr.read(1)
        assert character, seen
        seen += character
    build.send_signal(how)
    assert 'interrupted' in build.communicate(timeout=60)[1]
    assert build.returncode == 130
    assert not list(tmp_path.rglob('*.so'))
    assert not list(tmp_path.glob('paddle-blockpad-*'))
