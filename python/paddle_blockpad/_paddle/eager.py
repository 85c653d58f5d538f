"""Functions that move data in eager mode, for every dtype, rank and device.

Paddle's fastest ops do not support every dtype and rank. So some functions here
take a parameter `ops`. It holds the names of the ops that can run on the
tensor, and comes from kernels.ops_for. If the preferred op is not among them,
the function uses concat and split instead.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from . import private
from .private import C_ops

if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from paddle import Tensor

    from .types import Array


MAX_RANK = 6  # The ops pad, crop and slice take no more axes than this.
FEWEST_TO_CHECK = 2**18


@functools.cache
def _let_malloc_reuse_blocks() -> None:
    """Allocate and free 31 MB, so that glibc keeps large blocks for reuse.

    Without this call, every large output would get new memory from the
    operating system, and be slowed down by page faults.

    glibc's malloc reuses only blocks below a size threshold. Freeing a larger
    block raises the threshold to that block's size, up to 32 MB. So after this
    call, blocks of up to 31 MB are reused.

    A loop over ordinary Paddle tensors does not get this effect by itself.
    Freeing a tensor raises the threshold to the tensor's size, but the next
    tensor asks malloc for slightly more, to leave room for page alignment.
    """
    np.empty(31 << 20, 'uint8')


def check_fits_in_memory(
    count: int, like: Tensor, item: int | None = None
) -> None:
    """Raise at once if there is no memory for an output of `count` elements.

    Without this check, an output that is built piece by piece would use up all
    memory before it failed.

    `item` is the bytes per element, and defaults to the element size of `like`.
    """
    if count < FEWEST_TO_CHECK:
        return
    size = count * (item or like.element_size())
    if size >= 2**63:
        # Paddle's own size arithmetic would overflow.
        raise ValueError('The output would take more than 2**63 bytes.')
    if like.place.is_cpu_place():
        _let_malloc_reuse_blocks()
        if size >= 2**28:
            # This raises MemoryError if the size is too large. Otherwise it
            # costs almost nothing, because the memory is never written.
            np.empty(size, 'uint8')


def full(like: Tensor, shape: Sequence[int], value: float = 0.0) -> Tensor:
    """Return a tensor full of `value`, with the dtype and device of `like`."""
    if 0 in shape:
        # Make an empty tensor that owns memory: allocate one element, and then
        # overwrite the shape. An ordinary empty tensor owns no memory, so:
        # - It cannot share its data with another tensor (Paddle 2.6 to 3.3).
        # - Autograd drops it if it is a gradient (Paddle 2.6).
        out = C_ops.full([1], 0, like.dtype, like.place)
        private.set_dims(private.storage(out), list(shape))
        return out
    return C_ops.full(shape, value, like.dtype, like.place)


def copy_to(array: Array, place: Any) -> Tensor:
    """Return a copy of the array as a tensor on the device `place`."""
    out = paddle.to_tensor(array, place=place)
    # Move the tensor if it is on the wrong device, because to_tensor ignores
    # `place` for an array of one element (Paddle 3.1 to 3.3).
    if array.size == 1 and not private.same_place(out.place, place):
        return private.copy_to(out, place, True)
    return out


def from_numpy(array: Array, place: Any) -> Tensor:
    """Return the array as a tensor. A CPU tensor shares the array's memory."""
    if not place.is_cpu_place():
        return copy_to(array, place)
    # Create a dummy tensor, and point it at the array's memory. The two usual
    # ways are worse: to_tensor leaks about 110 bytes a call (Paddle 2.6 to
    # 3.3), and Tensor(array, zero_copy=True) takes three times as long.
    out = C_ops.full([1], 0, paddle.bool, place)
    private.storage(out).set(array, paddle.CPUPlace(), True)
    return out


def between_fills(
    x: Tensor, axis: int, before: int, after: int, value: float = 0.0
) -> Tensor:
    """Return a new tensor that is x, padded with `value` on one axis."""
    shape, dtype, place = list(x.shape), x.dtype, x.place
    parts, constant = [x], x.stop_gradient
    for index, shape[axis] in (0, before), (2, after):
        if shape[axis]:
            fill = C_ops.full(shape, value, dtype, place)
            # Make the padding trainable if x is, because the second derivative
            # of concat fails if one input is a constant.
            fill.stop_gradient = constant
            parts.insert(index, fill)
    return C_ops.concat(parts, axis)


def add_fills(
    x: Tensor, amounts: list[int], ops: Collection[str], value: float = 0.0
) -> Tensor:
    """Return a new tensor that is x, padded with `value` on every axis.

    `amounts` is [before axis 0, after axis 0, before axis 1, after axis 1, ...]
    and counts the elements to add. x must not be empty.
    """
    if 'pad' in ops and len(amounts) <= 2 * MAX_RANK:
        return C_ops.pad(x, amounts, value)
    padded = {i // 2 for i, amount in enumerate(amounts) if amount}
    for axis in sorted(padded or {0}, reverse=True):
        before, after = amounts[2 * axis : 2 * axis + 2]
        x = between_fills(x, axis, before, after, value)
    return x


def window(
    x: Tensor, starts: list[int], shape: list[int], ops: Collection[str]
) -> Tensor:
    """Return a copy of the part of x that begins at `starts` and has `shape`.

    The part must not be empty.
    """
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
    return C_ops.concat([x], 0)  # Copy, since slice and split return views.


def expand(x: Tensor, shape: list[int]) -> Tensor:
    """Return x broadcast to `shape`."""
    lifted = [1] * (len(shape) - len(x.shape)) + list(x.shape)
    for axis, (size, goal) in enumerate(zip(lifted, shape)):
        if size != goal:
            # The expand op rejects tensors with many axes. So merge the axes on
            # each side of `axis`, which leaves three, and expand the middle
            # axis. For example, shape [2, 3, 1, 4, 5] is merged to [6, 1, 20].
            x = C_ops.reshape(x, [math.prod(shape[:axis]), 1, -1])
            x = C_ops.expand(x, [-1, goal, -1])
    return C_ops.reshape(x, shape)


def sum_to(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Return x summed down to `shape`. This is the backward of `expand`."""
    lifted = [1] * (len(x.shape) - len(shape)) + list(shape)
    if axes := [i for i, size in enumerate(x.shape) if size != lifted[i]]:
        x = C_ops.sum(x, axes, x.dtype, True)
    return C_ops.reshape(x, list(shape))
