"""The kernel against the Python path, bit for bit, and its own guards."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, strategies as st
from strategies import block_shapes, pad_calls, views
from tensor_test_utils import DTYPES, FLOATING, TensorCase
from zero_pad_test_utils import zero_pad

import paddle
from paddle_blockpad.native import dispatch
from paddle_blockpad.native.loader import Status


def taking(kernel):
    return mock.patch.object(dispatch, 'status', lambda: Status(kernel, ''))


def compare(kernel, data, function, inputs, dtype, small=False):
    """Outputs with and without autograd, and gradients, on both paths."""
    results, grad = [], None
    for path in (None, kernel):
        with taking(path):
            outs = [function(inputs)]
            if dtype in FLOATING:
                leaves = [x.detach() for x in inputs]
                for leaf in leaves:
                    leaf.stop_gradient = False
                outs.append(function(leaves))
                if grad is None:
                    _, grad = data.draw(
                        views(list(outs[0].shape), dtype, small)
                    )
                outs[1].backward(grad)
                outs += [leaf.grad for leaf in leaves]
        arrays = [out.numpy() for out in outs]
        results.append([(a.shape, a.dtype, a.tobytes()) for a in arrays])
    assert results[0] == results[1]


@given(st.data(), block_shapes(), st.sampled_from(DTYPES))
def test_block_diag(kernel, data, call, dtype):
    shapes, batched = call
    blocks = [data.draw(views(shape, dtype))[1] for shape in shapes]

    def join(blocks):
        return paddle.block_diag(blocks, batched=batched)

    compare(kernel, data, join, blocks, dtype, small=batched)


@given(st.data(), pad_calls(), st.sampled_from(DTYPES))
def test_padding(kernel, data, call, dtype):
    shape, *args = call
    _, x = data.draw(views(shape, dtype))
    compare(kernel, data, lambda xs: zero_pad(*args)(xs[0]), [x], dtype)


def test_eager_calls_reach_the_kernel_and_graphs_do_not(kernel):
    spy, x = mock.Mock(wraps=kernel), paddle.ones([2, 2])
    leaf = paddle.to_tensor([1.0], stop_gradient=False)
    with taking(spy):
        TensorCase().run_static(
            lambda y: zero_pad(1)(paddle.block_diag(y, y)), [x.numpy()]
        )
        assert not spy.method_calls
        paddle.block_diag(x[None])
        zero_pad(1)(paddle.block_diag(x, leaf)).backward()
    names = {name for name, _, _ in spy.method_calls}
    assert names == {'join', 'join_stack', 'cut', 'pad'}


def test_a_large_output_is_an_ordinary_tensor(kernel):
    array = np.random.default_rng(0).random((600, 600), 'float32')
    out = kernel.join([paddle.to_tensor(array)] * 2, False)
    view = out[600:, 600:]
    out.scale_(2.0)
    del out
    kernel.join([paddle.zeros([600, 600])] * 2, False)
    np.testing.assert_array_equal(view.numpy(), 2 * array)


def test_offsets_beyond_32_bits(kernel):
    tall = paddle.ones([2**16 + 1, 1], 'uint8')
    wide = paddle.full([1, 2**16], 7, 'uint8')
    out = kernel.join([tall, wide], False)
    assert list(out.shape) == [2**16 + 2, 2**16 + 1]
    corner = kernel.pad(out, [-(2**16), 0, 0, 2 - 2**16], 1)
    assert corner.tolist() == [[1, 0, 0], [0, 7, 7]]


def test_overflow_is_caught_before_any_write(kernel):
    one = paddle.ones([1, 1, 1])
    with pytest.raises(ValueError, match=r'2\*\*63'):
        kernel.pad(one, [2**31 - 1] * 6, 1)
    huge = [one.as_strided(shape, [0, 0]) for shape in ([2**31, 1], [1, 2**31])]
    with pytest.raises(ValueError, match=r'2\*\*63'):
        kernel.join(huge, False)


def test_it_declines_what_it_cannot_read(kernel):
    x = paddle.ones([2, 2])
    for other in (None, x.to_sparse_coo(2), x.astype('int32'), paddle.Tensor()):
        assert kernel.join([x, other], False) is None
    assert kernel.join([x[None], x], True) is None
    assert kernel.pad(x, [1, 1], 1) is None
    assert kernel.pad(x, [-3, 5, 0, 0], 1) is None
    with pytest.raises(ValueError, match='shape differs'):
        kernel.cut(x, [[2, 2], [1, 1]], [1], [1])
    with pytest.raises(ValueError, match='shape differs'):
        kernel.cut(x, [[2, 2]], [0], [3])
    with pytest.raises(IndexError):
        kernel.cut(x, [[2, 2]], [1], [4])
