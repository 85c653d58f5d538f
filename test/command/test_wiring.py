"""install() and uninstall(), and the examples in the documentation."""

import doctest
import functools
import pickle
import re
import warnings

import pytest
from support import RELEASE, ROOT, python

import paddle
import paddle_blockpad
from paddle import nn
from paddle.jit import to_static
from paddle_blockpad._paddle import private
from paddle_blockpad._paddle.stock import copy_of
from paddle_blockpad.wiring.redirect import _forward

LAYERS = ('ZeroPad1D', 'ZeroPad2D', 'ZeroPad3D')

SNAPSHOT = """
import inspect, os, zlib, paddle, paddle.jit.sot
from paddle import nn

def snapshot():
    layers = [v for k, v in vars(nn).items() if 'Pad' in k]
    owners = [paddle, paddle.tensor, paddle.tensor.manipulation, paddle.sparse,
              paddle.Tensor, paddle.pir.Value, paddle.static.Variable, nn,
              nn.functional, nn.functional.common, paddle.inference.Config,
              paddle.pir.Block,
              paddle.jit.sot.symbolic.compile_cache.FallbackWrapper,
              nn.layer, nn.layer.common, paddle.jit.sot.utils, *layers]
    return [
        {k: list(v) if type(v) is list else id(v) for k, v in vars(o).items()}
        for o in owners
    ] + [(f.__code__, f.__kwdefaults__, dict(vars(f))) for f in functions] + [
        dict(os.environ)
    ]

functions = [nn.functional.pad, getattr(paddle, 'block_diag', snapshot)]
functions = list(map(inspect.unwrap, functions))
before = snapshot()
from paddle_blockpad import *
assert snapshot() == before, 'the import changed Paddle'
for _ in range(2):
    install(pad=False)
    installed = snapshot()
    assert installed != before
    install(pad=False)
    assert snapshot() == installed, 'a second install() changed Paddle'
    install()
    assert snapshot() != installed
    install()
    uninstall()
    uninstall()
    assert snapshot() == before, 'uninstall() left something'
print('restored')
"""


def test_public_names():
    assert paddle_blockpad.__all__ == [
        'block_diag',
        *LAYERS,
        'sparse_block_diag',
        'BlockDiag',
        'block_diag_mask',
        'block_diag_indices',
        'install',
        'uninstall',
    ]
    assert set(paddle_blockpad.__all__) <= set(dir(paddle_blockpad))
    assert not hasattr(paddle_blockpad, 'ZeroPad4D')


def test_import_changes_nothing_and_uninstall_restores_everything():
    assert python('-c', SNAPSHOT).stdout == 'restored\n'


def test_block_diag_is_in_every_place_where_paddle_has_it():
    for owner in (
        paddle,
        paddle.tensor,
        paddle.Tensor,
        paddle.pir.Value,
        paddle.static.Variable,
    ):
        assert owner.block_diag is paddle_blockpad.block_diag
    x = paddle.ones([1])
    assert paddle.tensor.manipulation.block_diag(x, x).shape == [2, 2]
    assert paddle.sparse.block_diag is paddle_blockpad.sparse_block_diag
    assert nn.layer.ZeroPad2D is nn.ZeroPad2D
    assert pickle.loads(pickle.dumps(paddle.block_diag)) is paddle.block_diag


def test_existing_layers_are_upgraded(stock):
    layer, x = nn.ZeroPad2D([1, 0, 0, 0]), paddle.ones([1, 1], 'uint8')
    text = repr(layer)
    paddle_blockpad.install()
    assert type(layer) is nn.ZeroPad2D
    assert layer(x).tolist() == [[0, 1]]
    assert repr(nn.ZeroPad2D([1, 0, 0, 0])) == text


