"""The paddle-blockpad command."""

import json
import site
import sys

import pytest
from support import command, python

import paddle
from paddle_blockpad import BlockDiag, cli
from paddle_blockpad._paddle.private import C_ops
from paddle_blockpad.native import choice, chosen

PROGRAM = """
import json, os, sys
assert 'paddle' not in sys.modules  # The program can still set Paddle's flags.
import paddle
x = paddle.ones([1])
joined = paddle.block_diag(x, x).tolist()
script = os.path.basename(sys.argv[0])
print(json.dumps([__name__, sys.argv[1:], script, joined]))
sys.exit(7)
"""
# This prints "installed" if importing Paddle calls install(). It imports an
# empty stand-in from the working directory, because Paddle takes seconds.
IMPORT_FAKE_PADDLE = """
import sys, paddle_blockpad
paddle_blockpad.install = lambda pad: print('installed')
sys.path.insert(0, '')
import paddle
"""


@pytest.fixture
def fake_paddle(tmp_path, monkeypatch):
    (tmp_path / 'paddle.py').touch()
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize('target', [['program.py'], ['-m', 'program']])
def test_run_keeps_argv_and_exit_status(tmp_path, target):
    (tmp_path / 'program.py').write_text(PROGRAM)
    arguments = ['--help', '-m', '--', 'two words', '']
    result = command('run', *target, *arguments, cwd=tmp_path, status=7)
    expected = ['__main__', arguments, 'program.py', [[1, 0], [0, 1]]]
    assert json.loads(result.stdout) == expected


@pytest.mark.parametrize(
    'child',
    [
        '{} program.py',
        'PYTHONPATH=elsewhere {} program.py',
        '{} -E program.py',
        '{} -I program.py',
        '{0} -m paddle_blockpad run -m paddle_blockpad run program.py',
    ],
)
def test_run_reaches_child_processes(fake_paddle, tmp_path, child):
    (tmp_path / 'program.py').write_text(IMPORT_FAKE_PADDLE)
    parent = f'import os; os.system({child.format(sys.executable)!r})'
    assert command('run', '-c', parent).stdout == 'installed\n'


def test_without_run_python_does_not_import_the_package():
    program = 'import sys; print("paddle_blockpad" in sys.modules)'
    assert python('-c', program).stdout == 'False\n'
    assert command('run', '-I', '-c', program).stdout == 'True\n'


@pytest.mark.parametrize(
    ('value', 'is_on'),
    [
        ('1', True),
        ('0', False),
        ('false', False),
        ('No', False),
        ('OFF', False),
    ],
)
def test_the_values_of_the_run_variable(fake_paddle, value, is_on):
    env = {'PADDLE_BLOCKPAD_RUN': value}
    result = python('-c', IMPORT_FAKE_PADDLE, env=env)
    assert result.stdout == ('installed\n' if is_on else '')


def test_run_refuses_to_go_on_without_its_hook(monkeypatch, capsys):
    monkeypatch.setattr(site, 'getsitepackages', list)
    monkeypatch.setattr(site, 'ENABLE_USER_SITE', False)
    with pytest.raises(SystemExit, match='2'):
        cli.main(['run', 'script.py'])
    assert 'needs the package installed' in capsys.readouterr().err


def test_run_a_program_that_imports_the_package_first():
    program = (
        'import paddle_blockpad.layers, paddle;'
        'print(paddle.block_diag.__module__)'
    )
    assert command('run', '-c', program).stdout.startswith('paddle_blockpad')


def test_run_keeps_the_users_sitecustomize(tmp_path):
    (tmp_path / 'sitecustomize.py').write_text('import sys; sys.mine = 5')
    program = 'import sys; print(sys.mine)'
    result = command('run', '-c', program, env={'PYTHONPATH': str(tmp_path)})
    assert result.stdout == '5\n'


def test_run_reports_errors_as_python_does(tmp_path):
    (tmp_path / 'bad.py').write_text('1 / 0')
    error = command('run', tmp_path / 'bad.py', status=1).stderr
    assert error.count('File "') == 1
    assert "can't open" in command('run', tmp_path / 'no.py', status=2).stderr


def test_importing_the_package_leaves_paddle_for_later():
    program = (
        'import os, sys, paddle_blockpad; assert "paddle" not in sys.modules;'
        'os.environ["FLAGS_call_stack_level"] = "2"; import paddle;'
        'print(*paddle.get_flags("FLAGS_call_stack_level").values(),'
        ' paddle.block_diag.__module__)'
    )
    assert command('run', '-c', program).stdout.startswith('2 paddle_blockpad')


def test_run_passes_over_a_finder_without_find_spec(fake_paddle):
    program = (
        'import sys\n'
        'class Old:\n'
        '    def find_module(self, name, path=None): return None\n'
        'sys.meta_path.insert(1, Old())\n'
    )
    result = command('run', '-c', program + IMPORT_FAKE_PADDLE)
    assert result.stdout == 'installed\n'


