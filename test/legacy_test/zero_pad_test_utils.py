"""The NumPy references and the cases for the ZeroPad test suites.

This module also re-exports the shared helpers, so that a suite needs only one
import.
"""

import numpy as np
from tensor_test_utils import (  # noqa: F401
    DTYPES,
    FLOATING,
    TensorCase,
    predict,
    sample,
    to_paddle,
)

import paddle

FORMATS = ('NCL', 'NLC', 'NCHW', 'NHWC', 'NCDHW', 'NDHWC')

# Each case is (input shape, padding, data_format).
CASES = [
    ((2, 3, 4), [1, 2], 'NCL'),
    ((2, 3, 4), [0, 0], 'NCL'),
    ((2, 3, 4), [], 'NCL'),
    ((5, 3), [1, 2], 'NLC'),
    ((4,), [-1, 2], 'NCL'),
    ((2, 3, 4, 5), [-1, -2, 0, -1], 'NCHW'),
    ((2, 3, 4, 5), [2, -1, -1, 1], 'nhwc'),
    ((2, 3, 4, 3, 2), [1, 2, 3, 0, -1, 1], 'NDHWC'),
    ((2, 3), [-1, -2], 'NCL'),
    ((2, 3), [-3, 2], 'NCL'),
    ((0, 2, 3), [1, 1], 'NCL'),
    ((1, 2, 0, 3), [1, -1, 1, 1], 'NCHW'),
    ((2, 1, 2, 1, 2, 3, 2, 3), [1, -1, 0, 1, -1, 2], 'NCDHW'),
]


def zero_pad(padding, data_format='NCL'):
    """Return the ZeroPad1D, 2D or 3D layer that matches this data format."""
    layer = getattr(paddle.nn, f'ZeroPad{len(data_format) - 2}D')
    return layer(padding, data_format)


def reference(array, padding, data_format='NCL'):
    """Return what a ZeroPad layer should give, computed with numpy.pad.

    numpy.pad rejects negative amounts, so those are applied by slicing first.
    """
    pairs = list(zip(padding[::2], padding[1::2]))
    if data_format.upper().endswith('C'):
        pairs.insert(0, (0, 0))
    pairs = (pairs + [(0, 0)] * (array.ndim - len(pairs)))[::-1]
    window = tuple(
        slice(max(-before, 0), size + min(after, 0))
        for (before, after), size in zip(pairs, array.shape)
    )
    return np.pad(array[window], np.maximum(pairs, 0))


def reference_gradient(shape, grad, padding, data_format='NCL'):
    """Return the gradient of a pad's input, given the gradient of its output.

    Number the input's elements 1, 2, 3, ... and pad that array. Each element of
    the result then says which input element it came from, or is 0 for padding.
    """
    size = int(np.prod(shape))
    source = reference(np.arange(size).reshape(shape) + 1, padding, data_format)
    out = np.zeros(size + 1, grad.dtype)
    out[source] = grad
    return out[1:].reshape(shape)
