"""block_diag in eager mode: a linear map and its adjoint."""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle import eager
from .._paddle.autograd import linear, linear_in_all
from .._paddle.kernels import ops_for
from .._paddle.private import C_ops
from .._paddle.tensors import place_name

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


class _Placement:
    """Where blocks of these shapes lie in their output."""

    def __init__(
        self, shapes: Sequence[Sequence[int]], batch: list[int]
    ) -> None:
        self.shapes, self.batch = shapes, batch
        self.plain = not batch and min(map(len, shapes)) == 2
        self.sizes = shapes if self.plain else [[1, 1, *s][-2:] for s in shapes]
        heights, widths = zip(*self.sizes)
        self.tops = [0, *itertools.accumulate(heights)]
        self.lefts = [0, *itertools.accumulate(widths)]
        self.shape = [*batch, self.tops[-1], self.lefts[-1]]

    def place(self, blocks: Sequence[Tensor]) -> Tensor:
        """Widen each block to a strip of the full width, and stack those."""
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

    def extract(self, grad: Tensor, wanted: Sequence[int]) -> list[Tensor]:
        """The adjoint: each wanted block's window of `grad`."""
        ops, origin = ops_for(grad), [0] * len(self.batch)
        parts = []
        for i in wanted:
            size = [*self.batch, *self.sizes[i]]
            if 0 in size:
                parts.append(eager.full(grad, self.shapes[i]))
                continue
            starts = [*origin, self.tops[i], self.lefts[i]]
            part = eager.window(grad, starts, size, ops)
            plain = self.plain
            parts.append(part if plain else eager.sum_to(part, self.shapes[i]))
        return parts


def _worth_scattering(count: int, shape: Sequence[int], like: Tensor) -> bool:
    # For a few small blocks, strips cost less.
    large = count >= 16 or count**2 * math.prod(shape) >= 2**17
    return (
        large
        and count > 1
        and min(shape) > 0
        and {'scatter', 'gather'} <= ops_for(like)
    )


@functools.lru_cache(maxsize=16)
def _diagonal_rows(count: int, height: int, place: str) -> Tensor:
    """Where the rows of equal blocks lie, in an output cut to their width."""
    rows = np.arange(count * height, dtype='int64')
    return paddle.to_tensor(rows * count + rows // height, place=place)


def _scatter(x: Tensor, count: int, height: int, width: int) -> Tensor:
    """The output for the equal blocks that x holds one after the other."""
    shape, size = x.shape, count * height

    def place(x: Tensor) -> Tensor:
        eager.reserve(size * count * width, x)
        out = eager.full(x, [size * count, width])
        index = _diagonal_rows(count, height, place_name(out.place))
        C_ops.scatter_(out, index, C_ops.reshape(x, [size, width]), True)
        return C_ops.reshape(out, [size, count * width])

    def extract(grad: Tensor) -> Tensor:
        index = _diagonal_rows(count, height, place_name(grad.place))
        rows = C_ops.reshape(grad, [size * count, width])
        return C_ops.reshape(C_ops.gather(rows, index, 0), shape)

    return linear(x, place, extract)


def from_blocks(
    blocks: list[Tensor], shapes: Sequence[Sequence[int]], batch: list[int]
) -> Tensor:
    first, count = blocks[0], len(blocks)
    if any(map(paddle.Tensor.is_dist, blocks)):
        return _Placement(shapes, batch).place(blocks)  # Paddle's own autograd.
    if (
        len(shapes[0]) == 2
        and shapes.count(shapes[0]) == count
        and _worth_scattering(count, shapes[0], first)
        and len({block.stop_gradient for block in blocks}) == 1
    ):
        return _scatter(eager.concat_tracked(blocks), count, *shapes[0])
    placement = _Placement(shapes, batch)
    return linear_in_all(blocks, placement.place, placement.extract)


def from_stack(stack: Tensor) -> Tensor:
    count, height, width = shape = stack.shape
    if 0 in shape:
        size = [count * height if count else 1, count * width]
        return linear(
            stack, lambda x: eager.full(x, size), lambda g: eager.full(g, shape)
        )
    if {'scatter', 'gather'} <= ops_for(stack) and not stack.is_dist():
        return _scatter(stack, count, height, width)
    placement = _Placement([[height, width]] * count, [])

    def place(x: Tensor) -> Tensor:
        rows = C_ops.reshape(x, [count * height, width])
        return placement.place(C_ops.split(rows, [height] * count, 0))

    def extract(grad: Tensor) -> Tensor:
        rows = C_ops.concat(placement.extract(grad, range(count)), 0)
        return C_ops.reshape(rows, shape)

    return place(stack) if stack.is_dist() else linear(stack, place, extract)
