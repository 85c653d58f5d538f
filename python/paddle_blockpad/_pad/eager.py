"""Constant padding in eager mode, by a (before, after) pair for every axis.

A negative amount crops, so padding by the opposite amounts is the adjoint.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

from .._paddle import eager
from .._paddle.autograd import linear
from .._paddle.kernels import ops_for

if TYPE_CHECKING:
    from paddle import Tensor


class _Plan:
    """How to pad a tensor of one shape: crop it, and then add the fills."""

    def __init__(
        self, shape: tuple[int, ...], amounts: tuple[int, ...]
    ) -> None:
        sides = list(zip(shape, amounts[::2], amounts[1::2]))
        self.shape = [size + before + after for size, before, after in sides]
        self.count = math.prod(self.shape)
        self.starts = [max(-before, 0) for _, before, _ in sides]
        self.kept = [max(n + min(a, 0) + min(b, 0), 0) for n, a, b in sides]
        self.added = [max(amount, 0) for amount in amounts]
        self.crops = min(amounts) < 0
        self.fills = max(amounts) > 0 or not self.crops
        self.opposite = tuple(self.shape), tuple(-amount for amount in amounts)

    def move(self, x: Tensor, value: float = 0.0) -> Tensor:
        eager.reserve(self.count, x)
        if 0 in self.kept:
            return eager.full(x, self.shape, value)
        ops = ops_for(x)
        if self.crops:
            x = eager.window(x, self.starts, self.kept, ops)
        return eager.add_fills(x, self.added, ops, value) if self.fills else x

    def adjoint(self, grad: Tensor) -> Tensor:
        return _plan(*self.opposite).move(grad)


# Planning costs more than padding a small tensor.
_plan = functools.lru_cache(maxsize=1024)(_Plan)


def pad(x: Tensor, amounts: list[int], fill: float) -> Tensor:
    plan = _plan(tuple(x.shape), tuple(amounts))
    if x.stop_gradient or x.is_dist():  # Paddle's own autograd.
        return plan.move(x, fill)
    return linear(x, plan.move, plan.adjoint, lambda y: plan.move(y, fill))
