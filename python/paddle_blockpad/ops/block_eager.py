"""block_diag in eager mode: a linear map and its adjoint."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

import paddle
from paddle import _C_ops

from .block_args import (
    _batch_shape,
    _lifted_shape,
    _promoted_dtype,
)
from .block_bundle import _Bundle
from .linear import _attach_gradient, _zero_map
from .primitives import (
    _astype_if_other,
    _concat_parts,
    _concat_zeros,
    _has_crop_kernel,
    _has_pad_kernel,
    _zeros_beside,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


def _cast_block(block: Tensor, dtype: str) -> Tensor:
    if 0 not in block.shape:
        return _astype_if_other(block, dtype)
    # cast gives an empty tensor no gradient (2.6).
    return _zero_map(_zero_map(block, [1]).astype(dtype), block.shape)


def _diagonal_rows(count: int, height: int, like: Tensor) -> Tensor:
    """Where the rows of equal blocks lie, in an output cut to their width."""
    rows = np.arange(count * height, dtype='int64')
    return paddle.to_tensor(rows * count + rows // height, place=like.place)


def _scatter_rows(rows: Tensor, count: int) -> Tensor:
    """The output for `count` equal blocks, given one on top of the other."""
    height, width = rows.shape
    out = _zeros_beside(rows, [height * count, width])
    index = _diagonal_rows(count, height // count, rows)
    out = _C_ops.scatter_(out, index, rows, True)
    return _C_ops.reshape(out, [height, count * width])


def _gather_rows(matrix: Tensor, count: int) -> Tensor:
    """The adjoint of _scatter_rows."""
    height, width = matrix.shape
    index = _diagonal_rows(count, height // count, matrix)
    rows = _C_ops.reshape(matrix, [height * count, width // count])
    return _C_ops.gather(rows, index, 0)


class _BlockLayout:
    """Where the blocks of one call lie in its output.

    `place` is linear and `extract` is its adjoint. Neither records gradients.
    They deal with rank and batch around `join` and `cut`, which move the data
    of blocks that agree in both.
    """

    def __init__(self, blocks: Sequence[Tensor], batched: bool) -> None:
        self.shapes = [block.shape for block in blocks]
        self.batch = _batch_shape(self.shapes, batched)
        self.matrices = not self.batch and min(map(len, self.shapes)) == 2
        self.joined_shapes = self.shapes
        if not self.matrices:
            sizes = (_lifted_shape(shape, 2)[-2:] for shape in self.shapes)
            self.joined_shapes = [self.batch + size for size in sizes]

    def __call__(self, blocks: Sequence[Tensor]) -> Tensor:
        """`place`, with promotion and gradients."""
        dtypes = [block.dtype for block in blocks]
        if dtypes.count(dtypes[0]) < len(blocks):
            dtype = _promoted_dtype(blocks)
            blocks = [_cast_block(block, dtype) for block in blocks]
        for block in blocks:
            if not block.stop_gradient and paddle.is_grad_enabled():
                with paddle.set_grad_enabled(False):
                    out = self.place(blocks)
                return self.track(out, blocks)
        return self.place(blocks)

    def track(self, out: Tensor, blocks: Sequence[Tensor]) -> Tensor:
        """Connect `out` to the blocks that need a gradient."""
        wanted = [i for i, b in enumerate(blocks) if not b.stop_gradient]
        bundle = _Bundle([self.shapes[i] for i in wanted])
        packed = bundle.pack([blocks[i] for i in wanted])
        adjoint = functools.partial(
            self.extract_packed, wanted, bundle, packed.shape
        )

        def linear(packed: Tensor) -> Tensor:
            parts = dict(zip(wanted, bundle.unpack(packed)))
            return self.place(
                [
                    parts[i] if i in parts else _zeros_beside(packed, shape)
                    for i, shape in enumerate(self.shapes)
                ]
            )

        return _attach_gradient(out, packed, linear, adjoint)

    def place(self, blocks: Sequence[Tensor]) -> Tensor:
        if not self.matrices:
            blocks = list(map(self.broadcast, blocks, self.joined_shapes))
        return self.join(blocks)

    def extract_packed(
        self, wanted: list[int], bundle: _Bundle, shape: list[int], grad: Tensor
    ) -> Tensor:
        """`extract`, as one tensor of this shape."""
        count = len(wanted)
        together = len(bundle.groups) == 1 and count == len(self.shapes) > 1
        if together and self.has_equal_blocks(grad):
            return _C_ops.reshape(_gather_rows(grad, count), shape)
        return bundle.pack(self.extract(grad, wanted))

    def extract(self, grad: Tensor, wanted: Sequence[int]) -> list[Tensor]:
        """The gradients of the blocks whose indices are `wanted`."""
        parts = self.cut(grad, wanted)
        if not self.matrices:
            shapes = (self.shapes[i] for i in wanted)
            parts = list(map(self.sum_to, parts, shapes))
        return parts

    @staticmethod
    def broadcast(block: Tensor, shape: list[int]) -> Tensor:
        if 0 in shape:
            return _zeros_beside(block, shape)
        lifted = _lifted_shape(block.shape, len(shape))
        block = _C_ops.reshape(block, lifted)
        for axis, (size, goal) in enumerate(zip(lifted, shape)):
            if size != goal:
                # Three axes at a time, since expand stops at rank 6.
                outer = math.prod(shape[:axis])
                block = _C_ops.reshape(block, [outer, 1, -1])
                block = _C_ops.expand(block, [-1, goal, -1])
        return _C_ops.reshape(block, shape)

    @staticmethod
    def sum_to(part: Tensor, shape: list[int]) -> Tensor:
        """The adjoint of `broadcast`."""
        if 0 in part.shape:
            return _zeros_beside(part, shape)
        sizes = zip(_lifted_shape(shape, part.ndim), part.shape)
        axes = [axis for axis, (a, b) in enumerate(sizes) if a != b]
        if axes:
            part = _C_ops.sum(part, axes, part.dtype, True)
        return _C_ops.reshape(part, shape)

    def has_equal_blocks(self, x: Tensor) -> bool:
        # For a few small blocks, the index costs more than it saves.
        shapes = self.joined_shapes
        count = len(shapes)
        return (
            (count >= 24 or count**2 * math.prod(shapes[0]) >= 2**17)
            and not self.batch
            and shapes.count(shapes[0]) == len(shapes)
            and 0 not in shapes[0]
            and _has_crop_kernel(x)
        )

    def join(self, blocks: Sequence[Tensor]) -> Tensor:
        first, shapes = blocks[0], self.joined_shapes
        if self.has_equal_blocks(first):
            return _scatter_rows(_C_ops.concat(list(blocks), 0), len(blocks))
        # Pad each block to a strip of the full width, and stack the strips.
        axis = len(self.batch)
        use_pad = axis <= 4 and _has_pad_kernel(first)
        untouched = [0, 0] * (axis + 1)
        left, right = 0, sum([shape[-1] for shape in shapes])
        strips = []
        for block, shape in zip(blocks, shapes):
            right -= shape[-1]
            if 0 in shape:
                strip_shape = [*list(shape)[:-1], left + shape[-1] + right]
                strip = _zeros_beside(block, strip_shape)
            elif use_pad:
                strip = _C_ops.pad(block, [*untouched, left, right], 0.0)
            else:
                strip = _concat_zeros(block, shape, axis + 1, left, right)
            strips.append(strip)
            left += shape[-1]
        return _concat_parts(strips, axis)

    def cut(self, grad: Tensor, wanted: Sequence[int]) -> list[Tensor]:
        shapes = self.joined_shapes
        corners = [(0, 0)]
        for shape in shapes:
            top, left = corners[-1]
            corners.append((top + shape[-2], left + shape[-1]))
        use_crop = not self.batch and _has_crop_kernel(grad)
        if self.batch and 0 not in grad.shape:
            # Fold the batch, since slice stops at rank 6.
            grad = _C_ops.reshape(grad, [-1, *corners[-1]])
        parts = []
        for i in wanted:
            if 0 in shapes[i]:
                parts.append(_zeros_beside(grad, shapes[i]))
            elif use_crop:
                parts.append(_C_ops.crop(grad, shapes[i], corners[i]))
            else:
                view = paddle.slice(grad, [-2, -1], corners[i], corners[i + 1])
                parts.append(_C_ops.reshape(_C_ops.assign(view), shapes[i]))
        return parts


class _StackLayout(_BlockLayout):
    """The layout of the n blocks that one (n, h, w) tensor holds."""

    def __init__(self, stack: Tensor) -> None:
        self.shapes = [stack.shape]

    def place(self, blocks: Sequence[Tensor]) -> Tensor:
        (stack,) = blocks
        count, height, width = stack.shape
        if 0 in stack.shape:
            rows = count * height if count else 1
            return _zeros_beside(stack, [rows, count * width])
        rows = _C_ops.reshape(stack, [count * height, width])
        if _has_crop_kernel(stack):
            return _scatter_rows(rows, count)
        parts = _C_ops.split(rows, [height] * count, 0)
        return _BlockLayout(parts, False).join(parts)

    def extract(self, grad: Tensor, wanted: Sequence[int]) -> list[Tensor]:
        count, height, width = shape = self.shapes[0]
        if 0 in shape:
            return [_zeros_beside(grad, shape)]
        if _has_crop_kernel(grad):
            return [_C_ops.reshape(_gather_rows(grad, count), shape)]
        grid = _C_ops.reshape(grad, [count, height, count, width])
        diagonal = paddle.diagonal(grid, axis1=0, axis2=2)
        return [_C_ops.assign(paddle.transpose(diagonal, [2, 0, 1]))]
