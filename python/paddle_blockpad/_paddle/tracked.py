"""Eager moves of a trainable tensor, with Paddle's own backward to any order.

No Python runs in that backward, where Paddle would turn a Ctrl-C into an
OSError. The derivatives of pad and pad3d stop at the second, and those of crop
and scatter at the first, so these functions use concat and split.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .eager import MAX_RANK
from .kernels import ops_for
from .private import C_ops
from .releases import release

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


def operand(x: Tensor) -> Tensor:
    """x for the functions below: trainable, and in a dtype that they take."""
    if x.stop_gradient:
        # The second derivative of concat fails on a constant (2.6 to 3.3;
        # concat-second-derivative.md).
        x = x.detach()
        x.stop_gradient = False
    return x if 'concat_grad' in ops_for(x) else release.cast(x, 'float32')


def copy(x: Tensor) -> Tensor:
    """A new, contiguous tensor.

    paddle.grad fails or crashes if no_grad_vars names the input of any other op
    here (2.6 to 3.3), so a user's tensor goes to concat first.
    """
    return C_ops.concat([x], 0)


def between_fills(
    x: Tensor, axis: int, before: int, after: int, value: float = 0.0
) -> Tensor:
    """A new tensor: x between two fills on one axis."""
    shape, dtype, place = list(x.shape), x.dtype, x.place
    parts = [x]
    for index, shape[axis] in (0, before), (2, after):
        if shape[axis]:
            fill = C_ops.full(shape, value, dtype, place)
            fill.stop_gradient = False  # See `operand` for why.
            parts.insert(index, fill)
    return C_ops.concat(parts, axis)


def without_ends(x: Tensor, axis: int, front: int, back: int) -> Tensor:
    """A view of x that lacks so many elements at the ends of one axis."""
    sections = [front] * (front > 0) + [x.shape[axis] - front - back]
    parts = C_ops.split(x, sections + [back] * (back > 0), axis)
    return parts[len(sections) - 1]


def _repeated(x: Tensor, axis: int, count: int) -> Tensor:
    if count < 2:
        return x if count else without_ends(x, axis, 0, 1)
    half = _repeated(x, axis, count // 2)
    return C_ops.concat([half, half, *[x] * (count % 2)], axis)


def expand(x: Tensor, shape: Sequence[int]) -> Tensor:
    """x broadcast to this shape. Paddle's expand lacks dtypes and ranks."""
    if list(x.shape) == list(shape):
        return x
    x, new = copy(x) if x.ndim else x, len(shape) - x.ndim
    if new and len(shape) > MAX_RANK:
        x = release.reshape(x, [*[1] * new, *x.shape])
    elif new:  # Unlike reshape, this has a third derivative on 2.6.
        x = C_ops.unsqueeze(x, list(range(new)))
    for axis, (size, goal) in enumerate(zip(x.shape, shape)):
        if size != goal:
            x = _repeated(x, axis, goal)
    return x
