"""Turn a NumPy array into a tensor, in eager mode or in a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from . import eager
from .releases import release

if TYPE_CHECKING:
    from paddle import Tensor


def constant(array: Any, like: Tensor) -> Tensor:
    """Return the array as a tensor.

    In eager mode, the tensor is created on the same device as `like`.
    """
    array = np.asarray(array)
    if paddle.in_dynamic_mode():
        return eager.from_numpy(array.copy(), like.place)
    if array.dtype.kind == 'c':
        parts = array.real, array.imag
        return paddle.complex(*(constant(part, like) for part in parts))
    if array.dtype == 'int64' and (abs(array.astype(float)) >= 2**53).any():
        # A graph rounds integer constants to float64 (Paddle 3.0 to 3.3). So
        # store the high and low 32 bits separately, and combine them at run
        # time.
        high, low, base = (
            constant(n, like) for n in (*divmod(array, 2**32), 2**32)
        )
        return high * base + low
    return release.constant(array)
