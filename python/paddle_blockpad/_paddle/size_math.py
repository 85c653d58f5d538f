"""Arithmetic and run-time checks on sizes, which may be tensors in a graph."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING

import paddle

from .releases import release

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .types import Shape, Size


def _combine(
    how: Callable[[Size, Size], Size], neutral: int, sizes: Shape
) -> Size:
    """Add or multiply sizes, which may be ints or tensors."""
    known, terms = neutral, []
    for size in sizes:
        if isinstance(size, int):
            known = how(known, size)
        else:
            terms.append(size)
    if not terms:
        return known
    if known != neutral:
        # Turn the int `known` into a tensor (except on Paddle 2.6). Otherwise
        # Paddle would compute `tensor + int` or `tensor * int` with `scale`,
        # an op that has two faults:
        # - paddle2onnx exports it in float32, which rounds ints above 2**24.
        # - Paddle's predictor may drop it (Paddle 3.0 to 3.3;
        #   onednn-lost-scale.md).
        terms.append(release.size_constant(known))
    return functools.reduce(how, terms)


def add_sizes(*sizes: Size) -> Size:
    """Return the sum of ints and 0-D int64 tensors."""
    return _combine(operator.add, 0, sizes)


def multiply_sizes(*sizes: Size) -> Size:
    return _combine(operator.mul, 1, sizes)


def positive_part(n: Size) -> Size:
    """Return max(n, 0).

    This avoids paddle.maximum, because ONNX's Max only takes integers from
    opset 12 on.
    """
    if isinstance(n, int):
        return max(n, 0)
    return n * (n > paddle.zeros([], n.dtype)).astype(n.dtype)


def not_negative(size: Size) -> Size:
    """Return `size`, and raise at run time if it is a negative tensor.

    For example, cropping 5 elements from an axis of 3 gives the size -2. The
    slice op would silently clamp that size instead of raising.
    """
    if isinstance(size, int):
        return size
    # All tensors below are 1-D, because Paddle Lite has no 0-D constants.
    size = size.reshape([1])
    fault = (size < paddle.zeros([1], size.dtype)).astype('int32')
    # Paddle has no assert op that can be exported to ONNX, so use a reshape
    # that fails. `size` has one element. If it is negative, the reshape asks
    # for two elements, which is an error in every inference engine.
    #
    # The gather keeps ONNX Runtime from optimising the reshape away.
    return paddle.gather(size.reshape(fault + 1), fault)[0]


def zero_or_error(faults: Tensor) -> Tensor:
    """Return a 0-D zero, and raise at run time if any of `faults` is true.

    `faults` is a bool vector with one element for each condition to check.

    The caller must add the returned zero to a size that the graph uses.
    Otherwise Paddle removes the check as dead code.
    """
    # Count each fault as -1, so that any fault makes the sum negative and
    # `not_negative` raises. Negate before summing, because the predictor drops
    # the negation of an integer sum (Paddle 3.0 to 3.3; onednn-lost-scale.md).
    negated = 0 - faults.astype('int64')
    # Add the elements one by one instead of calling sum(), because Paddle 3.3
    # cannot build a sum op in the older graph format (that of .pdmodel files).
    return not_negative(
        add_sizes(*(negated[i] for i in range(negated.shape[0])))
    )
