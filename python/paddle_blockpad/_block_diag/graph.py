"""Build block_diag in a graph.

A size that is not known until the graph runs is a 0-D tensor here, and any
other size is an int.
"""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING

import paddle

from .._paddle import axes, fills, graph, onednn, size_math
from .._paddle.constants import constant
from .._paddle.releases import release
from .._paddle.sizes import (
    are_ints,
    broadcast_shapes,
    declare_shape,
    is_zero,
    run_time_shape,
    sizes_of,
)
from .._paddle.tensors import as_dtype

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .._paddle.types import Shape


def _broadcast_to_batch(block: Tensor, sizes: Shape, batch: Shape) -> Tensor:
    """Return the block with its batch axes broadcast to the shape `batch`.

    `sizes` is the current shape of the block. Its batch axes are all axes
    before the last two.
    """
    if any(map(is_zero, batch)):
        return fills.full(block, [*batch, *sizes[-2:]])
    # For `expand`, a size of -1 leaves that axis as it is.
    shape = [
        -1 if size is goal or (isinstance(size, int) and size != 1) else goal
        for size, goal in zip(sizes, batch)
    ]
    if all(isinstance(size, int) and size == -1 for size in shape):
        return block
    return axes.expand(block, [*shape, -1, -1])


def from_blocks(blocks: Sequence[Tensor], batch: Shape, dtype: str) -> Tensor:
    """Return the block-diagonal matrix for a list of blocks.

    Each block is padded with zeros on its left and right, to a strip as wide as
    the result. The strips are then concatenated from top to bottom.
    """
    return graph.open_to_gradients(
        lambda *blocks: _from_blocks(blocks, batch, dtype), *blocks
    )


def _from_blocks(blocks: Sequence[Tensor], batch: Shape, dtype: str) -> Tensor:
    trainable = not all(block.stop_gradient for block in blocks)
    blocks = [graph.operand(as_dtype(block, dtype)) for block in blocks]
    blocks = [axes.with_rank(block, len(batch) + 2) for block in blocks]
    # If the result may be empty, keep the concats below off oneDNN, the
    # predictor's CPU library. oneDNN crashes on a concat whose inputs are all
    # empty (Paddle 2.6 to 3.3; onednn-empty-concat.md). A declared size below 1
    # is either 0 or -1 (unknown), so that axis may be empty.
    heights = [block.shape[-2] for block in blocks]
    if min(*batch, *heights, max(b.shape[-1] for b in blocks)) < 1:
        blocks = list(map(onednn.avoid, blocks))
    sizes = list(map(sizes_of, blocks))
    batch = functools.reduce(broadcast_shapes, (size[:-2] for size in sizes))

    # Each block needs the total width of the blocks before it (`lefts`) and
    # after it (`rights`).
    widths = [size[-1] for size in sizes]
    lefts = itertools.accumulate([0, *widths[:-1]], size_math.add_sizes)
    # Sum from the last block backwards, so that an unknown width (a tensor)
    # affects only the blocks before it. For widths [tensor, 2, 3], `rights` is
    # the ints [5, 3, 0]. Subtracting from the total would give three tensors.
    from_last = itertools.accumulate([0, *widths[:0:-1]], size_math.add_sizes)
    rights = list(from_last)[::-1]
    if are_ints(widths) and len(blocks) > 1:
        # Raise if a block's run-time width differs from its declared width,
        # because the padding is computed from the declared widths. Check only
        # the first block here. The final concat checks the others.
        declared = paddle.full([1], widths[0], 'int64')
        differs = run_time_shape(blocks[0])[-1:] != declared
        # This adds 0, or raises at run time if `differs` is true.
        rights[0] = size_math.add_sizes(
            rights[0], size_math.zero_or_error(differs)
        )
    strips = []
    for block, size, left, right in zip(blocks, sizes, lefts, rights):
        block = _broadcast_to_batch(block, size, batch)
        size = [*batch, *size[-2:]]
        strip = fills.concat_fill(block, size, len(size) - 1, (left, right))
        # If any block is trainable, mark every padded block (`strip`) as
        # trainable. The second derivative of the concat below fails if one of
        # its inputs has stop_gradient=True (Paddle 2.6 to 3.3;
        # concat-second-derivative.md).
        strip.stop_gradient = not trainable
        if are_ints(widths):
            declare_shape(strip, [*strip.shape[:-1], sum(widths)])
        strips.append(strip)
    # This concat raises if the strips differ in width. That catches any block
    # after the first whose run-time width differs from its declared width.
    return as_dtype(release.concat(strips, len(batch)), dtype)


