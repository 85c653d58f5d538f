"""block_diag and sparse_block_diag."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, overload

import paddle

from ._block_diag import dispatch

if TYPE_CHECKING:
    from collections.abc import Iterable

    from paddle import Tensor


__all__ = ['block_diag', 'sparse_block_diag']


@overload
def block_diag(
    inputs: Iterable[Tensor] = ...,
    name: str | None = ...,
    *,
    batched: bool = ...,
) -> Tensor: ...


@overload
def block_diag(
    *inputs: Tensor, name: str | None = ..., batched: bool = ...
) -> Tensor: ...


def block_diag(
    inputs: Any = (), *more: Any, name: str | None = None, batched: bool = False
) -> Tensor:
    """
    Lay tensors along the diagonal of a matrix that is zero elsewhere.

    Pass the blocks as one sequence, ``block_diag([A, B])``, or one by one,
    ``block_diag(A, B)``. A 0-D block counts as 1 x 1, and a 1-D block of
    length k as 1 x k. A lone tensor of shape ``[n, h, w]`` counts as n blocks.
    With no blocks the result has shape ``[1, 0]``.

    Args:
        inputs (Iterable[Tensor]|Tensor): The blocks: dense tensors on one
            device, of dtype bool, uint8, int8, int16, int32, int64, float16,
            bfloat16, float32, float64, complex64 or complex128. Mixed dtypes
            are promoted to a common one.
        name (str|None, optional): See :ref:`api_guide_Name`. Default: None.

    Keyword Args:
        batched (bool, optional): Whether the axes before the last two of each
            block are a batch. They broadcast against each other, and a lone
            tensor is one block. Default: False.

    Returns:
        Tensor, a new one, as high and as wide as all the blocks together.

    Examples:
        .. code-block:: python

            >>> import paddle

            >>> a = paddle.to_tensor([[1, 2], [3, 4]])
            >>> b = paddle.to_tensor([5, 6])
            >>> print(paddle.block_diag([a, b]).numpy())
            [[1 2 0 0]
             [3 4 0 0]
             [0 0 5 6]]
            >>> print(paddle.block_diag(b, paddle.to_tensor(0.5)).tolist())
            [[5.0, 6.0, 0.0], [0.0, 0.0, 0.5]]
            >>> batch = paddle.ones([8, 2, 2], 'int64')
            >>> print(list(paddle.block_diag(batch, b, batched=True).shape))
            [8, 3, 4]
    """
    # SOT runs a recorded call twice, which would use up an iterator.
    if isinstance(inputs, Iterator):
        inputs = list(inputs)
    return dispatch.block_diag(inputs, more, name, batched)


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
    values, not the size of the result. It runs in dynamic mode only. To
    multiply by the matrix, use ``paddle_blockpad.BlockDiag`` instead.

    Args:
        inputs (Iterable[Tensor]|Tensor): The blocks: dense, COO or CSR tensors
            on one device.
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
    return dispatch.sparse_block_diag(inputs, more, name, batched)


# Rewriting their source would lose the keyword defaults (3.0 and 3.1).
paddle.jit.not_to_static(block_diag)
paddle.jit.not_to_static(sparse_block_diag)
