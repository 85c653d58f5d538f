"""Constant padding in eager mode, by a (before, after) pair for every axis."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import paddle

from .._paddle import eager, tracked
from .._paddle.autograd import linear
from .._paddle.kernels import ops_for
from .._paddle.releases import release

if TYPE_CHECKING:
    from paddle import Tensor


def _by_last_axis(amounts: list[int]) -> list[tuple[int, int, int]]:
    """(axis, before, after) for each axis that has an amount."""
    sides = zip(range(len(amounts)), amounts[::2], amounts[1::2])
    return [side for side in sides if any(side[1:])][::-1]


class _Plan:
    """How to pad a tensor of one shape. A negative amount crops."""

    def __init__(
        self, shape: tuple[int, ...], amounts: tuple[int, ...]
    ) -> None:
        sides = list(zip(shape, amounts[::2], amounts[1::2]))
        self.shape = [size + before + after for size, before, after in sides]
        self.count = math.prod(self.shape)
        self.starts = [max(-before, 0) for _, before, _ in sides]
        self.kept = [max(n + min(a, 0) + min(b, 0), 0) for n, a, b in sides]
        self.added = [max(amount, 0) for amount in amounts]
        self.fills = _by_last_axis(self.added)
        self.crops = _by_last_axis([max(-amount, 0) for amount in amounts])

    def move(self, x: Tensor, value: float) -> Tensor:
        """By the fastest ops, for a tensor that needs no gradient."""
        if 0 in self.kept:
            return eager.full(x, self.shape, value)
        ops = ops_for(x)
        if self.crops:
            x = eager.window(x, self.starts, self.kept, ops)
            if not self.fills:
                return x
        return eager.add_fills(x, self.added, ops, value)

    def track(self, x: Tensor, value: float) -> Tensor:
        """By ops whose backward is Paddle's own, to any order."""
        out = wide = tracked.operand(x)
        if not self.fills:
            out = tracked.copy(out)
        for fill in self.fills:
            out = tracked.between_fills(out, *fill, value)
        for crop in self.crops:
            out = tracked.without_ends(out, *crop)
        if self.crops:
            out = tracked.copy(out)
        return out if wide is x else out.astype(x.dtype)


# Planning costs more than padding a small tensor.
_plan = functools.lru_cache(maxsize=1024)(_Plan)


def pad(x: Tensor, amounts: list[int], fill: float) -> Tensor:
    shape = tuple(x.shape)
    plan = _plan(shape, tuple(amounts))
    eager.reserve(plan.count, x)
    # A distributed tensor gets the gradients of the plain ops.
    if x.stop_gradient or x.is_dist() or not paddle.is_grad_enabled():
        return plan.move(x, fill)
    if release.trains_empty_tensors or (plan.count and 0 not in shape):
        return plan.track(x, fill)
    return linear(
        x,
        lambda y: eager.full(y, plan.shape),
        lambda grad: eager.full(grad, shape),
        lambda y: eager.full(y, plan.shape, fill),
    )
