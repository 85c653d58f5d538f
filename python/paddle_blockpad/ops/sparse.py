"""block_diag with a sparse result."""

from __future__ import annotations

import functools
import itertools
import math
import warnings
from typing import TYPE_CHECKING, Any, overload

import numpy as np

import paddle
from paddle import _C_ops
from paddle.framework import in_dynamic_mode

from .block_args import (
    _batch_shape,
    _check_same_place,
    _gather_blocks,
    _lifted_shape,
    _promoted_dtype,
)
from .block_eager import _BlockLayout
from .primitives import (
    _astype_if_other,
    _concat_parts,
    _describe_type,
    _dtype_name,
    _tensor_kind,
    _zeros_beside,
)

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from paddle import Tensor


class _ValuesLayout(_BlockLayout):
    """The values of all blocks, one after the other, in one dtype."""

    def __init__(self, values: Sequence[Tensor]) -> None:
        self.shapes = [v.shape for v in values]
        self.dtypes = [v.dtype for v in values]
        self.mixed = self.dtypes.count(self.dtypes[0]) < len(values)
        self.matrices = True
        self.counts = [math.prod(shape) for shape in self.shapes]

    def join(self, blocks: Sequence[Tensor]) -> Tensor:
        runs = [
            _C_ops.reshape(b, [count]) if len(shape) != 1 else b
            for b, shape, count in zip(blocks, self.shapes, self.counts)
            if count
        ]
        return _C_ops.concat(runs, 0) if runs else _zeros_beside(blocks[0], [0])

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


def _stored_entries(
    block: Tensor, rank: int, grid: Callable[[tuple[int, ...]], Tensor]
) -> tuple[Tensor, Tensor]:
    """A block's coordinates, of shape (rank, count), and its values.

    `grid(shape)` gives the coordinates of every element of a shape.
    """
    if not block.is_sparse():
        return grid(tuple(_lifted_shape(block.shape, rank))), block
    if block.nnz() == 0:
        return grid((0,) * rank), _zeros_beside(block, [0])
    if block.is_sparse_csr():
        if not block.stop_gradient and paddle.is_grad_enabled():
            warnings.warn(
                'No gradient reaches a CSR block; pass it as COO.', stacklevel=2
            )
        block = block.detach().to_sparse_coo(block.ndim)
    values = block.values()
    # indices() has no bool or complex kernel (2.6 to 3.3).
    if values.is_complex():
        block = paddle.sparse.abs(block.detach())
    elif values.element_size() == 1:
        block = paddle.sparse.cast(block, value_dtype='int16')
    where = block.indices()
    if where.element_size() != 8:
        where = where.astype('int64')
    if values.ndim > 1:  # Each value is a dense tensor itself.
        inner = grid(tuple(values.shape)[1:])
        where = paddle.concat(
            [
                where.repeat_interleave(inner.shape[1], axis=1),
                inner.tile([1, values.shape[0]]),
            ]
        )
    if block.ndim < rank:
        lead = _zeros_beside(where, [rank - block.ndim, where.shape[1]])
        where = paddle.concat([lead, where])
    return where, values


def _sort_entries(
    where: Tensor, values: Tensor, shape: list[int]
) -> tuple[Tensor, Tensor]:
    """Put entries in row-major order, and sum those that share a position."""
    keys = where[0]
    for axis in range(1, len(shape)):
        keys = keys * _C_ops.full([], shape[axis], keys.dtype, keys.place)
        keys = keys + where[axis]
    if bool((keys[1:] > keys[:-1]).all()):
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


def _coo_tensor(where: Tensor, values: Tensor, shape: list[int]) -> Tensor:
    dtype = _dtype_name(values)
    if dtype in ('bool', 'int8'):  # The constructor has no kernel for these.
        wide = _coo_tensor(where, values.astype('int16'), shape)
        return paddle.sparse.cast(wide, value_dtype=dtype)
    try:
        return _C_ops.sparse_sparse_coo_tensor(values, where, shape)
    except RuntimeError as error:
        raise TypeError(
            f'inputs promote to {dtype}, for which this build of Paddle has no '
            f'sparse tensors on {values.place}. Cast them to float32.'
        ) from error


