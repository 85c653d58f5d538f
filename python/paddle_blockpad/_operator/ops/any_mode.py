"""Moves of data for eager mode and graphs alike, with higher derivatives.

stack and flatten have none, so these use concat, split and reshape. Those crash
or raise on empty tensors (2.6 and 3.0), so none is given to them.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import paddle

from ..._paddle import eager, graph
from ..._paddle.private import C_ops
from ..._paddle.releases import release
from ..._paddle.sizes import sizes_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from ..._paddle.types import Map, Shape


def full(like: Tensor, shape: Shape) -> Tensor:
    """Zeros with the dtype of `like`, and on its device."""
    if paddle.in_dynamic_mode():
        return eager.full(like, shape)
    return paddle.zeros(list(shape), like.dtype)


def own_copy(x: Tensor) -> Tensor:
    """A user's tensor in new memory, for an op with Paddle's own backward.

    paddle.grad crashes if no_grad_vars names the input of split or scale, but
    not that of concat (2.6 to 3.3). A graph needs no such copy.
    """
    if not paddle.in_dynamic_mode() or x.is_dist() or 0 in x.shape:
        return x
    return eager.concat_tracked([x])


def reshape(x: Tensor, shape: Shape) -> Tensor:
    """An empty x gives zeros of any shape."""
    if 0 in x.shape:
        return full(x, shape)
    if paddle.in_dynamic_mode():
        return release.reshape(x, list(shape))
    return paddle.reshape(graph.unfused(x), list(shape))


def _trainable(x: Tensor) -> Tensor:
    """The second derivative of concat fails on a constant (2.6 to 3.3)."""
    if x.stop_gradient:
        x = reshape(x, [0] * x.ndim)  # Another tensor of the same shape.
        x.stop_gradient = False
    return x


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    """The caller leaves empty parts out, since concat may crash on those."""
    if len(parts) == 1:
        return parts[0]
    if len({part.stop_gradient for part in parts}) > 1:
        parts = list(map(_trainable, parts))
    if paddle.in_dynamic_mode():
        return C_ops.concat(parts, axis)
    return release.concat(parts, axis % parts[0].ndim)


def split(x: Tensor, sections: list[int], axis: int) -> list[Any]:
    """A part for each section, and None for one of length 0."""
    if 0 in sections:
        filled = list(filter(None, sections))
        parts = iter(split(x, filled, axis) if filled else ())
        return [next(parts) if length else None for length in sections]
    if len(sections) == 1 and x.shape[axis] != -1:
        return [x]
    if paddle.in_dynamic_mode():
        return C_ops.split(x, sections, axis % x.ndim)
    return release.split(x, sections, axis % x.ndim)


@functools.cache
def swapped_axes(rank: int, axis: int) -> list[int]:
    order = list(range(rank))
    order[axis], order[axis - 1] = order[axis - 1], order[axis]
    return order


def swap(x: Tensor, axis: int = -1) -> Tensor:
    """x with this axis and the one before it exchanged."""
    order = swapped_axes(x.ndim, axis)
    if 0 in x.shape:
        return full(x, [sizes_of(x)[i] for i in order])
    out = x.transpose(order)
    return out if paddle.in_dynamic_mode() else release.after_transpose(out)


def by_rows(apply: Map, x: Tensor, rows: bool) -> Tensor:
    """`apply` on one matrix, whose rows are all columns of x, or its `rows`.

    Broadcasting would repeat a block along the leading axes of x.
    """
    x = x if rows else swap(x)
    *lead, width = sizes_of(x)
    out = apply(reshape(x, [graph.product(*lead), width]))
    out = reshape(out, [*lead, out.shape[-1]])
    return out if rows else swap(out)
