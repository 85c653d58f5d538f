"""Constant padding. `amounts` has a (before, after) pair for every axis.

A negative amount crops, so padding by -amounts is the adjoint.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from ..compat import eager, graph, serving
from ..compat.kernels import ops_for
from .autograd import linear

if TYPE_CHECKING:
    from paddle import Tensor


def _move(x: Tensor, amounts: list[int], value: float = 0.0) -> Tensor:
    shape, befores, afters = x.shape, amounts[::2], amounts[1::2]
    goal = [sum(sizes) for sizes in zip(shape, befores, afters)]
    eager.reserve(goal, x)
    ops = ops_for(x)
    if min(amounts) < 0 or 0 in shape:
        starts = [-a if a < 0 else 0 for a in befores]
        kept = [n - s + min(a, 0) for n, s, a in zip(shape, starts, afters)]
        if 0 in kept:
            return eager.full(x, goal, value)
        x = eager.crop(x, starts, kept, ops)
        if max(amounts) <= 0:
            return x
        amounts = [max(amount, 0) for amount in amounts]
    return eager.extend(x, amounts, ops, value)


def pad(x: Tensor, amounts: list[int], value: float | None) -> Tensor:
    """In eager mode. A value of None is zero."""
    fill = 0.0 if value is None else value
    if x.stop_gradient or x.is_dist():  # Paddle's own autograd.
        return _move(x, amounts, fill)
    shape = x.shape

    def adjoint(grad: Tensor) -> Tensor:
        if min(amounts) >= 0 and 0 not in shape:
            return eager.crop(grad, amounts[::2], shape, ops_for(grad))
        return _move(grad, [-amount for amount in amounts])

    return linear(
        x,
        lambda y: _move(y, amounts),
        adjoint,
        lambda y: _move(y, amounts, fill),
    )


def _positive_part(amount: Any) -> Any:
    if isinstance(amount, int):
        return max(amount, 0)
    return paddle.maximum(amount, paddle.zeros_like(amount))


def pad_in_graph(
    x: Tensor,
    amounts: list[Any],
    value: float | None,
    channels_last: bool,
    strict: bool,
) -> Tensor:
    """Any size or amount may be a tensor. If `strict`, crops must fit in x."""
    added = list(map(_positive_part, amounts))
    cropped = {
        i // 2
        for i, amount in enumerate(amounts)
        if not isinstance(amount, int) or amount < 0
    }

    def move(x: Tensor) -> Tensor:
        # Crop last: slice has no gradient if it keeps nothing (2.6).
        out = x
        if not cropped or not all(map(graph.is_zero, added)):
            fill = 0.0 if value is None else value
            out = serving.extend(x, added, fill, channels_last)
        sizes = graph.sizes(x) if cropped else []
        for axis in sorted(cropped):
            pair = slice(2 * axis, 2 * axis + 2)
            front, back = (_positive_part(0 - a) for a in amounts[pair])
            kept = sizes[axis] - front - back
            if strict:
                kept = graph.not_negative(kept)
            out = graph.crop(out, axis, front, kept + sum(added[pair]))
        return out

    return serving.shielded(move, x, channels_last)