def _join_entries(
    blocks: Sequence[Tensor], stacked: bool, batched: bool
) -> Tensor:
    place = blocks[0].place

    @functools.cache
    def grid(shape: tuple[int, ...]) -> Tensor:
        where = np.indices(shape, 'int64').reshape(len(shape), math.prod(shape))
        return paddle.to_tensor(where, place=place)

    shapes = [block.shape for block in blocks]
    batch = [] if stacked else _batch_shape(shapes, batched)
    rank = 3 if stacked else len(batch) + 2
    # One piece for each block, and for each copy that broadcasting makes of it.
    coordinates, pieces, origins = [], [], []
    top = left = 0
    for block, shape in zip(blocks, shapes):
        *lead, height, width = _lifted_shape(shape, rank)
        where, values = _stored_entries(block, rank, grid)
        copies = [range(1 if a == b else b) for a, b in zip(lead, batch)]
        for copy in itertools.product(*copies):
            coordinates.append(where)
            pieces.append(values)
            origins.append((*copy, top, left))
        top, left = top + height, left + width
    shape = [*batch, top, left]
    if stacked:
        shape = [lead[0] * top if lead[0] else 1, lead[0] * left]
    if math.prod(shape) >= 2**63:
        raise ValueError(
            'inputs must give a result of fewer than 2**63 elements, but its '
            f'shape is {shape}.'
        )

    if not pieces:  # An empty batch.
        pieces = [paddle.zeros([0], _promoted_dtype(blocks))]
    layout = _ValuesLayout(pieces)
    values = layout(pieces)
    if values.shape[0] == 0:
        return _coo_tensor(grid((0,) * len(shape)), values, shape)
    where = _concat_parts([c for c in coordinates if c.shape[1]], 1)
    if stacked:
        step = paddle.to_tensor([[top], [left]], place=place)
        where = where[1:] + where[:1] * step
    else:
        offsets = np.repeat(np.array(origins, 'int64').T, layout.counts, axis=1)
        where = where.add_(paddle.to_tensor(offsets, place=place))
    in_order = not batch and not any(block.is_sparse() for block in blocks)
    if not in_order and values.shape[0] > 1:
        where, values = _sort_entries(where, values, shape)
    return _coo_tensor(where, values, shape)


@overload
def sparse_block_diag(
    inputs: Iterable[Tensor] = ...,
    name: str | None = ...,
    *,
    batched: bool = ...,
) -> Tensor: ...


@overload
def sparse_block_diag(
    *inputs: Tensor, name: str | None = ..., batched: bool = ...
) -> Tensor: ...


def sparse_block_diag(
    inputs: Any = (), *more: Any, name: str | None = None, batched: bool = False
) -> Tensor:
    """
    Lay dense or sparse tensors along the diagonal of a sparse matrix.

    The call forms and the dtype promotion are those of
    :ref:`api_paddle_block_diag`. Time and memory follow the number of stored
    values, not the size of the result. It runs in dynamic mode only.

    Args:
        inputs (Iterable[Tensor]|Tensor): The blocks: dense, COO or CSR tensors
            on one device. Gradients reach the dense and the COO ones.
        name (str|None, optional): See :ref:`api_guide_Name`. Default: None.

    Keyword Args:
        batched (bool, optional): Whether the axes before the last two of each
            block are a batch. Default: False.

    Returns:
        Tensor, in COO format, with sorted int64 indices. It stores every
        element of a dense block, zeros too. Values that a block stores twice
        at one position are summed.

    Examples:
        .. code-block:: python

            >>> import paddle

            >>> a = paddle.to_tensor([[0, 1], [2, 0]]).to_sparse_csr()
            >>> out = paddle.sparse.block_diag([a, paddle.to_tensor([3, 4])])
            >>> print(list(out.shape), out.values().tolist())
            [3, 4] [1, 2, 3, 4]
            >>> print(out.indices().tolist())
            [[0, 1, 2, 2], [1, 0, 2, 3]]
    """
    if not in_dynamic_mode():
        raise NotImplementedError(
            'paddle.sparse.block_diag runs in dynamic mode only. In a graph, '
            'use paddle.block_diag, or pass the sparse result in as an input.'
        )
    blocks, stacked = _gather_blocks(inputs, more, name, batched)
    for i, block in enumerate(blocks):
        if _tensor_kind(block) is None:
            raise TypeError(
                f'inputs[{i}] must be a dense or sparse Tensor, but got '
                f'{_describe_type(block)}.'
            )
    blocks = blocks or [paddle.zeros([1, 0])]
    _check_same_place(blocks)
    return _join_entries(blocks, stacked, batched)
