"""-op, op / c, add_diagonal, eigh, triangular_solve and np.asarray.

operator_cells.py has their values and derivatives on every kind of blocks.
"""

import numpy as np
import pytest
import scipy.linalg
from block_diag_test_utils import reference
from tensor_test_utils import DTYPES, dtype_of, sample, to_numpy, to_paddle

import paddle
from paddle.jit import to_static
from paddle_blockpad import BlockDiag


def small(dtype):
    arrays = [sample((2, 2), dtype), *[sample((1, 1), dtype)] * 4]
    op = BlockDiag(map(to_paddle, arrays))
    return op, reference(list(map(to_numpy, arrays)))


@pytest.mark.parametrize('dtype', DTYPES[1:])
def test_the_negative_keeps_each_dtype(dtype):
    op, dense = small(dtype)
    assert dtype_of((-op).to_dense()) == dtype
    np.testing.assert_array_equal(np.asarray(-op), -dense)


@pytest.mark.parametrize('dtype', DTYPES)
def test_a_diagonal_keeps_each_dtype(dtype):
    op, dense = small(dtype)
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


def test_sparse_blocks_stay_sparse():
    op = BlockDiag(paddle.eye(2).to_sparse_coo(2), paddle.ones([1]))
    assert (-op / 2).blocks[0].is_sparse_coo()
    np.testing.assert_array_equal(-op / 2, -np.eye(3) / 2)


@pytest.mark.parametrize('compiled', [False, True])
def test_an_infinite_diagonal_stays_on_the_diagonal(compiled):
    def added(block, d):
        return BlockDiag(block).add_diagonal(d).to_dense()

    function = to_static(added, full_graph=True) if compiled else added
    out = function(paddle.ones([2, 2]), paddle.to_tensor([np.inf, np.nan]))
    np.testing.assert_array_equal(out.numpy(), [[np.inf, 1], [1, np.nan]])


@pytest.mark.parametrize('dtype', ['float32', 'float64', 'complex128', 'int32'])
def test_eigh_goes_block_after_block_and_reads_the_lower_triangle(dtype):
    arrays = [sample((n, n), dtype) for n in (2, 3, 2, 0, 1, 2, 2)]
    values, vectors = BlockDiag(map(to_paddle, arrays)).eigh()
    expected = np.concatenate(list(map(np.linalg.eigvalsh, arrays)))
    assert values.numpy().dtype == expected.dtype
    np.testing.assert_allclose(values.numpy(), expected, atol=1e-4)
    v = np.asarray(vectors)
    np.testing.assert_allclose(v.conj().T @ v, np.eye(12), atol=1e-5)
    below = np.tril(v * values.numpy() @ v.conj().T, -1)
    np.testing.assert_allclose(below, np.tril(reference(arrays), -1), atol=1e-4)


def test_eigh_of_a_block_whose_sum_overflows():
    values, _ = BlockDiag(3e38 * paddle.eye(2)).eigh()
    assert values.tolist() == pytest.approx([3e38] * 2)


def test_eigh_of_no_rows_and_of_16_bits():
    values, vectors = BlockDiag(to_paddle(np.zeros((0, 0), 'complex64'))).eigh()
    assert (dtype_of(values), values.shape[0]) == ('float32', 0)
    assert vectors.shape == [0, 0]
    values, vectors = BlockDiag(paddle.eye(2).astype('float16')).eigh()
    assert dtype_of(values) == dtype_of(vectors.to_dense()) == 'float16'


def weighted_values(stack, weights):
    return (BlockDiag(stack).eigh()[0] * weights).sum()


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize('dtype', ['float64', 'complex128'])
def test_the_gradient_of_eigenvalues(dtype, compiled):
    """Paddle's own is wrong after a batch's first, and NaN for equal values."""
    stack = to_paddle(np.array([np.eye(2)] * 2, dtype), stop_gradient=False)
    function = weighted_values
    if compiled:
        function = to_static(weighted_values, full_graph=True)
    function(stack, to_paddle([3.0, 3, 5, 5])).backward()
    np.testing.assert_allclose(stack.grad, [3 * np.eye(2), 5 * np.eye(2)])


@pytest.mark.parametrize('bad', [np.nan, np.inf])
def test_eigh_keeps_a_nan_in_its_block(bad):
    stack = np.array([[[2, 0], [bad, 2]], [[1, 0], [0, 3]]])
    values, vectors = BlockDiag(to_paddle(stack)).eigh()
    np.testing.assert_array_equal(values.numpy(), [np.nan, np.nan, 1, 3])
    np.testing.assert_array_equal(vectors.blocks.abs()[1].numpy(), np.eye(2))


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize('dtype', ['float32', 'complex64'])
@pytest.mark.parametrize('upper', [True, False])
def test_the_other_triangle_is_not_read(upper, dtype, compiled):
    def solved(block, b, upper):
        return BlockDiag(block).triangular_solve(b, upper=upper)

    function = to_static(solved, full_graph=True) if compiled else solved
    part = np.array([[2, 1], [0, 4]] if upper else [[2, 0], [1, 4]], dtype)
    block = to_paddle(np.where(part == 0, np.nan, part), stop_gradient=False)
    b = np.array([4, 8], dtype)
    out = function(block, to_paddle(b), upper)
    expected = scipy.linalg.solve_triangular(part, b, lower=not upper)
    np.testing.assert_allclose(out.numpy(), expected)
    out.sum().backward()
    np.testing.assert_array_equal(block.grad.numpy() == 0, part == 0)


@pytest.mark.parametrize('dtype', DTYPES)
def test_the_array(dtype):
    op, dense = small(dtype)
    array = np.asarray(op)
    assert array.dtype == ('float32' if dtype == 'bfloat16' else dtype)
    np.testing.assert_array_equal(array, dense)
    assert np.asarray(op, 'complex128').dtype == 'complex128'


def test_the_array_of_trainable_blocks_is_a_copy():
    block = paddle.to_tensor([[1.0, 2.0]], stop_gradient=False)
    op = BlockDiag(block).T
    np.asarray(op)[:] = 0
    assert np.asarray(op).tolist() == [[1], [2]]
    assert isinstance(np.float32(2) * op, BlockDiag)
    with pytest.raises(ValueError, match='without a copy'):
        op.__array__(copy=False)


def test_errors():
    eye = paddle.eye(2)
    op, wide = BlockDiag(eye, eye), BlockDiag(eye, paddle.ones([2, 3]))
    hollow, b = BlockDiag(eye, 1 - eye), paddle.ones([4])
    for error, message, call in (
        (TypeError, 'bool has no negative', lambda: -BlockDiag(eye > 0)),
        (TypeError, 'divided by a number or a 0-D', lambda: op / eye),
        (TypeError, 'divided by a number.*BlockDiag', lambda: op / op),
        (TypeError, 'unsupported operand', lambda: 1 / op),
        (TypeError, 'd must be a number.*list', lambda: op.add_diagonal([1])),
        (ValueError, r'\[\] or \[4\].*\[2\]', lambda: op.add_diagonal(eye[0])),
        (ValueError, 'Block 1 must be square', lambda: wide.add_diagonal(1)),
        (ValueError, 'Block 1 must be square', wide.eigh),
        (ValueError, 'Block 1 must be sq', lambda: wide.triangular_solve(b)),
        (ValueError, 'Block 1 is singular', lambda: hollow.triangular_solve(b)),
        (ValueError, 'b must have size 4', lambda: op.triangular_solve(eye)),
        (
            TypeError,
            'upper must be a bool',
            lambda: op.triangular_solve(b, 'L'),
        ),
    ):
        with pytest.raises(error, match=message):
            call()
