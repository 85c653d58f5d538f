"""0-D tensors stay 0-D, and data keeps its order from any memory layout."""

import numpy as np
import pytest
from block_diag_test_utils import reference
from support import IS_2_6, command

import paddle
from paddle import nn
from paddle.jit import to_static


def reductions(x, counts):
    return nn.ZeroPad1D(counts.sum())(paddle.block_diag(x.sum(), x))


@pytest.mark.parametrize('graph', [False, True])
def test_full_reductions_as_block_and_amount(graph):
    function = reductions
    if graph:
        function = to_static(reductions, full_graph=True)
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    out = function(x, paddle.to_tensor([1, 0]))
    assert out.tolist() == [[0, 3, 0, 0, 0], [0, 0, 1, 2, 0]]
    out.sum().backward()
    assert x.grad.tolist() == [2, 2]


@pytest.mark.parametrize('shape', [[], [1], [1, 1]])
def test_a_gradient_has_the_shape_of_its_block(shape):
    x = paddle.full(shape, 3.0)
    x.stop_gradient = False
    (first,) = paddle.grad(paddle.block_diag(x, x) ** 2, x, create_graph=True)
    (second,) = paddle.grad(first, x)
    assert (list(first.shape), first.item()) == (shape, 12)
    assert (list(second.shape), second.item()) == (shape, 4)


def test_shape_one_is_not_an_amount():
    with pytest.raises(ValueError, match='even number'):
        nn.ZeroPad1D(paddle.to_tensor([1]))


def numbered(shape):
    return np.arange(1, np.prod(shape) + 1, dtype='float32').reshape(shape)


SOURCES = {
    'C': numbered,
    'Fortran': lambda s: np.asfortranarray(numbered(s)),
    'transposed': lambda s: numbered(s[1:] + s[:1]).transpose(
        np.roll(range(len(s)), 1)
    ),
    'stepped': lambda s: numbered([2 * n for n in s])[
        (slice(None, None, 2),) * len(s)
    ],
    'reversed': lambda s: np.flip(numbered(s)),
    'broadcast': lambda s: np.broadcast_to(numbered(s[1:]), s),
}


@pytest.mark.parametrize('source', SOURCES)
@pytest.mark.parametrize('rank', range(1, 7))
def test_round_trip(rank, source):
    array = SOURCES[source]((3, 2, 4, 2, 3, 2)[:rank])
    pairs = [(1 + axis % 2, axis % 3) for axis in range(rank)]
    padding = [amount for pair in pairs[::-1] for amount in pair]
    padded = nn.ZeroPad3D(padding)(paddle.to_tensor(array))
    flat = padded.reshape([-1]).numpy()
    np.testing.assert_array_equal(flat, np.pad(array, pairs).ravel())
    back = nn.ZeroPad3D([-amount for amount in padding])(padded)
    np.testing.assert_array_equal(back.numpy(), array)
    np.testing.assert_array_equal(back.reshape([-1]).numpy(), array.ravel())

    x = paddle.to_tensor(array)
    joined = paddle.block_diag(x, x, batched=True).reshape([-1]).numpy()
    np.testing.assert_array_equal(joined, reference([array, array]).ravel())


def test_a_view_with_a_stride_of_zero():
    view = paddle.as_strided(paddle.to_tensor([1.0, 2.0]), [2, 2], [0, 1])
    assert nn.ZeroPad1D([1, 0])(view).tolist() == [[0, 1, 2]] * 2
    assert paddle.block_diag(view).tolist() == [[1, 2]] * 2


ONEDNN_OUTPUT = """
import numpy as np, paddle
from paddle import nn

conv, x = nn.Conv2D(16, 16, 1), paddle.rand([2, 16, 8, 8])
y = np.einsum('nchw,oc->nohw', x.numpy(), conv.weight.numpy()[..., 0, 0])
conv = paddle.jit.to_static(conv, full_graph=True)
conv.eval()
out = nn.ZeroPad2D(1)(conv(x)).numpy()
np.testing.assert_allclose(out[..., 1:-1, 1:-1], y, atol=1e-4)
"""


# On Paddle 3, stock's compiled convolution crashes under this flag.
@pytest.mark.parametrize('flag', ['FLAGS_use_mkldnn'] if IS_2_6 else [])
def test_a_tensor_in_a_layout_of_onednn(flag):
    command('run', '-c', ONEDNN_OUTPUT, env={flag: '1'})
