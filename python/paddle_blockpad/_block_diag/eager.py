"""block_diag in eager mode."""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle import eager, tracked
from .._paddle.autograd import zeros_from
from .._paddle.kernels import ops_for
from .._paddle.private import C_ops
from .._paddle.releases import release
from .._paddle.tensors import dtype_name, needs_gradient, place_name

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


class _Placement:
    """Where blocks of these shapes lie in their output.

    Each block is widened to a strip of the full width, and those are stacked.
    """

    def __init__(
        self, shapes: Sequence[Sequence[int]], batch: list[int]
    ) -> None:
        self.batch = batch
        self.plain = not batch and min(map(len, shapes)) == 2
        self.sizes = shapes if self.plain else [[1, 1, *s][-2:] for s in shapes]
        heights, widths = zip(*self.sizes)
        self.lefts = [0, *itertools.accumulate(widths)]
        self.shape = [*batch, sum(heights), self.lefts[-1]]

    def place(self, blocks: Sequence[Tensor]) -> Tensor:
        """By the fastest ops, for blocks that need no gradient."""
        if 0 in self.shape:
            return eager.full(blocks[0], self.shape)
        eager.reserve(math.prod(self.shape), blocks[0])
        ops, total = ops_for(blocks[0]), self.shape[-1]
        untouched = [0, 0] * (len(self.batch) + 1)
        strips = []
        for block, (height, width), left in zip(blocks, self.sizes, self.lefts):
            if height and width:
                if not self.plain:
                    block = eager.expand(block, [*self.batch, height, width])
                amounts = [*untouched, left, total - left - width]
                strips.append(eager.add_fills(block, amounts, ops))
            elif height:
                strips.append(eager.full(block, [*self.batch, height, total]))
        return C_ops.concat(strips, len(self.batch))

    def track(self, blocks: Sequence[Tensor]) -> Tensor:
        """By ops whose backward is Paddle's own, to any order."""
        if 0 in self.shape and not release.trains_empty_tensors:
            return zeros_from(blocks, self.shape)
        eager.reserve(math.prod(self.shape), blocks[0])
        axis, total = len(self.batch), self.shape[-1]
        strips, flat = [], []
        for block, (height, width), left in zip(blocks, self.sizes, self.lefts):
            block = tracked.operand(block)
            if (height and width) or release.trains_empty_tensors:
                if not self.plain:
                    block = tracked.expand(block, [*self.batch, height, width])
                amounts = left, total - left - width
                strips.append(tracked.between_fills(block, axis + 1, *amounts))
            elif height:
                strips.append(zeros_from([block], [*self.batch, height, total]))
            else:
                flat.append(block)
        # Blocks without a row get their gradients through a spare one.
        if flat:
            strips.append(zeros_from(flat, [*self.batch, 1, total]))
        out = C_ops.concat(strips, axis)
        if flat:
            out = tracked.copy(tracked.without_ends(out, axis, 0, 1))
        return release.cast(out, dtype_name(blocks[0]))


def _worth_scattering(count: int, shape: Sequence[int], like: Tensor) -> bool:
    # For a few small blocks, strips cost less.
    large = count >= 16 or count**2 * math.prod(shape) >= 2**17
    return large and count > 1 and min(shape) > 0 and 'scatter' in ops_for(like)


@functools.lru_cache(maxsize=16)
def _diagonal_rows(count: int, height: int, place: str) -> Tensor:
    """Where the rows of equal blocks lie, in an output cut to their width."""
    rows = np.arange(count * height, dtype='int64')
    return paddle.to_tensor(rows * count + rows // height, place=place)


def _scatter(x: Tensor, count: int, height: int, width: int) -> Tensor:
    """The output for the equal blocks that x holds one after the other."""
    size = count * height
    eager.reserve(size * count * width, x)
    out = eager.full(x, [size * count, width])
    index = _diagonal_rows(count, height, place_name(out.place))
    C_ops.scatter_(out, index, C_ops.reshape(x, [size, width]), True)
    return C_ops.reshape(out, [size, count * width])


def from_blocks(
    blocks: list[Tensor], shapes: Sequence[Sequence[int]], batch: list[int]
) -> Tensor:
    first, count = blocks[0], len(blocks)
    if any(map(paddle.Tensor.is_dist, blocks)):
        # Those get the gradients of the plain ops.
        return _Placement(shapes, batch).place(blocks)
    if paddle.is_grad_enabled() and not all(x.stop_gradient for x in blocks):
        return _Placement(shapes, batch).track(blocks)
    if (
        len(shapes[0]) == 2
        and shapes.count(shapes[0]) == count
        and _worth_scattering(count, shapes[0], first)
    ):
        return _scatter(C_ops.concat(blocks, 0), count, *shapes[0])
    return _Placement(shapes, batch).place(blocks)


def _tracked_stack(stack: Tensor) -> Tensor:
    count, *size = stack.shape
    blocks = C_ops.split(tracked.copy(tracked.operand(stack)), [1] * count, 0)
    out = _Placement([size] * count, [1]).track(blocks)
    return release.cast(C_ops.squeeze(out, [0]), dtype_name(stack))


def from_stack(stack: Tensor) -> Tensor:
    count, height, width = shape = stack.shape
    size = [count * height if count else 1, count * width]
    # Refuse an oversized result now, before the stack is split into blocks.
    eager.reserve(math.prod(size), stack)
    trains = needs_gradient(stack) and not stack.is_dist()
    if trains and count and (release.trains_empty_tensors or 0 not in shape):
        return _tracked_stack(stack)
    if 0 in shape:
        return zeros_from([stack], size)
    if 'scatter' in ops_for(stack) and not stack.is_dist():
        return _scatter(stack, count, height, width)
    rows = C_ops.reshape(stack, [count * height, width])
    placement = _Placement([[height, width]] * count, [])
    return placement.place(C_ops.split(rows, [height] * count, 0))
