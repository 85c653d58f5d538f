"""block_diag with a sparse result."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, overload

import numpy as np

import paddle
from paddle import _C_ops
from paddle.framework import in_dynamic_mode

from .block_args import (
    _batch_shape,
    _check_same_place,
    _gather_blocks,
)
from .primitives import (
    _describe_type,
    _dtype_name,
    _tensor_kind,
)
from .sparse_entries import _dense_coordinates, _join_entries, _ValuesLayout

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from paddle import Tensor


def _require_dynamic_mode() -> None:
    if not in_dynamic_mode():
        raise NotImplementedError(
            'paddle.sparse.block_diag runs in dynamic mode only. In a graph, '
            'use paddle.block_diag, or pass the sparse result in as an input.'
        )


# SOT claims to be in dynamic mode, except in a function of this module.
_require_dynamic_mode.__module__ = 'paddle.nn.functional'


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


def _join_sparse(
    blocks: Sequence[Tensor], stacked: bool, batched: bool
) -> Tensor:
    # Tuples, since so many lists would set off a full garbage collection.
    shapes = [tuple(block.shape) for block in blocks]
    batch = [] if stacked else _batch_shape(shapes, batched)
    heights = [shape[-2] if len(shape) > 1 else 1 for shape in shapes]
    widths = [shape[-1] if shape else 1 for shape in shapes]
    count = shapes[0][0] if stacked else 1
    shape = [*batch, count * sum(heights) if count else 1, count * sum(widths)]
    if math.prod(shape) >= 2**63:
        raise ValueError(
            'inputs must give a result of fewer than 2**63 elements, but its '
            f'shape is {shape}.'
        )
    sizes = np.array([heights, widths], 'int64')
    if batch or any(block.is_sparse() for block in blocks):
        where, values = _join_entries(blocks, shapes, sizes, shape, stacked)
    else:
        values = _ValuesLayout(blocks)(blocks)
        where = _dense_coordinates(np.tile(sizes, count))
        where = paddle.to_tensor(where, place=values.place)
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
    _require_dynamic_mode()
    blocks, stacked = _gather_blocks(inputs, more, name, batched)
    for i, block in enumerate(blocks):
        if _tensor_kind(block) is None:
            raise TypeError(
                f'inputs[{i}] must be a dense or sparse Tensor, but got '
                f'{_describe_type(block)}.'
            )
    blocks = blocks or [paddle.zeros([1, 0])]
    _check_same_place(blocks)
    return _join_sparse(blocks, stacked, batched)
