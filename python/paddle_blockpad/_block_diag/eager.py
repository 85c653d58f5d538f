"""Compute block_diag in eager mode, with Paddle's ops.

This code runs when the C++ extension is not loaded or does not handle the call.
"""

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
    """The position of each block in the result, and two ways to build it.

    `build` and `build_trainable` both pad each block with zeros on its left and
    right, until the block is as wide as the result. A padded block is called a
    strip. Both methods then concatenate the strips from top to bottom.
    """

    def __init__(
        self, shapes: Sequence[Sequence[int]], batch: list[int]
    ) -> None:
        self.batch = batch
        self.all_2d = not batch and min(map(len, shapes)) == 2
        self.sizes = (
            shapes if self.all_2d else [[1, 1, *s][-2:] for s in shapes]
        )
        heights, widths = zip(*self.sizes)
        self.lefts = [0, *itertools.accumulate(widths)]
        self.shape = [*batch, sum(heights), self.lefts[-1]]

    def build(self, blocks: Sequence[Tensor]) -> Tensor:
        """Return the block-diagonal matrix, built with the fastest ops.

        Those ops may lack higher derivatives, unlike `build_trainable`'s.
        """
        if 0 in self.shape:
            return eager.full(blocks[0], self.shape)
        eager.check_fits_in_memory(math.prod(self.shape), blocks[0])
        ops, total = ops_for(blocks[0]), self.shape[-1]
        untouched = [0, 0] * (len(self.batch) + 1)
        strips = []
        for block, (height, width), left in zip(blocks, self.sizes, self.lefts):
            if height and width:
                if not self.all_2d:
                    block = eager.expand(block, [*self.batch, height, width])
                amounts = [*untouched, left, total - left - width]
                strips.append(eager.add_fills(block, amounts, ops))
            elif height:
                strips.append(eager.full(block, [*self.batch, height, total]))
        return C_ops.concat(strips, len(self.batch))

    def build_trainable(self, blocks: Sequence[Tensor]) -> Tensor:
        """Return the block-diagonal matrix, with derivatives of any order.

        On Paddle 2.6 and 3.0, an empty block is not passed to concat, because
        the backward of concat crashes on an empty input or drops its gradient.
        concat gets zeros from `zeros_from` instead. Autograd treats those zeros
        as computed from the empty block, so the block still gets a gradient.
        """
        if 0 in self.shape and not release.trains_empty_tensors:
            return zeros_from(blocks, self.shape)
        eager.check_fits_in_memory(math.prod(self.shape), blocks[0])
        axis, total = len(self.batch), self.shape[-1]
        strips, rowless = [], []
        for block, (height, width), left in zip(blocks, self.sizes, self.lefts):
            block = tracked.concat_input(block)
            if (height and width) or release.trains_empty_tensors:
                if not self.all_2d:
                    block = tracked.expand(block, [*self.batch, height, width])
                amounts = left, total - left - width
                strips.append(eager.between_fills(block, axis + 1, *amounts))
            elif height:
                strips.append(zeros_from([block], [*self.batch, height, total]))
            else:
                rowless.append(block)
        # The blocks of height 0 (`rowless`) were left out of `strips`, so
        # autograd would give them no gradient. Append a row of zeros that
        # autograd treats as computed from those blocks, and remove the row
        # after the concat.
        if rowless:
            strips.append(zeros_from(rowless, [*self.batch, 1, total]))
        out = C_ops.concat(strips, axis)
        if rowless:
            out = tracked.copy(tracked.without_ends(out, axis, 0, 1))
        return release.cast(out, dtype_name(blocks[0]))


def _worth_scattering(count: int, shape: Sequence[int], like: Tensor) -> bool:
    """Return whether to use `_scatter` for `count` blocks of this shape."""
    # For a few small blocks, padding each one takes less time than a scatter.
    large = count >= 16 or count**2 * math.prod(shape) >= 2**17
    return large and count > 1 and min(shape) > 0 and 'scatter' in ops_for(like)


@functools.lru_cache(maxsize=16)
def _diagonal_rows(count: int, height: int, place: str) -> Tensor:
    """Return the row of `_scatter`'s buffer that each block row is written to.

    Each row of the matrix is cut into `count` buffer rows, each one block wide.
    Matrix row r belongs to block r // height, so its values go to buffer row
    r * count + r // height. For two blocks of height 2, the indices are
    [0, 2, 5, 7].
    """
    rows = np.arange(count * height, dtype='int64')
    return paddle.to_tensor(rows * count + rows // height, place=place)


def _scatter(x: Tensor, count: int, height: int, width: int) -> Tensor:
    """Return the block-diagonal matrix of `count` blocks of one shape.

    `x` holds the blocks one after another. A single scatter op writes all their
    rows into a buffer of zeros that is one block wide. The buffer is then
    reshaped to the matrix. For the two blocks [[1, 2]] and [[3, 4]]:

        buffer    matrix
        1 2       1 2 0 0
        0 0       0 0 3 4
        0 0
        3 4
    """
    size = count * height
    eager.check_fits_in_memory(size * count * width, x)
    out = eager.full(x, [size * count, width])
    index = _diagonal_rows(count, height, place_name(out.place))
    C_ops.scatter_(out, index, C_ops.reshape(x, [size, width]), True)
    return C_ops.reshape(out, [size, count * width])


def from_blocks(
    blocks: list[Tensor], shapes: Sequence[Sequence[int]], batch: list[int]
) -> Tensor:
    """Return the block-diagonal matrix for a list of blocks of one dtype."""
    first, count = blocks[0], len(blocks)
    if any(map(paddle.Tensor.is_dist, blocks)):
        # For distributed blocks, use `build` and never `build_trainable`.
        # Autograd records the ops in `build` too, so first derivatives work.
        # Higher derivatives may be missing.
        return _Placement(shapes, batch).build(blocks)
    if paddle.is_grad_enabled() and not all(x.stop_gradient for x in blocks):
        return _Placement(shapes, batch).build_trainable(blocks)
    if (
        len(shapes[0]) == 2
        and shapes.count(shapes[0]) == count
        and _worth_scattering(count, shapes[0], first)
    ):
        return _scatter(C_ops.concat(blocks, 0), count, *shapes[0])
    return _Placement(shapes, batch).build(blocks)


def _tracked_stack(stack: Tensor) -> Tensor:
    """Return block_diag of an (n, h, w) tensor that needs a gradient."""
    count, *size = stack.shape
    blocks = C_ops.split(
        tracked.copy(tracked.concat_input(stack)), [1] * count, 0
    )
    out = _Placement([size] * count, [1]).build_trainable(blocks)
    return release.cast(C_ops.squeeze(out, [0]), dtype_name(stack))


def from_stack(stack: Tensor) -> Tensor:
    """Return block_diag of the n blocks in an (n, h, w) tensor."""
    count, height, width = shape = stack.shape
    size = [count * height if count else 1, count * width]
    # Raise now if the result cannot fit in memory, before time and memory are
    # spent on splitting the stack into blocks.
    eager.check_fits_in_memory(math.prod(size), stack)
    trains = needs_gradient(stack) and not stack.is_dist()
    if trains and count and (release.trains_empty_tensors or 0 not in shape):
        return _tracked_stack(stack)
    if 0 in shape:
        return zeros_from([stack], size)
    if 'scatter' in ops_for(stack) and not stack.is_dist():
        return _scatter(stack, count, height, width)
    rows = C_ops.reshape(stack, [count * height, width])
    placement = _Placement([[height, width]] * count, [])
    return placement.build(C_ops.split(rows, [height] * count, 0))
