"""Constant padding in eager mode, without the C++ extension."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import paddle

from .._paddle import eager, private, tracked
from .._paddle.autograd import linear
from .._paddle.kernels import ops_for
from .._paddle.releases import release
from .._paddle.tensors import is_on_cpu
from . import by_stock
from .amounts import padded_axes, shrinking_axes_first

if TYPE_CHECKING:
    from paddle import Tensor


class _Plan:
    """The sizes and steps for padding a tensor of one shape by `amounts`.

    A negative amount removes elements instead of adding them.
    """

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
        self.steps = [
            (axis, *_within_axis(*sides[axis]))
            for axis in shrinking_axes_first(list(amounts))
        ]

    def move(self, x: Tensor, value: float) -> Tensor:
        """Pad a tensor that needs no gradient, with the fastest ops."""
        if 0 in self.kept:
            return eager.full(x, self.shape, value)
        ops = ops_for(x)
        if self.crops:
            x = eager.window(x, self.starts, self.kept, ops)
            if not any(self.added):
                return x
        return eager.add_fills(x, self.added, ops, value)

    def track(self, x: Tensor, value: float) -> Tensor:
        """Pad with ops that Paddle can differentiate to any order."""
        out = wide = tracked.concat_input(x)
        # `is_new` says whether `out` has memory of its own. After the loop,
        # `out` must be copied if it is still the input or a view.
        is_new = False
        for axis, before, after in self.steps:
            if max(before, after) > 0:
                added = max(before, 0), max(after, 0)
                out = eager.between_fills(out, axis, *added, value)
            elif out is wide:
                # Crop a copy, and not the user's own tensor. The crop below is
                # a split op, and paddle.grad(..., no_grad_vars=[x]) fails if x
                # is a direct input of a split.
                out = tracked.copy(out)
            is_new = min(before, after) >= 0
            if not is_new:
                cropped = max(-before, 0), max(-after, 0)
                out = tracked.without_ends(out, axis, *cropped)
        out = out if is_new else tracked.copy(out)
        return out if wide is x else out.astype(x.dtype)


def _within_axis(size: int, before: int, after: int) -> tuple[int, int]:
    """Return an equivalent (before, after) that removes at most `size` items.

    In F.pad, a negative amount may remove the whole axis and then part of the
    padding on the other side. For example, (-5, 4) on 3 elements leaves 2
    padding values. The equivalent pair (-3, 2) leaves the same 2 values, and
    spends no memory on padding that would be removed again.
    """
    excess = max(-size - min(before, after), 0)
    sign = 1 if before < after else -1
    return before + sign * excess, after - sign * excess


# Cache the plans, because planning takes longer than padding a small tensor.
_plan = functools.lru_cache(maxsize=1024)(_Plan)


def pad_eagerly(
    x: Tensor, amounts: list[int], fill: float, pad3d_format: str | None
) -> Tensor:
    """Return x padded by a (before, after) pair for each axis."""
    shape = tuple(x.shape)
    plan = _plan(shape, tuple(amounts))
    eager.check_fits_in_memory(plan.count, x)
    if distributed := x.is_dist():
        x = _unsharded_along(x, padded_axes(amounts))
    # Try Paddle's own pad or pad3d op if x is distributed or not on the CPU,
    # because our way of padding has been measured only on ordinary CPU tensors.
    #
    # Exception: a GPU user may ask for higher derivatives, by calling
    # set_prim_eager_enabled(True). pad3d lacks higher derivatives even with
    # that setting, so such a call goes on to `plan.track`.
    if distributed or not (is_on_cpu(x) or private.eager_prim_is_on()):
        out = by_stock.pad_if_right(x, amounts, fill, pad3d_format)
        if out is not None:
            return out
    if x.stop_gradient or not paddle.is_grad_enabled():
        return plan.move(x, fill)
    if distributed and x.ndim == 1:
        # The backward of a 1-D distributed concat fails (Paddle 3.0 to 3.3;
        # distributed-concat.md), so pad a matrix of one row.
        row = pad_eagerly(x.unsqueeze(0), [0, 0, *amounts], fill, None)
        return row.squeeze(0)
    if release.trains_empty_tensors or (plan.count and 0 not in shape):
        return plan.track(x, fill)
    # The input or the result is empty, and Paddle 2.6 and 3.0 lose the gradient
    # of an empty tensor. So supply the backward function ourselves. No element
    # of x reaches the result, so the gradient is all zeros.
    return linear(
        x,
        # The linear part of the pad, which is used only for higher derivatives.
        lambda y: eager.full(y, plan.shape),
        lambda grad: eager.full(grad, shape),  # The backward.
        lambda y: eager.full(y, plan.shape, fill),  # The padded tensor.
    )


def _unsharded_along(x: Tensor, axes: list[int]) -> Tensor:
    """Return the distributed tensor x, resharded so that `axes` are not split.

    This is needed before padding those axes, because the gradient of the pad op
    corrupts the heap if a padded axis is split across processes (Paddle 3.0 to
    3.3; pad-sharded-gradient.md).
    """
    placements = [
        paddle.distributed.Replicate() if any(map(p.is_shard, axes)) else p
        for p in x.placements
    ]
    if placements == x.placements:
        return x
    return paddle.distributed.reshard(x, x.process_mesh, placements)