class Earlier(nn.Layer):
    """A layer that holds references to Paddle's functions."""

    def __init__(self):
        super().__init__()
        self.pad = nn.functional.pad
        # Paddle 2.6 has no block_diag of its own.
        self.join = getattr(paddle, 'block_diag', paddle_blockpad.block_diag)

    def forward(self, a, b):
        return self.join(a, self.pad(b, [0, 0, -1, 0]))


@pytest.mark.parametrize('full_graph', [None, True, False])
def test_references_taken_earlier_are_upgraded(stock, full_graph):
    net = Earlier()
    paddle_blockpad.install()
    held = [net.pad, net.join]
    assert pickle.loads(pickle.dumps(held)) == held
    if full_graph is not None:
        net = to_static(net, full_graph=full_graph)
    out = net(paddle.ones([2, 2]), paddle.to_tensor([[4.0, 5.0]]))
    assert out.tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 5]]


def test_names_are_bound_anew_under_nuitka(stock, monkeypatch):
    """A partial stands in for Nuitka's functions: neither has usable code."""
    compiled = functools.partial(_forward)
    assert copy_of(compiled) is compiled
    monkeypatch.setitem(_forward.__globals__, '_forward', compiled)
    F, x = nn.functional, paddle.to_tensor([[[[True]]]])  # Stock refuses bool.
    before = F.pad, F.common.pad
    paddle_blockpad.install()
    outs = [F.pad(x, [1, 0, 0, 0]), F.zeropad2d(x, [1, 0, 0, 0])]
    outs.append(nn.Pad2D([1, 0, 0, 0])(x))
    if RELEASE >= '3.2':  # Here a decorator gives x the alias `input`.
        outs.append(F.pad(input=x, pad=[1, 0, 0, 0]))
    assert all(out.tolist() == [[[[False, True]]]] for out in outs)
    one = paddle.ones([1])
    assert paddle.tensor.manipulation.block_diag(one, one).shape == [2, 2]
    paddle_blockpad.uninstall()
    assert (F.pad, F.common.pad) == before
    with pytest.raises(RuntimeError, match='bool'):
        F.pad(x, [1, 0, 0, 0])


WORKERS = """
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

def behaviour():
    import zlib, paddle
    def takes_bool(pad):  # Stock cannot pad a bool tensor.
        try:
            return pad(paddle.to_tensor([[[[True]]]])) is not None
        except RuntimeError:
            return False
    f_pad = lambda x: paddle.nn.functional.pad(x, [1, 0, 0, 0])
    return takes_bool(paddle.nn.ZeroPad2D(1)), takes_bool(f_pad)

if __name__ == '__main__':
    from paddle_blockpad import install, uninstall
    for step in install, lambda: install(pad=False), uninstall:
        step()
        with ProcessPoolExecutor(1, get_context('spawn')) as pool:
            print(*pool.submit(behaviour).result())
"""


def test_a_worker_behaves_like_its_parent(tmp_path):
    (tmp_path / 'program.py').write_text(WORKERS)
    lines = python('program.py', cwd=tmp_path).stdout.splitlines()
    assert lines == ['True True', 'True False', 'False False']


@pytest.mark.parametrize('name', LAYERS)
def test_layers_work_without_install(stock, name):
    layer = getattr(paddle_blockpad, name)([1, -1])
    twin = pickle.loads(pickle.dumps(layer))
    assert twin(input=paddle.to_tensor([1, 2])).tolist() == [0, 1]
    assert isinstance(layer, getattr(nn, name, nn.Layer))


class Direct(nn.Layer):
    """A layer that uses the package's names directly."""

    def __init__(self):
        super().__init__()
        self.pad = paddle_blockpad.ZeroPad1D([1, -1])

    def forward(self, x):
        return paddle_blockpad.block_diag(b for b in (self.pad(x), x))


@pytest.mark.parametrize('full_graph', [True, False])
def test_to_static_without_install(stock, full_graph):
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    out = to_static(Direct(), full_graph=full_graph)(x)
    out.sum().backward()
    assert out.tolist() == [[0, 1, 0, 0], [0, 0, 1, 2]]
    assert x.grad.tolist() == [2, 1]


