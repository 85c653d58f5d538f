"""Build constant tensors in a graph, and join them to another tensor."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

import paddle

from . import private
from .constants import constant
from .releases import release
from .sizes import is_zero
from .tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from paddle import Tensor

    from .types import Fill, Shape


def is_plain(value: Fill) -> bool:
    """Return whether the value can safely be stored as an op's attribute.

    Three kinds of value cannot, and must be passed to the op as an input. A
    tensor cannot be an attribute at all. A NaN attribute makes a saved model
    fail to load in PIR, the newer graph format (Paddle 3.0 to 3.3). And an
    attribute of -0.0 gets confused with 0.0 (Paddle 2.6 to 3.3).
    """
    if not isinstance(value, (int, float)) or str(value) == '-0.0':
        return False
    return not (math.isnan(value) and private.in_pir_mode())


def fits_float32(value: float) -> bool:
    """Return whether rounding to float32 leaves the number as it is."""
    with np.errstate(over='ignore'):
        return math.isnan(value) or float(np.float32(value)) == value


def _element(value: float) -> Tensor:
    """Return a tensor of shape [1] that holds exactly this number."""
    if isinstance(value, int):
        return constant(np.array([value], 'int64'), None)
    if is_plain(value):
        return release.constant(np.array([value], 'float64'))
    # The value is NaN or -0.0, which an op's attribute cannot hold. So let the
    # graph compute it: NaN is 0 * inf, and -0.0 is 0 * -1.
    factor = math.inf if math.isnan(value) else -1
    out = paddle.zeros([1], 'float32') * paddle.full([1], factor, 'float32')
    # On x86, 0 * inf gives a NaN whose sign bit is set. Clear the bit with abs,
    # to match float('nan').
    return paddle.abs(out) if math.isnan(value) else out


def full(like: Tensor, shape: Shape, value: Fill = 0.0) -> Tensor:
    """Return a tensor of `shape` with every element set to `value`.

    The result has the dtype of `like`. If `value` is a tensor, no gradient
    flows back to it.
    """
    if isinstance(value, (int, float)):
        # Pass the number as a tensor if it would not reach the op unchanged.
        # For example, Paddle may round a Python number to float32 on the way
        # (Paddle 2.6 to 3.3).
        if not (is_plain(value) and fits_float32(value)):
            value = _element(value)
    if not isinstance(value, (int, float)):
        value = as_dtype(value, dtype_name(like))
    out = release.full(shape, value, like.dtype)
    # Make `out` trainable if `like` is, because `out` may be concatenated with
    # `like` later. The second derivative of concat fails if one input has
    # stop_gradient=True (Paddle 2.6 to 3.3; concat-second-derivative.md).
    out.stop_gradient = like.stop_gradient
    return out


def fill_shapes(shape: Shape, axis: int, pair: Shape) -> list[Shape | None]:
    """Return the shapes of the padding before and after a tensor of `shape`.

    Along `axis`, pair[0] elements go before the tensor, and pair[1] after it.
    A side whose amount is the int 0 gets None instead of a shape. For example:

        fill_shapes([2, 3], axis=1, pair=(0, 4)) == [None, [2, 4]]
    """
    return [
        None if is_zero(n) else [*shape[:axis], n, *shape[axis + 1 :]]
        for n in pair
    ]


def concat_fill(
    x: Tensor,
    shape: Shape,
    axis: int,
    pair: Shape,
    may_be_empty: bool = True,
) -> Tensor:
    """Return x padded with zeros at both ends of one axis.

    `shape` is the shape of x. pair[0] elements are added before x, and pair[1]
    after it. If x is sure not to be empty, pass may_be_empty=False, which gives
    a faster graph on Paddle 2.6 and 3.0.
    """
    shapes = fill_shapes(shape, axis, pair)
    make = functools.partial(full, x)
    return release.concat_fills(x, shapes, axis, make, may_be_empty)
