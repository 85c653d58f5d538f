"""Constant padding. `amounts` has a (before, after) pair for every axis.

A negative amount crops, so padding by -amounts is the adjoint.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import paddle

from ..compat import eager, graph, serving
from ..compat.kernels import ops_for
from .autograd import linear

if TYPE_CHECKING:
    from paddle import Tensor


class _Plan:
    """How to pad a tensor of one shape: crop it, and then extend it."""

    def __init__(
        self, shape: tuple[int, ...], amounts: tuple[int, ...]
    ) -> None:
        sides = list(zip(shape, amounts[::2], amounts[1::2]))
        self.shape = [size + before + after for size, before, after in sides]
        self.count = math.prod(self.shape)
        self.starts = [max(-before, 0) for _, before, _ in sides]
        self.kept = [size + min(a, 0) + min(b, 0) for size, a, b in sides]
        self.added = [max(amount, 0) for amount in amounts]
        self.crops = min(amounts) < 0
        self.extends = max(amounts) > 0 or not self.crops
        self.opposite = tuple(self.shape), tuple(-amount for amount in amounts)

    def move(self, x: Tensor, value: float = 0.0) -> Tensor:
        eager.reserve(self.count, x)
        if 0 in self.kept:
            return eager.full(x, self.shape, value)
        ops = ops_for(x)
        if self.crops:
            x = eager.crop(x, self.starts, self.kept, ops)
        return eager.extend(x, self.added, ops, value) if self.extends else x

    def adjoint(self, grad: Tensor) -> Tensor:
        return _plan(*self.opposite).move(grad)


# Planning costs more than padding a small tensor.
_plan = functools.lru_cache(maxsize=1024)(_Plan)


def pad(x: Tensor, amounts: list[int], value: float | None) -> Tensor:
    """In eager mode. A value of None is zero."""
    plan = _plan(tuple(x.shape), tuple(amounts))
    fill = 0.0 if value is None else value
    if x.stop_gradient or x.is_dist():  # Paddle's own autograd.
        return plan.move(x, fill)
    return linear(x, plan.move, plan.adjoint, lambda y: plan.move(y, fill))


def _positive_part(amount: Any) -> Any:
    if isinstance(amount, int):
        return max(amount, 0)
    return paddle.maximum(amount, paddle.zeros([], amount.dtype))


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
