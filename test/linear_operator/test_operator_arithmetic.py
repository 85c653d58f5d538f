"""The values and dtypes of BlockDiag's products, scaling, diagonals and map."""

import numpy as np
import pytest
from block_diag_test_utils import reference
from operator_cells import leaf, one_block, small_operator
from tensor_test_utils import (
    DTYPES,
    dtype_of,
    predict,
    sample,
    to_numpy,
    to_paddle,
)

import paddle
from paddle.jit import to_static
from paddle_blockpad import BlockDiag


@pytest.mark.parametrize('dtype', ['int8', 'uint8', 'int16', 'int32', 'int64'])
@pytest.mark.parametrize('width', [1, 7, 5000])
def test_integer_products_are_numpys(case, dtype, width):
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    a = random.integers(limits.min, limits.max, (4, width), dtype, True)
    a[0], a[1] = limits.min, limits.max
    op = BlockDiag(to_paddle(a))
    case.assert_same(op @ to_paddle(a.T), a @ a.T)
    case.assert_same((op @ op.T).to_dense(), a @ a.T)


def test_an_integer_product_above_float32():
    op = BlockDiag(paddle.to_tensor([[4097]]))
    assert (op @ paddle.to_tensor([4097])).item() == 16785409


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize(
    ('dtype', 'c'),
    [
        *(('float32', kind(2)) for kind in (np.uint16, np.uint32, np.uint64)),
        ('float32', np.longdouble(2)),
        ('float32', np.True_),
        ('float64', 10**20),
        ('int64', np.uint16(2)),
        ('int64', 2**62 + 1),
    ],
)
def test_any_number_scales(dtype, c, compiled):
    def scaled(block, c):
        return (c * BlockDiag(block)).to_dense()

    function = to_static(scaled, full_graph=True) if compiled else scaled
    out = function(paddle.ones([1], dtype), c)
    assert (out.item(), out.numpy().dtype) == (c, dtype)


def test_it_follows_a_change_of_dtype():
    first, second = paddle.nn.Linear(2, 2), paddle.nn.Linear(2, 2)
    op, x = BlockDiag(first.weight, second.weight), paddle.ones([4])
    before = (op @ x).numpy()
    first.to(dtype='float64')
    assert op.dtype == op.T.dtype == (op @ x).dtype == paddle.float64
    np.testing.assert_allclose((op @ x).numpy(), before, atol=1e-6)


@pytest.mark.parametrize('scale', [2e20, 2e-25])
def test_a_complex_quotient_of_extreme_numbers(scale):
    np.testing.assert_allclose(
        one_block([[2 * scale]], 'c8') / scale, [[2]], 1e-6
    )


@pytest.mark.parametrize('size', [2, 70])
@pytest.mark.parametrize('count', [1, 3, 4])
def test_map_gets_a_stack_of_all_blocks_of_a_size(count, size):
    blocks = [paddle.full([size, size], i + 1.0) for i in range(count)]
    seen = []

    def f(stack):
        seen.append(list(stack.shape))
        return stack[..., :1] / stack.max()

    out = BlockDiag(blocks[0], paddle.ones([1, 3]), *blocks[1:]).map(f)
    assert seen == [[count, size, size], [1, 1, 3]]
    expected = [1 / count, 1, *((i + 1) / count for i in range(1, count))]
    assert [x[0, 0].item() for x in out.blocks] == pytest.approx(expected)


@pytest.mark.parametrize('dtype', DTYPES[1:])
def test_the_negative_keeps_each_dtype(dtype):
    op, dense = small_operator(dtype)
    assert dtype_of((-op).to_dense()) == dtype
    np.testing.assert_array_equal(np.asarray(-op), -dense)


@pytest.mark.parametrize('dtype', DTYPES)
def test_a_diagonal_keeps_each_dtype(dtype):
    op, dense = small_operator(dtype)
    d = sample((6,), dtype)
    out = op.add_diagonal(to_paddle(d))
    assert dtype_of(out.to_dense()) == dtype
    np.testing.assert_array_equal(np.asarray(out), dense + np.diag(to_numpy(d)))


