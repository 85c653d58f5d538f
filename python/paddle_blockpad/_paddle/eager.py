"""Eager moves of data that take every dtype and rank, on any device.

`ops` is what kernels.ops_for gives for the tensor.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from . import private
from .kernels import ops_for
from .private import C_ops

if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from paddle import Tensor

    from .types import Array


MAX_RANK = 6  # Of pad, crop and slice.
FEWEST_TO_RESERVE = 2**18


@functools.cache
def _let_malloc_reuse_blocks() -> None:
    # Paddle asks for page alignment, which keeps glibc from reusing the largest
    # block yet freed: it is faulted in anew on each call. Free a larger one.
    np.empty(31 << 20, 'uint8')  # From 32 MB on, glibc would not remember it.


def reserve(count: int, like: Tensor, item: int | None = None) -> None:
    """Fail now if so many elements, of `item` bytes or like's, cannot be had.

    Paddle's sizes wrap around, and an output made in parts would fill the
    memory first.
    """
    if count < FEWEST_TO_RESERVE:
        return
    size = count * (item or like.element_size())
    if size >= 2**63:
        raise ValueError('The output would take more than 2**63 bytes.')
    if like.place.is_cpu_place():
        _let_malloc_reuse_blocks()
        if size >= 2**28:
            np.empty(size, 'uint8')  # Untouched, so it costs nothing.


def full(like: Tensor, shape: Sequence[int], value: float = 0.0) -> Tensor:
    if 0 in shape:
        # With no storage behind it, a tensor cannot be shared (2.6 to 3.3), and
        # autograd drops it as a gradient (2.6).
        out = C_ops.full([1], 0, like.dtype, like.place)
        private.set_dims(private.storage(out), list(shape))
        return out
    return C_ops.full(shape, value, like.dtype, like.place)


def copy_to(array: Array, place: Any) -> Tensor:
    out = paddle.to_tensor(array, place=place)
    # to_tensor ignores the place for an array of one element (3.1 to 3.3).
    if array.size == 1 and not private.same_place(out.place, place):
        return private.copy_to(out, place, True)
    return out


def from_numpy(array: Array, place: Any) -> Tensor:
    """On the CPU, the tensor takes over the array's memory."""
    if not place.is_cpu_place():
        return copy_to(array, place)
    # to_tensor leaks some 110 bytes a call (2.6 to 3.3), and
    # Tensor(array, zero_copy=True) takes three times as long.
    out = C_ops.full([1], 0, paddle.bool, place)
    private.storage(out).set(array, paddle.CPUPlace(), True)
    return out


def concat_tracked(parts: Sequence[Tensor]) -> Tensor:
    """Concatenate along the first axis, with a backward that works."""
    first = parts[0]
    if first.stop_gradient or 'concat_grad' in ops_for(first):
        return C_ops.concat(list(parts), 0)
    wide = [part.astype('float32') for part in parts]
    return C_ops.concat(wide, 0).astype(first.dtype)


def add_fills(
    x: Tensor, amounts: list[int], ops: Collection[str], value: float = 0.0
) -> Tensor:
    """A new tensor: x, which is not empty, between fills on each axis."""
    if 'pad' in ops and len(amounts) <= 2 * MAX_RANK:
        return C_ops.pad(x, amounts, value)
    padded = {i // 2 for i, amount in enumerate(amounts) if amount}
    for axis in sorted(padded or {0}, reverse=True):
        shape = list(x.shape)
        before, after = (
            [full(x, [*shape[:axis], n, *shape[axis + 1 :]], value)] * (n > 0)
            for n in amounts[2 * axis : 2 * axis + 2]
        )
        x = C_ops.concat([*before, x, *after], axis)
    return x


def window(
    x: Tensor, starts: list[int], shape: list[int], ops: Collection[str]
) -> Tensor:
    """A new tensor: the part of x from `starts` on, which is not empty."""
    if 'crop_tensor' in ops and len(shape) <= MAX_RANK:
        return C_ops.crop(x, shape, starts)
    cut = [i for i, size in enumerate(x.shape) if shape[i] < size]
    if cut and len(shape) <= MAX_RANK:
        ends = [starts[i] + shape[i] for i in cut]
        x, cut = paddle.slice(x, cut, [starts[i] for i in cut], ends), []
    for axis in cut:
        rest = x.shape[axis] - starts[axis] - shape[axis]
        sections = [n for n in (starts[axis], shape[axis], rest) if n]
        x = C_ops.split(x, sections, axis)[1 if starts[axis] else 0]
    return C_ops.concat([x], 0)  # A copy: slice and split give views.


def expand(x: Tensor, shape: list[int]) -> Tensor:
    lifted = [1] * (len(shape) - len(x.shape)) + list(x.shape)
    for axis, (size, goal) in enumerate(zip(lifted, shape)):
        if size != goal:
            # Three axes at a time, since expand has a highest rank too.
            x = C_ops.reshape(x, [math.prod(shape[:axis]), 1, -1])
            x = C_ops.expand(x, [-1, goal, -1])
    return C_ops.reshape(x, shape)


def sum_to(x: Tensor, shape: Sequence[int]) -> Tensor:
    """The adjoint of `expand`."""
    lifted = [1] * (len(x.shape) - len(shape)) + list(shape)
    if axes := [i for i, size in enumerate(x.shape) if size != lifted[i]]:
        x = C_ops.sum(x, axes, x.dtype, True)
    return C_ops.reshape(x, list(shape))
