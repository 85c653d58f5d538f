"""Padding and cropping in eager mode, with their autograd."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle import _C_ops

from .linear import _apply_linear
from .pad_args import _cropped_size
from .primitives import (
    _concat_zeros,
    _has_crop_kernel,
    _has_pad_kernel,
    _zeros_beside,
)

if TYPE_CHECKING:
    from paddle import Tensor


def _crop_eager(x: Tensor, shape: list[int], offsets: list[int]) -> Tensor:
    if len(shape) <= 6 and _has_crop_kernel(x):
        return _C_ops.crop(x, shape, offsets)
    for axis, (size, kept, front) in enumerate(zip(x.shape, shape, offsets)):
        if kept < size:
            sections = [n for n in (front, kept, size - front - kept) if n]
            x = _C_ops.split(x, sections, axis)[1 if front else 0]
    return x


def _pad_eager(x: Tensor, amounts: list[int]) -> Tensor:
    """Pad or crop each axis of x into a new tensor."""
    shape = x.shape
    if min(amounts) < 0 or 0 in shape:
        fronts = [-a if a < 0 else 0 for a in amounts[::2]]
        backs = [-a if a < 0 else 0 for a in amounts[1::2]]
        kept = list(map(_cropped_size, shape, range(len(shape)), fronts, backs))
        # Several kernels crash on an empty tensor (2.6 and 3.0).
        if 0 in kept:
            sides = zip(shape, amounts[::2], amounts[1::2])
            return _zeros_beside(x, [n + a + b for n, a, b in sides])
        x = _crop_eager(x, kept, fronts)
        if max(amounts) <= 0:
            return x
        amounts = [a if a > 0 else 0 for a in amounts]
    if len(amounts) <= 12 and _has_pad_kernel(x):
        return _C_ops.pad(x, amounts, 0.0)
    padded = [i // 2 for i, amount in enumerate(amounts) if amount]
    for axis in sorted(set(padded) or {0}, reverse=True):
        x = _concat_zeros(x, x.shape, axis, *amounts[2 * axis : 2 * axis + 2])
    return x


def _pad_tracked(x: Tensor, amounts: list[int]) -> Tensor:
    if x.stop_gradient:
        return _pad_eager(x, amounts)
    shape = x.shape

    def adjoint(grad: Tensor) -> Tensor:
        if min(amounts) >= 0 < max(amounts) and 0 not in shape:
            return _crop_eager(grad, shape, amounts[::2])
        return _pad_eager(grad, [-a for a in amounts])

    # The pad op's own derivatives stop at the second order.
    return _apply_linear(x, lambda y: _pad_eager(y, amounts), adjoint)
