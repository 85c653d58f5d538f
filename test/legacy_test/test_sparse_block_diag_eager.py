import itertools
import unittest

import numpy as np
import scipy.sparse
from block_diag_test_utils import (
    DTYPES,
    BlockDiagCase,
    dtype_of,
    reference,
    sample,
    to_paddle,
)

import paddle
from paddle.jit import to_static


def holey(shape, dtype='float32'):
    return np.asarray(sample(shape, dtype) * (sample(shape) > 4))


def coo(array, place=None):
    if not array.any():  # The constructor refuses to store nothing.
        return to_paddle(array, place).to_sparse_coo(array.ndim)
    where = np.array(np.nonzero(array))
    return paddle.sparse.sparse_coo_tensor(
        where, array[tuple(where)], array.shape, place=place
    )


def csr(array):
    return to_paddle(array).to_sparse_csr()


class SparseCase(BlockDiagCase):
    def assert_sparse(self, out, expected):
        """A COO tensor, in strict row-major order, that equals `expected`."""
        self.assertTrue(out.is_sparse_coo())
        self.assertEqual(list(out.shape), list(expected.shape))
        where = out.indices().numpy()
        self.assertEqual(where.dtype, 'int64')
        positions = list(map(tuple, where.T))
        self.assertEqual(positions, sorted(set(positions)))
        dense = np.zeros(expected.shape, out.values().numpy().dtype)
        dense[tuple(where)] = out.values().numpy()
        self.assert_same(dense, expected)


class TestValues(SparseCase):
    def test_stores_what_scipy_stores(self):
        a, b, c = holey((3, 4)), holey((5, 2)), holey((2, 2))
        expected = scipy.sparse.block_diag(
            [scipy.sparse.coo_matrix(a), b, scipy.sparse.csr_matrix(c)]
        )
        for place in self.places():
            blocks = [coo(a, place), to_paddle(b, place)]
            blocks.append(to_paddle(c, place).to_sparse_csr())
            out = paddle.sparse.block_diag(blocks)
            self.assert_sparse(out, expected.toarray())
            self.assert_same(out.values(), expected.data)

    def test_call_forms(self):
        arrays = [holey((2, 3)), holey((4,)), sample(())]
        blocks = [coo(arrays[0]), coo(arrays[1]), to_paddle(arrays[2])]
        for out in (
            paddle.sparse.block_diag(inputs=blocks, name='joined'),
            paddle.sparse.block_diag(iter(blocks), 'joined'),
            paddle.sparse.block_diag(*blocks),
        ):
            self.assert_sparse(out, reference(arrays))
        self.assert_sparse(paddle.sparse.block_diag(blocks[0]), arrays[0])
        self.assertIn('block_diag', paddle.sparse.__all__)

    def test_stack(self):
        array = holey((3, 2, 4))
        for stack in (to_paddle(array), coo(array), csr(array)):
            out = paddle.sparse.block_diag(stack)
            self.assert_sparse(out, reference(list(array)))

    def test_batched(self):
        for shapes in (
            [(2, 1, 2, 3), (3, 1, 2), (2, 2)],
            [(0, 2, 2), (1, 1)],
            [(2, 3, 3)],
        ):
            arrays = [holey(shape) for shape in shapes]
            blocks = [to_paddle(arrays[0]), *map(coo, arrays[1:])]
            out = paddle.sparse.block_diag(blocks, batched=True)
            self.assert_sparse(out, reference(arrays))

    def test_empty(self):
        zeros = np.zeros((2, 3), 'float32')
        for arrays in ([], [zeros[:0], zeros[:, :0]], [zeros[:0], zeros + 1]):
            out = paddle.sparse.block_diag(list(map(to_paddle, arrays)))
            self.assert_sparse(out, reference(arrays, 'float32'))
        for make in (csr, lambda array: to_paddle(array).to_sparse_coo(2)):
            out = paddle.sparse.block_diag(make(zeros), make(zeros + 1))
            self.assert_sparse(out, reference([zeros, zeros + 1]))
        out = paddle.sparse.block_diag(paddle.zeros([0, 2, 2]))
        self.assert_sparse(out, np.zeros((1, 0), 'float32'))

    def test_unsorted_and_repeated_entries(self):
        where = np.array([[1, 0, 1, 0], [0, 1, 0, 0]], 'int32')
        for dtype in ('uint8', 'int64', 'float16', 'float64'):
            values = np.array([1, 2, 3, 4], dtype)
            block = paddle.sparse.sparse_coo_tensor(where, values, [2, 2])
            expected = reference([np.array([[4, 2], [4, 0]], dtype)] * 2)
            self.assert_sparse(paddle.sparse.block_diag(block, block), expected)

    def test_values_that_are_rows(self):
        array = sample((3, 2)) * np.array([[1], [0], [1]], 'float32')
        block = to_paddle(array).to_sparse_coo(1)
        out = paddle.sparse.block_diag(block, block)
        self.assert_sparse(out, reference([array, array]))

    def test_dtypes(self):
        for dtype in DTYPES[:7] + DTYPES[8:10]:
            array = holey((3, 3), dtype)
            block = paddle.sparse.cast(coo(array.astype('f8')), None, dtype)
            out = paddle.sparse.block_diag(to_paddle(array), block)
            self.assert_same(out.to_dense(), reference([array, array]))

    def test_promotion(self):
        for pair in itertools.combinations(('uint8', 'int64', 'float16'), 2):
            a, b = (sample((2, 2), dtype) for dtype in pair)
            out = paddle.sparse.block_diag(coo(a), to_paddle(b))
            self.assertEqual(dtype_of(out), pair[1])
            self.assert_sparse(out, reference([a, b]).astype(pair[1]))

    def test_result_too_large_to_be_dense(self):
        size = 2**30 + 1
        block = paddle.sparse.sparse_coo_tensor(
            [[size - 1, size - 1], [1, 0]], [1.0, 2.0], [size, size]
        )
        out = paddle.sparse.block_diag(block, block)
        rows = [size - 1] * 2 + [2 * size - 1] * 2
        self.assertEqual(out.indices().tolist(), [rows, [0, 1, size, size + 1]])
        with self.assertRaisesRegex(ValueError, r'fewer than 2\*\*63'):
            paddle.sparse.block_diag([block] * 3)