@pytest.mark.parametrize(
    ('dtype', 'c', 'quotient', 'total'),
    [
        ('bool', 2, 'float64', 'int64'),
        ('int8', 2, 'float64', 'int8'),
        ('int8', 0.5, 'float64', 'float64'),
        ('float16', np.uint16(2), 'float16', 'float16'),
        ('float32', 2j, 'complex64', 'complex64'),
        ('float64', 0.1, 'float64', 'float64'),
        ('int32', to_paddle(np.array(2, 'int64')), 'float64', 'int64'),
        ('float32', to_paddle(np.array(0.1)), 'float64', 'float64'),
    ],
)
def test_the_dtype_of_a_quotient_and_of_a_sum(dtype, c, quotient, total):
    op = BlockDiag(to_paddle(np.ones((1, 1), dtype)))
    number = c.item() if hasattr(c, 'item') else c
    for out, wanted, value in (
        (op / c, quotient, 1 / number),
        (op.add_diagonal(c), total, 1 + number),
    ):
        assert (dtype_of(out.blocks[0]), out.to_dense().item()) == (
            wanted,
            value,
        )


def test_a_quotient_is_no_product_with_the_reciprocal():
    array = np.arange(1.0, 50).reshape(7, 7)
    np.testing.assert_array_equal(BlockDiag(to_paddle(array)) / 49, array / 49)
    assert (BlockDiag(to_paddle(np.ones(1, 'int8'))) / 1000).trace() == 0.001


@pytest.mark.parametrize('compiled', [False, True])
def test_an_infinite_diagonal_stays_on_the_diagonal(compiled):
    def added(block, d):
        return BlockDiag(block).add_diagonal(d).to_dense()

    function = to_static(added, full_graph=True) if compiled else added
    out = function(paddle.ones([2, 2]), paddle.to_tensor([np.inf, np.nan]))
    np.testing.assert_array_equal(out.numpy(), [[np.inf, 1], [1, np.nan]])


def scaled_and_shifted(stack, c):
    op = BlockDiag(stack)
    return (op * c + op / c).add_diagonal(c).to_dense()


@pytest.mark.parametrize('compiled', [False, True])
def test_a_scalar_parameter_has_shape_1(compiled):
    function = (
        to_static(scaled_and_shifted, full_graph=True)
        if compiled
        else scaled_and_shifted
    )
    c = leaf([2])
    out = function(paddle.ones([2, 1, 1], 'float64'), c)
    out.sum().backward()
    assert (out.tolist(), c.grad.tolist()) == ([[4.5, 0], [0, 4.5]], [3.5])


@pytest.mark.parametrize('sizes', [[2, 0, 1], [0], [1, 2] * 4], ids=str)
@pytest.mark.parametrize('batch', [(1,), (3, 1), (0,)], ids=str)
@pytest.mark.parametrize('one_value', [False, True])
def test_a_diagonal_for_each_matrix_of_a_batch(sizes, batch, one_value):
    arrays, n = [sample((k, k)) for k in sizes], sum(sizes)
    d = sample((*batch, 1 if one_value else n))
    out = BlockDiag(map(to_paddle, arrays)).add_diagonal(to_paddle(d))
    expected = reference(arrays) + d[..., None] * np.eye(n, dtype='float32')
    np.testing.assert_array_equal(np.asarray(out), expected, strict=True)


class Shifted(paddle.nn.PReLU):
    def forward(self, d):
        blocks = [self._weight * 4, paddle.eye(2)] * 4
        return BlockDiag(blocks).add_diagonal(d).diagonal()


@pytest.mark.parametrize('declared', [[-1, 12], [-1, -1], [-1, 1]])
def test_an_unknown_batch_of_diagonals_is_served(case, declared):
    path = case.save(Shifted(), [declared])
    d = sample((3, 1 if declared[1] == 1 else 12))
    np.testing.assert_array_equal(predict(path, [d]), d + np.ones(12))