def _one_if_zero(size: Tensor) -> Tensor:
    """Return a 0-D int64 tensor that is 1 if `size` is 0, and 0 otherwise."""
    # Compare 1-D tensors, because `size == 0` would create a 0-D constant,
    # which Paddle Lite does not support.
    return (size.reshape([1]) == paddle.zeros([1], 'int64')).astype('int64')[0]


def from_stack(stack: Tensor, dtype: str) -> Tensor:
    """Return the block-diagonal matrix of the n blocks in an (n, h, w) tensor.

    The number of ops does not depend on n, so n may be unknown until run time.
    """
    return graph.open_to_gradients(lambda x: _from_stack(x, dtype), stack)


def _from_stack(stack: Tensor, dtype: str) -> Tensor:
    x = graph.operand(stack)
    x = x if min(x.shape) > 0 else onednn.avoid(x)
    found = run_time_shape(x)
    # Raise at run time if an axis was declared with a positive size but turns
    # out to be empty. The check is needed because the code below prepares for
    # an empty axis only where x.shape has -1 (unknown) or 0.
    least = constant([int(size > 0) for size in x.shape], x).astype('int64')
    found = found + size_math.zero_or_error(found < least)
    sizes = [found[axis] for axis in range(3)]
    # `ends` is the shape of the result: (n * h, n * w) for n blocks of h x w.
    # For n = 0 it is (1, 0), as in SciPy.
    ends = [size_math.multiply_sizes(sizes[0], size) for size in sizes[1:]]
    ends[0] = size_math.add_sizes(ends[0], _one_if_zero(sizes[0]))
    # The reshapes below would go wrong on an empty axis, because reshape reads
    # a size of 0 as "keep this axis". So pad each empty axis to size 1 here,
    # and slice the result down to its true shape at the end.
    maybe_empty = [axis for axis, size in enumerate(x.shape) if size < 1]
    for axis in maybe_empty:
        extra = _one_if_zero(sizes[axis])
        x = fills.concat_fill(x, sizes, axis, (0, extra))
        sizes[axis] = size_math.add_sizes(sizes[axis], extra)
    count, height, width = sizes
    rows, columns = (
        size_math.multiply_sizes(count, height),
        size_math.multiply_sizes(count, width),
    )
    # Move the blocks onto the diagonal by padding and reshaping. The example
    # has two 1 x 1 blocks, a and b:
    # 1. Pad each block on the right to the result's width: [a, 0], [b, 0].
    # 2. Flatten each block and append `width` zeros: [a, 0, 0], [b, 0, 0].
    #    These zeros shift all later blocks `width` columns to the right.
    # 3. Flatten everything and keep rows * columns elements: [a, 0, 0, b].
    # 4. Reshape to the result: [[a, 0], [0, b]].
    gap = size_math.add_sizes(columns, size_math.multiply_sizes(-1, width))
    x = fills.concat_fill(x, sizes, 2, (0, gap), may_be_empty=False)
    sizes = [count, size_math.multiply_sizes(height, columns)]
    x = x.reshape(sizes)
    x = fills.concat_fill(x, sizes, 1, (0, width), may_be_empty=False)
    x = axes.slice_axis(
        x.reshape([-1]), 0, 0, size_math.multiply_sizes(rows, columns)
    )
    x = x.reshape([rows, columns])
    for axis, end in enumerate(ends):
        if {0, axis + 1}.intersection(maybe_empty):
            x = axes.slice_axis(x, axis, 0, end)
    count, height, width = stack.shape
    declared = [
        count * n if min(count, n) >= 0 else -1 for n in (height, width)
    ]
    declare_shape(x, declared if count else [1, 0])
    return as_dtype(x, dtype)