FIRST_CALL = """
import paddle_blockpad, paddle
paddle_blockpad.install()

def join(a, b):
    return paddle.block_diag(block for block in (a, b))

static = paddle.jit.to_static(join, full_graph=False)
print(static(paddle.ones([1]), paddle.ones([1, 0])).tolist())
"""


def test_first_call_may_follow_a_graph_break(tmp_path):
    (tmp_path / 'program.py').write_text(FIRST_CALL)
    result = python('program.py', cwd=tmp_path)
    assert result.stdout.endswith('[[1.0], [0.0]]\n')


def test_a_private_name_may_first_be_needed_after_a_graph_break(monkeypatch):
    for name in set(private.PATHS) & set(vars(private)):
        monkeypatch.delattr(private, name)
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    to_static(Direct(), full_graph=False)(x).sum().backward()
    assert x.grad.tolist() == [2, 1]


def test_untested_release_warns_once(stock, monkeypatch):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        for release in ('2.6.2', '3.2.1', '3.3.1', '9.9.9', '9.9.9'):
            monkeypatch.setattr(paddle, '__version__', release)
            paddle_blockpad.install()
            paddle_blockpad.uninstall()
    assert ['9.9.9' in str(warning.message) for warning in caught] == [True]


def test_missing_paddle():
    options = {'env': {'PYTHONPATH': str(ROOT / 'python')}, 'status': 1}
    for arguments in (
        ('-c', 'from paddle_blockpad import install'),
        ('-m', 'paddle_blockpad', 'run', 'script.py'),
    ):
        error = python('-S', *arguments, **options).stderr
        assert 'pip install paddlepaddle' in error
    assert 'Traceback' not in error


def assert_examples_pass(text, name):
    examples = doctest.DocTestParser().get_doctest(text, {}, name, '', 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert (failed, attempted > 2) == (0, True)


@pytest.mark.parametrize('name', paddle_blockpad.__all__)
def test_docstring_examples(name, request):
    request.addfinalizer(paddle_blockpad.install)  # One example uninstalls.
    assert_examples_pass(getattr(paddle_blockpad, name).__doc__, name)


@pytest.mark.parametrize(
    'page',
    [
        'README.md',
        'docs/getting-started.md',
        'docs/what-changes.md',
        'docs/api.md',
        'docs/block-diag-operator.md',
        'docs/masks.md',
    ],
)
def test_examples_in_the_docs(page):
    text = ''.join(
        re.findall(
            r'```pycon\n(.*?)```', (ROOT / page).read_text('utf-8'), re.S
        )
    )
    assert_examples_pass(text, page)


@pytest.mark.parametrize('name', ['block_diag', 'pad'])
def test_a_redirected_function_can_be_compiled_by_itself(stock, name):
    owner = nn.functional if name == 'pad' else paddle.tensor.manipulation
    earlier = getattr(owner, name, None)  # Paddle 2.6 has no block_diag.
    paddle_blockpad.install()
    compiled = to_static(earlier or paddle.block_diag, full_graph=True)
    x = paddle.ones([1, 1])
    out = compiled(x, [0, 1, 0, 1]) if name == 'pad' else compiled([x, x * 0])
    assert out.tolist() == [[1, 0], [0, 0]]


WRAPPED = """
import zlib, paddle
from paddle.nn import functional as F

def counting(function, calls):
    def wrapper(*args, **kwargs):
        calls.append(1)
        return function(*args, **kwargs)
    return wrapper

calls = []
F.pad = F.common.pad = counting(F.pad, calls)
import paddle_blockpad
paddle_blockpad.install()
print(F.pad(paddle.to_tensor([True]), [1, 0]).tolist(), calls)
"""


def test_a_wrapper_around_f_pad_is_kept():
    assert python('-c', WRAPPED).stdout == '[False, True] [1]\n'
