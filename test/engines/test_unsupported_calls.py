"""The limits in docs/compatibility.md. Each runs, so a fix in Paddle shows."""

import pytest
from block_diag_test_utils import reference
from support import paddle_fault
from tensor_test_utils import sample, to_paddle

import paddle
from paddle import nn
from paddle.jit import to_static
from paddle.jit.sot.utils import InnerError
from paddle_blockpad._paddle.releases import TESTED_RELEASES as ALL


def batched(*blocks):
    return paddle.block_diag(blocks, batched=True)


@paddle_fault('2.6.2', raises=ValueError, reason='expand refuses a size of 0')
def test_broadcast_to_an_empty_batch_in_a_graph(case):
    arrays = [sample((0, 2, 2)), sample((1, 1))]
    _, out = case.run_static(batched, arrays, [(-1, 2, 2), (1, 1)])
    case.assert_same(out, reference(arrays))


@paddle_fault('2.6.2', raises=ValueError, reason='these ops stop at rank 6')
def test_broadcast_to_rank_7_in_a_graph(case):
    arrays = [sample((2, 1, 1, 1, 1, 2, 2)), sample((1, 1))]
    case.assert_same(case.run_static(batched, arrays)[1], reference(arrays))


@paddle_fault('2.6.2', '3.0.0', raises=ValueError, reason='no empty index')
def test_crop_to_nothing_at_rank_7_in_a_graph(case):
    _, out = case.run_static(nn.ZeroPad1D([-1, 0]), [sample([1] * 7)])
    assert out.shape == (1,) * 6 + (0,)


@paddle_fault('2.6.2', raises=AssertionError, reason='no storage')
@pytest.mark.parametrize('shape', [(0, 2), (2, 0)])
def test_gradient_of_an_empty_input_under_to_static(shape):
    x = to_paddle(sample(shape), stop_gradient=False)
    to_static(nn.ZeroPad1D(1), full_graph=True)(x).backward()
    assert x.grad is not None


@paddle_fault(
    '2.6.2', '3.0.0', raises=InnerError, reason='SOT cannot inspect a map'
)
def test_blocks_from_map_under_sot():
    def join(a, b):
        return paddle.block_diag(map(paddle.abs, [a, b]))

    static = to_static(join, full_graph=False)
    try:
        out = static(paddle.to_tensor([-1.0]), paddle.to_tensor([2.0]))
    except InnerError as error:
        # pytest prints a traceback's arguments. One of SOT's is a proxy of a
        # dead frame, whose repr crashes the process (2.6).
        raise error.with_traceback(None) from None
    assert out.tolist() == [[1, 0], [0, 2]]


@paddle_fault('2.6.2', raises=TypeError, reason='no complex sparse kernels')
@pytest.mark.parametrize('dtype', ['complex64', 'complex128'])
def test_complex_sparse_blocks(case, dtype):
    array = sample((2, 2), dtype)
    block = paddle.sparse.block_diag(to_paddle(array))
    twice = paddle.sparse.sparse_coo_tensor([[0, 0]], array[0], [1])
    out = paddle.sparse.block_diag(block, twice).to_dense()
    case.assert_same(out, reference([array, array[0].sum()]))


@paddle_fault(*ALL, raises=RuntimeError, reason='no float16 values_coo_grad')
def test_float16_sparse_gradient():
    x = to_paddle(sample((2, 2), 'float16'), stop_gradient=False)
    paddle.sparse.block_diag(x).values().backward()
    assert x.grad.tolist() == [[1, 1], [1, 1]]
