"""block_diag in a graph, where any size may be a tensor."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING

import paddle

from .._paddle import graph, onednn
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

    from .._paddle.types import Shape, Size


def _expanded(block: Tensor, sizes: Shape, batch: Shape) -> Tensor:
    if any(map(is_zero, batch)):
        return graph.full(block, [*batch, *sizes[-2:]])
    shape = [
        -1 if size is goal or (isinstance(size, int) and size != 1) else goal
        for size, goal in zip(sizes, batch)
    ]
    if all(isinstance(size, int) and size == -1 for size in shape):
        return block
    return graph.expand(block, [*shape, -1, -1])


def from_blocks(blocks: Sequence[Tensor], batch: Shape, dtype: str) -> Tensor:
    """Widen each block to a strip of the full width, and stack those."""
    return graph.open_to_gradients(
        lambda *blocks: _from_blocks(blocks, batch, dtype), *blocks
    )


def _from_blocks(blocks: Sequence[Tensor], batch: Shape, dtype: str) -> Tensor:
    trainable = not all(block.stop_gradient for block in blocks)
    blocks = [graph.operand(as_dtype(block, dtype)) for block in blocks]
    blocks = [graph.lift(block, len(batch) + 2) for block in blocks]
    # An empty strip would crash oneDNN (onednn-empty-concat.md).
    heights = [block.shape[-2] for block in blocks]
    if min(*batch, *heights, max(b.shape[-1] for b in blocks)) < 1:
        blocks = list(map(onednn.avoid, blocks))
    sizes = list(map(sizes_of, blocks))
    batch = functools.reduce(broadcast_shapes, (size[:-2] for size in sizes))

    # Widths are summed from both ends, so that the known sums stay known.
    widths = [size[-1] for size in sizes]
    lefts = itertools.accumulate([0, *widths[:-1]], graph.total)
    rights = [*itertools.accumulate([0, *widths[:0:-1]], graph.total)][::-1]
    if are_ints(widths) and rights[0] > 0:
        # The zeros have the declared sizes, so concat raises for a block of
        # another size. But it would miss that all blocks are equally too wide.
        declared = paddle.full([1], widths[0], 'int64')
        differs = run_time_shape(blocks[0])[-1:] != declared
        rights[0] = graph.total(rights[0], graph.zero_or_error(differs))
    strips = []
    for block, size, left, right in zip(blocks, sizes, lefts, rights):
        block, size = _expanded(block, size, batch), [*batch, *size[-2:]]
        strip = graph.concat_fill(block, size, len(size) - 1, (left, right))
        strip.stop_gradient = not trainable  # See graph.full for why.
        strips.append(strip)
    return as_dtype(release.concat(strips, len(batch)), dtype)


def _one_if_zero(size: Size) -> Size:
    # `size == 0` needs a 0-D constant, which Paddle Lite lacks.
    return (size.reshape([1]) == paddle.zeros([1], 'int64')).astype('int64')[0]


def from_stack(stack: Tensor, dtype: str) -> Tensor:
    """The blocks of an (n, h, w) tensor, with the same ops for any n."""
    return graph.open_to_gradients(lambda x: _from_stack(x, dtype), stack)


def _from_stack(stack: Tensor, dtype: str) -> Tensor:
    x = graph.operand(stack)
    x = x if min(x.shape) > 0 else onednn.avoid(x)
    found = run_time_shape(x)
    # Only an axis that was declared unknown or empty may turn out empty.
    least = constant([int(size > 0) for size in x.shape], x).astype('int64')
    found = found + graph.zero_or_error(found < least)
    sizes = [found[axis] for axis in range(3)]
    ends = [graph.product(sizes[0], size) for size in sizes[1:]]
    ends[0] = graph.total(ends[0], _one_if_zero(sizes[0]))
    # reshape reads a size of 0 as "unchanged", so no axis may stay empty.
    doubtful = [axis for axis, size in enumerate(x.shape) if size < 1]
    for axis in doubtful:
        extra = _one_if_zero(sizes[axis])
        x = graph.concat_fill(x, sizes, axis, (0, extra))
        sizes[axis] = graph.total(sizes[axis], extra)
    count, height, width = sizes
    rows, columns = graph.product(count, height), graph.product(count, width)
    # Widen each block to the output's width, and follow it with `width` more
    # zeros. Read as one run, every block then starts that much further right.
    gap = graph.total(columns, graph.product(-1, width))
    x = graph.concat_fill(x, sizes, 2, (0, gap), may_be_empty=False)
    sizes = [count, graph.product(height, columns)]
    x = x.reshape(sizes)
    x = graph.concat_fill(x, sizes, 1, (0, width), may_be_empty=False)
    x = graph.window(x.reshape([-1]), 0, 0, graph.product(rows, columns))
    x = x.reshape([rows, columns])
    for axis, end in enumerate(ends):
        if {0, axis + 1}.intersection(doubtful):
            x = graph.window(x, axis, 0, end)
    count, height, width = stack.shape
    declared = [
        count * n if min(count, n) >= 0 else -1 for n in (height, width)
    ]
    declare_shape(x, declared if count else [1, 0])
    return as_dtype(x, dtype)