class TestGradients(SparseCase):
    def check_dense(self, shapes, batched=False):
        arrays = list(map(sample, shapes, itertools.cycle(['f4', 'f8'])))
        blocks = [to_paddle(a, stop_gradient=False) for a in arrays]
        out = paddle.sparse.block_diag(blocks, batched=batched)
        grad = sample(out.shape, 'float64')
        out.values().backward(to_paddle(grad[tuple(out.indices().numpy())]))
        self.assert_block_gradients(blocks, grad)

    def test_dense_blocks(self):
        self.check_dense([(2, 3), (), (4,)])
        self.check_dense([(2, 1, 2), (2, 2)], batched=True)

    def test_gradients_of_empty_tensors(self):
        self.check_dense([(2, 3), (), (0, 2), (4,)])

    def test_coo_blocks(self):
        values = paddle.to_tensor([1.0, 2.0, 3.0], stop_gradient=False)
        unsorted = paddle.sparse.sparse_coo_tensor(
            [[1, 0, 1], [0, 1, 0]], values, [2, 2], stop_gradient=False
        )
        source = paddle.to_tensor([[0.0, 5.0]], stop_gradient=False)
        out = paddle.sparse.block_diag(
            unsorted, csr(sample((1, 1))), source.to_sparse_coo(2)
        )
        weights = paddle.arange(20, dtype='float32').reshape([4, 5])
        (out.to_dense() * weights).sum().backward()
        self.assertEqual(values.grad.tolist(), [5, 1, 5])
        self.assertEqual(source.grad.tolist(), [[0, 19]])


class TestErrors(SparseCase):
    def test_bad_blocks(self):
        block = coo(sample((2, 2, 2)))
        with self.assertRaisesRegex(TypeError, r'inputs\[1\].*ndarray'):
            paddle.sparse.block_diag(block, np.eye(2))
        with self.assertRaisesRegex(ValueError, r'inputs\[0\].*batched=True'):
            paddle.sparse.block_diag([block])
        with self.assertRaisesRegex(TypeError, 'bfloat16'):
            array = sample((2,), 'bfloat16')
            paddle.sparse.block_diag(to_paddle(array, paddle.CPUPlace()))

    def test_dense_block_diag_points_here(self):
        with self.assertRaisesRegex(TypeError, 'paddle.sparse.block_diag'):
            paddle.block_diag(coo(sample((2, 2))))

    def test_graph(self):
        with self.assertRaisesRegex(NotImplementedError, 'dynamic mode only'):
            self.run_static(paddle.sparse.block_diag, [sample((2, 2))])

    def test_to_static(self):
        def twice(x):
            return paddle.sparse.block_diag(x, x)

        with self.assertRaisesRegex(NotImplementedError, 'dynamic mode only'):
            to_static(twice, full_graph=True)(paddle.ones([1]))
        # SOT either passes that error on, or falls back to dynamic mode.
        static = to_static(twice, full_graph=False)
        try:
            out = static(paddle.ones([1]))
        except Exception as error:
            self.assertIn('dynamic mode only', str(error))
        else:
            self.assert_sparse(out, np.eye(2, dtype='float32'))


if __name__ == '__main__':
    unittest.main()