@pytest.mark.parametrize('place', [0, 1])
def test_run_beside_a_finder_that_asks_all_others(fake_paddle, place):
    program = (
        'import sys\n'
        'class Asking:\n'
        '    def find_spec(self, *arguments):\n'
        '        others = (f for f in sys.meta_path if f is not self)\n'
        '        specs = (f.find_spec(*arguments) for f in others)\n'
        '        return next(filter(None, specs), None)\n'
        f'sys.meta_path.insert({place}, Asking())\n'
    )
    result = command('run', '-c', program + IMPORT_FAKE_PADDLE)
    assert result.stdout == 'installed\n'


@pytest.mark.parametrize(
    'options', [['-S'], ['-uS'], ['-W', 'error', '-S'], ['-Xdev', '-S']]
)
def test_run_refuses_a_python_without_site(options):
    error = command('run', *options, '-c', 'pass', status=2).stderr
    assert 'would run stock Paddle' in error


@pytest.mark.parametrize('options', [[], ['-Wignore::ImportWarning'], ['-u']])
def test_run_leaves_the_programs_own_options_alone(options):
    program = 'import sys; print(sys.argv[1:])'
    result = command('run', *options, '-c', program, '-S', '--no-pad')
    assert result.stdout == "['-S', '--no-pad']\n"


@pytest.mark.parametrize('options', [[], ['--no-pad']])
def test_run_routes_f_pad_unless_told_not_to(options):
    program = (
        'import paddle; x = paddle.ones([1], "bool");'
        'paddle.nn.functional.pad(x, [1, 0])'  # Stock cannot pad bool.
    )
    command('run', *options, '-c', program, status=int('--no-pad' in options))


@pytest.mark.parametrize(
    ('typed', 'right'),
    [
        ('pytest -q', 'run -m pytest -q'),
        ('--no-pad python x.py 1', 'run --no-pad x.py 1'),
        ('python3.11 -m x', 'run -m x'),
    ],
)
def test_run_says_what_to_type_for_a_command(typed, right):
    error = command('run', *typed.split(), status=2).stderr
    assert error.endswith(f'Type: paddle-blockpad {right}\n')


@pytest.mark.parametrize('platform', ['darwin', 'win32'])
def test_the_extensions_are_for_linux(platform, monkeypatch, capsys):
    monkeypatch.setattr(sys, 'platform', platform)
    with pytest.raises(SystemExit, match='1'):
        cli.main(['build'])
    assert 'for Linux only' in capsys.readouterr().err
    monkeypatch.setenv('PADDLE_BLOCKPAD_NATIVE', '1')
    assert 'for Linux only' in choice.choose().reason


def test_check(capsys):
    lines = command('check', '--device', 'cpu').stdout.splitlines()
    assert lines[0].endswith('on cpu')
    assert [line.split()[0] for line in lines[1:]] == ['ok'] * 67
    with pytest.raises(SystemExit, match='2'):
        cli.main(['check', '--device=gpu:99'])
    assert 'gpu:99' in capsys.readouterr().err


def test_check_finds_a_wrong_op(monkeypatch, capsys):
    right = C_ops.pad
    monkeypatch.setattr(C_ops, 'pad', lambda x, sides, _: right(x, sides, 1.0))
    monkeypatch.setattr(chosen, 'extension', None)
    assert cli.main(['check']) == 1
    printed = capsys.readouterr().out
    assert 'FAILED  ZeroPad, float32: AssertionError' in printed
    assert 'ok      ZeroPad, to_static' in printed


def test_check_finds_a_lost_gradient(monkeypatch, capsys):
    right = BlockDiag.__matmul__

    def detached(op, x):
        out = right(op, x)
        return out.detach() if isinstance(out, paddle.Tensor) else out

    monkeypatch.setattr(BlockDiag, '__matmul__', detached)
    assert cli.main(['check']) == 1
    assert 'FAILED  BlockDiag, products in float32' in capsys.readouterr().out


def test_usage():
    assert 'needs a script' in command('run', status=2).stderr
    assert '-m module' in command('run', '--help').stdout
    assert 'invalid choice' in command('walk', status=2).stderr


def test_status_and_build_without_a_compiler(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path))
    monkeypatch.setenv('PADDLE_BLOCKPAD_NATIVE', '1')
    monkeypatch.setenv('CXX', 'no-such-c++')
    assert cli.main(['status']) == 0
    text = capsys.readouterr().out
    assert f'Paddle {paddle.__version__} (tested)' in text
    assert 'path: Python. There is no build' in text
    assert cli.main(['build']) == 1
    assert 'apt install g++' in capsys.readouterr().err
    program = 'import paddle; print(paddle.block_diag(paddle.ones([1])).item())'
    result = command('run', '-c', program)
    assert (result.stdout, 'blockpad:' in result.stderr) == ('1.0\n', False)
    assert not list(tmp_path.iterdir())
