"""The indices and values that a sparse block_diag stores."""

from __future__ import annotations

import functools
import itertools
import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle
from paddle import _C_ops

from .block_args import (
    _lifted_shape,
)
from .block_eager import _BlockLayout
from .primitives import (
    _astype_if_other,
    _concat_parts,
    _dtype_name,
    _zeros_beside,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy.typing as npt

    from paddle import Tensor


class _ValuesLayout(_BlockLayout):
    """The values of all blocks, one after the other, in one dtype."""

    def __init__(self, values: Sequence[Tensor]) -> None:
        self.shapes = [tuple(v.shape) for v in values]
        self.matrices = True
        self.counts = list(map(math.prod, self.shapes))

    def has_equal_blocks(self, x: Tensor) -> bool:
        return False

    def join(self, blocks: Sequence[Tensor]) -> Tensor:
        runs = list(itertools.compress(blocks, self.counts))
        if not runs:
            return _zeros_beside(blocks[0], [0])
        first = self.shapes[0]
        if first and self.shapes.count(first) == len(blocks):
            return _C_ops.reshape(_C_ops.concat(runs, 0), [-1])
        if set(map(len, self.shapes)) != {1}:
            runs = [_C_ops.reshape(run, [-1]) for run in runs]
        return _C_ops.concat(runs, 0)

    def cut(self, grad: Tensor, wanted: Sequence[int]) -> list[Tensor]:
        filled = [i for i, count in enumerate(self.counts) if count]
        sections = [self.counts[i] for i in filled]
        runs = dict(zip(filled, filled and _C_ops.split(grad, sections, 0)))
        return [
            _C_ops.reshape(runs[i], self.shapes[i])
            if i in runs
            else _zeros_beside(grad, self.shapes[i])
            for i in wanted
        ]


def _sparse_entries(block: Tensor) -> tuple[Tensor, Tensor]:
    """A sparse block's indices and values, as COO would store them."""
    if block.nnz() == 0:
        where = _C_ops.full([block.ndim, 0], 0, paddle.int64, block.place)
        return where, _zeros_beside(block, [0])
    if block.is_sparse_csr():
        if not block.stop_gradient and paddle.is_grad_enabled():
            warnings.warn(
                'No gradient reaches a CSR block; pass it as COO.', stacklevel=2
            )
        block = _C_ops.sparse_to_sparse_coo(block.detach(), block.ndim)
    where = block.indices()
    if where.element_size() != 8:
        where = where.astype('int64')
    return where, _C_ops.sparse_values(block)


def _stored_entries(
    blocks: Sequence[Tensor], shapes: Sequence[Sequence[int]], rank: int
) -> tuple[list[Tensor], list[Tensor]]:
    """Each block's coordinates, of shape (rank, count), and its values."""

    @functools.cache
    def grid(*shape: int) -> Tensor:
        where = np.indices(shape, 'int64').reshape(len(shape), math.prod(shape))
        return paddle.to_tensor(where, place=blocks[0].place)

    coordinates, pieces = [], []
    for block, shape in zip(blocks, shapes):
        if not block.is_sparse():
            coordinates.append(grid(*_lifted_shape(shape, rank)))
            pieces.append(block)
            continue
        where, values = _sparse_entries(block)
        if len(values.shape) > 1:  # Each value is a dense tensor itself.
            count, *inner_shape = values.shape
            inner = grid(*inner_shape)
            outer = where.repeat_interleave(inner.shape[1], axis=1)
            where = paddle.concat([outer, inner.tile([1, count])])
        if len(shape) < rank:
            lead = _zeros_beside(where, [rank - len(shape), where.shape[1]])
            where = _concat_parts([lead, where], 0)
        coordinates.append(where)
        pieces.append(values)
    return coordinates, pieces


def _broadcast_copies(
    shapes: Sequence[Sequence[int]], batch: list[int]
) -> tuple[list[int], list[tuple[int, ...]]]:
    """Which block each broadcast copy is of, and where in the batch it goes."""
    sources, positions = [], []
    for i, shape in enumerate(shapes):
        sizes = zip(_lifted_shape(shape, len(batch) + 2), batch)
        spans = [range(1 if size == goal else goal) for size, goal in sizes]
        for position in itertools.product(*spans):
            sources.append(i)
            positions.append(position)
    return sources, positions


def _sort_entries(
    where: Tensor, values: Tensor, shape: list[int]
) -> tuple[Tensor, Tensor]:
    """Put entries in row-major order, and sum those that share a position."""
    keys = where[0]
    for axis in range(1, len(shape)):
        keys = keys * _C_ops.full([], shape[axis], keys.dtype, keys.place)
        keys = keys + where[axis]
    if len(keys) == 1 or bool((keys[1:] > keys[:-1]).all()):
        return where, values
    _, first, slots = paddle.unique(keys, True, True)
    # index_add takes real dtypes of 32 bits and more.
    dtype = _dtype_name(values)
    if values.is_complex():
        wide = paddle.as_real(values)
    elif values.element_size() < 4:
        wide = values.astype('float32' if 'float' in dtype else 'int64')
    else:
        wide = values
    zeros = _zeros_beside(wide, [len(first), *list(wide.shape)[1:]])
    zeros.stop_gradient = wide.stop_gradient  # Or its backward fails (2.6).
    sums = paddle.index_add(zeros, slots, 0, wide)
    if values.is_complex():
        sums = paddle.as_complex(sums)
    return paddle.index_select(where, first, 1), _astype_if_other(sums, dtype)


def _dense_coordinates(sizes: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """Where each element of blocks of these (heights, widths) goes."""
    heights, widths = sizes
    lengths = np.repeat(widths, heights)  # Of each row of the result.
    lefts = np.repeat(widths.cumsum() - widths, heights)
    starts = lengths.cumsum() - lengths
    by_row = np.stack([np.arange(len(lengths)), lefts - starts])
    where = np.repeat(by_row, lengths, axis=1)
    where[1] += np.arange(where.shape[1])
    return where


def _join_entries(
    blocks: Sequence[Tensor],
    shapes: Sequence[Sequence[int]],
    sizes: npt.NDArray[Any],
    shape: list[int],
    stacked: bool,
) -> tuple[Tensor, Tensor]:
    """The sorted indices and the values of a result of this shape."""
    place, batch = blocks[0].place, shape[:-2]
    rank = 3 if stacked else len(shape)
    coordinates, pieces = _stored_entries(blocks, shapes, rank)
    origins = sizes.cumsum(1) - sizes
    if 0 in batch:
        pieces = [_zeros_beside(piece, [0]) for piece in pieces]
    elif batch:
        sources, positions = _broadcast_copies(shapes, batch)
        coordinates = [coordinates[i] for i in sources]
        pieces = [pieces[i] for i in sources]
        origins = np.vstack([np.array(positions).T, origins[:, sources]])

    layout = _ValuesLayout(pieces)
    values = layout(pieces)
    if values.shape[0] == 0:
        return _C_ops.full([len(shape), 0], 0, paddle.int64, place), values
    filled = itertools.compress(coordinates, layout.counts)
    where = _C_ops.concat(list(filled), 1)
    if stacked:
        where = where[1:] + where[:1] * paddle.to_tensor(sizes, place=place)
    else:
        offsets = np.repeat(origins, layout.counts, axis=1)
        where = where.add_(paddle.to_tensor(offsets, place=place))
    return _sort_entries(where, values, shape)
