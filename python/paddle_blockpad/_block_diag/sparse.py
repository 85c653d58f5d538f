"""Compute block_diag as a sparse COO tensor.

The time this takes is linear in the number of stored values, plus one sort if
their positions are not already distinct and in row-major order.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle import eager, sparse
from .._paddle.autograd import linear, linear_in_all
from .._paddle.private import C_ops
from .._paddle.releases import release
from .._paddle.tensors import is_sparse

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .._paddle.types import Array


def _chain(
    pieces: list[Tensor], shapes: Sequence[Sequence[int]], dtype: str | None
) -> Tensor:
    """Return one vector with the elements of all pieces, cast to `dtype`."""
    counts = list(map(math.prod, shapes))

    def forward(pieces: Sequence[Tensor]) -> Tensor:
        runs = list(itertools.compress(pieces, counts))
        if not runs:
            return eager.full(pieces[0], [0])
        if not shapes[0] or shapes.count(shapes[0]) < len(shapes):
            if set(map(len, shapes)) != {1}:
                runs = [C_ops.reshape(run, [-1]) for run in runs]
        return C_ops.reshape(C_ops.concat(runs, 0), [-1])

    def adjoint(grad: Tensor, wanted: list[int]) -> list[Tensor]:
        filled = [i for i, count in enumerate(counts) if count]
        sections = [counts[i] for i in filled]
        runs = dict(zip(filled, filled and C_ops.split(grad, sections, 0)))
        return [
            C_ops.reshape(runs[i], shapes[i])
            if i in runs
            else eager.full(grad, shapes[i])
            for i in wanted
        ]

    if dtype:
        pieces = [release.cast(piece, dtype) for piece in pieces]
    return linear_in_all(pieces, forward, adjoint)


def run_positions(lefts: Array, widths: Array) -> Array:
    """Return the COO indices of a matrix with one run of entries in each row.

    The run in row i starts at column lefts[i], and has widths[i] entries. For
    example, lefts=[0, 2] and widths=[2, 1] give [[0, 0, 1], [0, 1, 2]], which
    are the rows and the columns of the three entries.
    """
    starts = widths.cumsum() - widths
    by_row = np.array([np.arange(len(widths)), lefts - starts])
    where = by_row.repeat(widths, axis=1)
    where[1] += np.arange(where.shape[1])
    return where


def _entries(
    blocks: list[Tensor],
    shapes: Sequence[Sequence[int]],
    batch: tuple[int, ...],
) -> tuple[list[Tensor], list[Tensor]]:
    """Return each block's indices and values, broadcast to `batch`."""
    rank = len(batch) + 2

    @functools.cache
    def grid(*shape: int) -> Tensor:
        """Return the index of every element of a dense tensor of `shape`."""
        where = np.indices(shape, 'int64').reshape(len(shape), math.prod(shape))
        return eager.copy_to(where, blocks[0].place)

    def fitted(
        where: Tensor, values: Tensor, shape: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        """Return one block's COO indices and values, broadcast to `batch`.

        `shape` is the block's shape, and `where` holds the indices of `values`.

        The returned indices have shape (len(batch) + 2, number of values). For
        example, with one batch axis, value k has the index
        indices[:, k] = (batch item, row in the block, column in the block).
        """
        if 0 in values.shape:
            return where, values
        if 0 in batch:
            return where, eager.full(values, [0])
        if where.shape[0] < len(shape):
            # This is a hybrid COO tensor: each index covers only the first
            # axes, and its value is a dense slice. Give every element of those
            # slices an index of its own.
            count, *inner = values.shape
            outer = where.repeat_interleave(math.prod(inner), axis=1)
            where = paddle.concat([outer, grid(*inner).tile([1, count])])
        if len(shape) < rank:
            lead = eager.full(where, [rank - len(shape), where.shape[1]])
            where = paddle.concat([lead, where])
        lifted = (1,) * (rank - len(shape)) + tuple(shape)
        spans = [goal // size for goal, size in zip(batch, lifted)]
        if (copies := math.prod(spans)) == 1:
            return where, values
        where = grid(*spans, 1, 1)[:, :, None] + where[:, None]
        own = list(values.shape)
        return where.reshape([rank, -1]), linear(
            values,
            lambda v: eager.expand(v, [copies, *own]),
            lambda g: eager.sum_to(g, own),
        )

    indices, pieces = [], []
    for block, shape in zip(blocks, shapes):
        if is_sparse(block):
            where, values = sparse.entries(block)
        else:
            shape = (1,) * (2 - len(shape)) + tuple(shape)
            where, values = grid(*shape), block
        if batch or len(shape) != 2 or where.shape[0] != 2:
            where, values = fitted(where, values, shape)
        indices.append(where)
        pieces.append(values)
    return indices, pieces


def _on_diagonal(
    indices: list[Tensor], counts: list[int], sizes: Array, stacked: bool
) -> Tensor:
    """Convert COO indices within blocks to indices in the whole matrix.

    For example, after a 2 x 3 block, the index (0, 0) of the next block becomes
    (2, 3).

    Args:
        indices: The indices of each block's values.
        counts: The number of values in each block.
        sizes: The array [heights, widths] of the blocks.
        stacked: Whether the blocks are given as one tensor of shape (n, h, w).
            If so, `indices` holds one tensor, and the index (block, i, j)
            becomes (block * h + i, block * w + j).
    """
    where = C_ops.concat(list(itertools.compress(indices, counts)), 1)
    if stacked:
        steps = paddle.to_tensor(sizes, place=where.place)
        return where[1:] + where[:1] * steps
    origins = np.pad(sizes.cumsum(1) - sizes, [(len(where) - 2, 0), (0, 0)])
    offsets = np.repeat(origins, counts, axis=1)
    return where.add_(paddle.to_tensor(offsets, place=where.place))


def _sorted(
    where: Tensor, values: Tensor, shape: list[int]
) -> tuple[Tensor, Tensor]:
    """Return the entries in row-major order, with repeated positions summed."""
    keys = where[0]
    for axis in range(1, len(shape)):
        keys = keys * C_ops.full([], shape[axis], keys.dtype, keys.place)
        keys = keys.add_(where[axis])
    if len(keys) == 1 or bool((keys[1:] > keys[:-1]).all()):
        return where, values
    _, first, slots, _ = C_ops.unique(keys, True, True, False, [], keys.dtype)
    sums = sparse.sum_into(values, slots, len(first))
    return paddle.index_select(where, first, 1), sums


def _stored_count(
    blocks: list[Tensor],
    shapes: Sequence[Sequence[int]],
    batch: list[int],
    all_dense: bool,
) -> int:
    """Return the number of values in the result, before summing duplicates."""
    if all_dense and not batch:
        return sum(map(math.prod, shapes))
    count = 0
    for block, shape in zip(blocks, shapes):
        own = math.prod(shape)
        if own and is_sparse(block):
            own = block.nnz()
        copies = (
            math.prod(batch) // math.prod(shape[:-2]) if own and batch else 1
        )
        count += own * copies
    return count


def from_blocks(
    blocks: list[Tensor],
    shapes: Sequence[Sequence[int]],
    batch: list[int],
    stacked: bool,
    dtype: str | None,
) -> Tensor:
    """Return the block-diagonal matrix as a COO tensor.

    `batch` is the shape that the blocks' leading axes broadcast to. If
    `stacked` is true, `blocks` holds one (n, h, w) tensor of n blocks. `dtype`
    is the dtype to cast the blocks to, or None if they already share one.
    """
    heights = [shape[-2] if len(shape) > 1 else 1 for shape in shapes]
    widths = [shape[-1] if shape else 1 for shape in shapes]
    count, place = shapes[0][0] if stacked else 1, blocks[0].place
    shape = [*batch, count * sum(heights) if count else 1, count * sum(widths)]
    if math.prod(shape) >= 2**63:
        raise ValueError(
            'inputs must give a result of fewer than 2**63 elements, but its '
            f'shape is {shape}.'
        )
    sizes = np.array([heights, widths], 'int64')
    all_dense = not any(map(is_sparse, blocks))
    stored = _stored_count(blocks, shapes, batch, all_dense)
    eager.check_fits_in_memory(
        stored, blocks[0], 8 * len(shape) + blocks[0].element_size()
    )
    if not batch and all_dense:
        rows, columns = np.tile(sizes, count)
        lefts = (columns.cumsum() - columns).repeat(rows)
        positions = run_positions(lefts, columns.repeat(rows))
        where = paddle.to_tensor(positions, place=place)
        return sparse.coo_tensor(where, _chain(blocks, shapes, dtype), shape)

    indices, pieces = _entries(
        blocks, shapes, (count,) if stacked else (*batch,)
    )
    own_shapes = [tuple(piece.shape) for piece in pieces]
    values = _chain(pieces, own_shapes, dtype)
    if values.shape[0] == 0:
        where = C_ops.full([len(shape), 0], 0, paddle.int64, place)
        return sparse.coo_tensor(where, values, shape)
    counts = list(map(math.prod, own_shapes))
    where = _on_diagonal(indices, counts, sizes, stacked)
    where, values = _sorted(where, values, shape)
    return sparse.coo_tensor(where, values, shape)


def stored_positions(blocks: list[Tensor]) -> Sequence[Tensor]:
    """Return (rows, columns) of each stored value in block_diag(blocks).

    If the blocks' values are concatenated, the k-th value belongs at
    [rows[k], columns[k]]. If no block stores a value, return ().

    A list that holds one tensor of shape (n, h, w) counts as n blocks.
    """
    shapes = [tuple(block.shape) for block in blocks]
    sizes = np.array([(1, *shape)[-2:] for shape in shapes], 'int64').T
    stack = shapes[0][:-2]
    indices, pieces = _entries([x.detach() for x in blocks], shapes, stack)
    counts = [math.prod(piece.shape) for piece in pieces]
    if not any(counts):
        return ()
    return _on_diagonal(indices, counts, sizes, bool(stack)).unbind()
