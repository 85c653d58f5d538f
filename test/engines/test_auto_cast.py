"""Under mixed precision, a result has the dtype of stock's ops."""

import contextlib
import itertools

import numpy as np
import pytest
from support import paddle_fault
from tensor_test_utils import dtype_of, sample, to_numpy, to_paddle

import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.jit import to_static
from paddle_blockpad import BlockDiag
from paddle_blockpad._pad.f_pad import stock_pad
from paddle_blockpad._paddle import private

F = nn.functional
LEVELS = list(itertools.product(['O1', 'O2'], [True, False]))

# Ours, and a call of the ops that stock runs for it.
CALLS = {
    'layer': (
        nn.ZeroPad1D([1, -1]),
        lambda x: stock_pad(x, [1, 0, 0, 0, 0, 0]),
    ),
    'channels last': (
        nn.ZeroPad1D(1, 'NLC'),
        lambda x: stock_pad(x, [1, 1], data_format='NLC'),
    ),
    'F.pad': (
        lambda x: F.pad(x, [1, 1, 0, 0, 0, 0]),
        lambda x: stock_pad(x, [1, 1, 0, 0, 0, 0]),
    ),
    'stack': (paddle.block_diag, lambda x: paddle.concat([x])),
    'mixed blocks': (
        lambda x: paddle.block_diag(x[0].astype('bfloat16'), x[1]),
        lambda x: paddle.concat([x[0].astype('bfloat16'), x[1]]),
    ),
}


@paddle_fault('2.6.2', raises=AssertionError, reason='no auto_cast in a graph')
@pytest.mark.parametrize(('level', 'promote'), LEVELS)
@pytest.mark.parametrize('dtype', ['float32', 'bfloat16'])
@pytest.mark.parametrize('name', CALLS)
def test_in_a_graph(case, name, dtype, level, promote):
    ours, stock = CALLS[name]
    dtypes = []

    def call(x):
        x = x.astype(dtype)
        with paddle.amp.auto_cast(
            level=level, dtype='bfloat16', use_promote=promote
        ):
            outs = ours(x), stock(x)
        dtypes.extend(map(dtype_of, outs))
        return outs[0].astype('float32')

    array = sample((2, 2, 2))
    out = case.run_static(call, [array])[1]
    assert dtypes[0] == dtypes[1]
    case.assert_same(out, ours(to_paddle(array)).numpy())


def at_o2(x, name):
    with paddle.amp.auto_cast(level='O2', dtype='bfloat16', use_promote=False):
        return CALLS[name][0](x)


@paddle_fault('2.6.2', raises=AssertionError, reason='no auto_cast in a graph')
@pytest.mark.parametrize('name', ['layer', 'channels last', 'stack'])
def test_compiled_training(name):
    x = to_paddle(sample((2, 2, 2)), stop_gradient=False)
    (expected,) = paddle.grad(CALLS[name][0](x), x)
    out = to_static(at_o2, full_graph=True)(x, name)
    out.astype('float32').sum().backward()
    assert dtype_of(out) == 'bfloat16'
    assert (dtype_of(x.grad), x.grad.tolist()) == ('float32', expected.tolist())


@paddle_fault('2.6.2', raises=AssertionError, reason='no auto_cast in a graph')
@pytest.mark.parametrize(('level', 'promote'), LEVELS)
def test_block_diag_operator_solves_in_full_precision(case, level, promote):
    def call(stack, b):
        with paddle.amp.auto_cast(
            level=level, dtype='bfloat16', use_promote=promote
        ):
            solution = BlockDiag(stack).solve(b)
            # In a program that never runs: not every CPU can multiply bfloat16.
            with paddle.static.program_guard(paddle.static.Program()):
                product = BlockDiag(paddle.ones([4, 1, 1])) @ paddle.ones([4])
                assert dtype_of(solution) == dtype_of(product) == 'float32'
        return solution

    arrays = [np.full((4, 1, 1), 3.001, 'f4'), np.full(4, 1.001, 'f4')]
    out = case.run_static(call, arrays)[1]
    np.testing.assert_allclose(out, 1.001 / 3.001, 1e-6)


@contextlib.contextmanager
def as_on_a_gpu(level, promote):
    """auto_cast turns itself off on a CPU, so this sets what it would."""
    state, tracer = private.amp_state(), paddle.base.framework._dygraph_tracer()
    before = state._amp_level, state._amp_dtype, tracer._use_promote
    state._amp_level = getattr(paddle.base.core.AmpLevel, level)
    state._amp_dtype, tracer._use_promote = 'bfloat16', promote
    try:
        yield
        assert state._amp_level.name == level
    finally:
        state._amp_level, state._amp_dtype, tracer._use_promote = before


@pytest.mark.parametrize(('level', 'promote'), LEVELS)
@pytest.mark.parametrize('name', ['layer', 'F.pad', 'stack'])
@pytest.mark.parametrize('sharded', [True, False])
def test_in_eager_mode(name, level, promote, sharded):
    """Paddle casts a distributed tensor as one on a GPU, and no CPU tensor."""
    ours, stock = CALLS[name]
    x = to_paddle(sample((2, 2, 2)))
    expected = ours(x).numpy()
    if sharded:
        mesh = dist.ProcessMesh([0], dim_names=['x'])
        x = dist.shard_tensor(x, mesh, [dist.Replicate()])
    with as_on_a_gpu(level, promote):
        out, theirs = ours(x), stock(x)
    assert dtype_of(out) == dtype_of(theirs)
    if sharded and paddle.__version__ >= '3':
        assert (dtype_of(out) == 'bfloat16') == (level == 'O2' and not promote)
    np.testing.assert_array_equal(to_numpy(out), expected)


@pytest.mark.parametrize('sharded', [True, False])
@pytest.mark.parametrize(('level', 'listed'), [('O1', 0), ('O2', 1)])
def test_a_custom_list_may_name_stocks_op(level, listed, sharded):
    """The first list is of ops in low precision, and the second in full."""
    x, lists = paddle.ones([2]), [set(), set()]
    lists[listed].add('pad')
    if sharded:
        mesh = dist.ProcessMesh([0], dim_names=['x'])
        x = dist.shard_tensor(x, mesh, [dist.Replicate()])
    tracer = paddle.base.framework._dygraph_tracer()
    before = tracer._get_amp_op_list()
    tracer._set_amp_op_list(*lists)
    try:
        with as_on_a_gpu(level, promote=False):
            ours, theirs = F.pad(x, [1, 0]), stock_pad(x, [1, 0])
    finally:
        tracer._set_amp_op_list(*before)
    assert dtype_of(ours) == dtype_of(theirs)
    assert to_numpy(ours).tolist() == [0, 1, 1]


def test_the_second_derivative_beside_a_fill():
    x = paddle.to_tensor([1.0, 2.0, 3.0], stop_gradient=False)
    w = paddle.to_tensor([1.0] * 5, stop_gradient=False)
    with as_on_a_gpu('O1', promote=True):
        padded = F.pad(x, [1, 1], value=7)
    (first,) = paddle.grad(w * padded * padded, x, create_graph=True)
    assert paddle.grad(first, w)[0].tolist() == [0, 2, 4, 6, 0]
