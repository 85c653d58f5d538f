"""The SciPy reference and the assertions for the block_diag test suites.

This module also re-exports the shared helpers, so that a suite needs only one
import.
"""

import numpy as np
import scipy.linalg
from tensor_test_utils import (  # noqa: F401
    DTYPES,
    FLOATING,
    TensorCase,
    dtype_of,
    predict,
    sample,
    to_numpy,
    to_paddle,
)


def reference(arrays, dtype=None):
    """Return scipy.linalg.block_diag of the arrays, extended to batches.

    Any axes before the last two are broadcast against each other. `dtype` is
    used only if there are no arrays.
    """
    if not arrays:
        return np.zeros((1, 0), dtype)
    arrays = [np.atleast_2d(array) for array in arrays]
    batch = np.broadcast_shapes(*(array.shape[:-2] for array in arrays))
    arrays = [np.broadcast_to(a, batch + a.shape[-2:]) for a in arrays]
    size = tuple(sum(a.shape[axis] for a in arrays) for axis in (-2, -1))
    out = np.zeros(batch + size, np.result_type(*arrays))
    for index in np.ndindex(batch):
        out[index] = scipy.linalg.block_diag(*(a[index] for a in arrays))
    return out


class BlockDiagCase(TensorCase):
    def assert_block_gradients(self, blocks, grad):
        """Assert that each block's gradient is its own region of `grad`.

        The region is summed over the axes along which the block was broadcast.
        """
        grad, top, left = to_numpy(grad), 0, 0
        for block in blocks:
            shape = [1] * (grad.ndim - block.ndim) + list(block.shape)
            window = grad[..., top : top + shape[-2], left : left + shape[-1]]
            top, left = top + shape[-2], left + shape[-1]
            axes = tuple(i for i, size in enumerate(shape) if size == 1)
            expected = window.sum(axes).reshape(list(block.shape))
            if not dtype_of(block).startswith('complex'):
                expected = expected.real
            self.assertEqual(list(block.grad.shape), list(block.shape))
            self.assertEqual(dtype_of(block.grad), dtype_of(block))
            np.testing.assert_array_equal(to_numpy(block.grad), expected)
