"""The public functions block_diag and sparse_block_diag.

This module holds their signatures and docstrings. `_block_diag/` does the work.
"""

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
    Return a matrix with the given blocks on its diagonal and zeros elsewhere.

    Pass the blocks as one sequence, ``block_diag([A, B])``, or one by one,
    ``block_diag(A, B)``. A 0-D block is treated as a 1 x 1 matrix, and a 1-D
    block of length k as a 1 x k matrix. If the only argument is a tensor of
    shape ``[n, h, w]``, it is treated as n blocks of shape ``[h, w]``.

    Args:
        inputs (Iterable[Tensor]|Tensor): The blocks, which must be dense
            tensors on one device. The dtype of a block is bool, uint8, int8,
            int16, int32, int64, float16, bfloat16, float32, float64, complex64
            or complex128. Different dtypes are promoted to a common one.
        name (str|None, optional): See :ref:`api_guide_Name`. Default: None.

    Keyword Args:
        batched (bool, optional): If True, the last two axes of each block are
            a matrix, and any axes before them are batch axes. The batch axes
            of all blocks are broadcast against each other. A single 3-D tensor
            is then one batched block, and not n blocks. Default: False.

    Returns:
        Tensor, a new tensor whose height is the sum of the blocks' heights and
        whose width is the sum of their widths. Any batch axes come first. If
        there are no blocks, its shape is ``[1, 0]``.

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
    # Read an iterator into a list first. to_static(full_graph=False) runs the
    # call below twice, and the second run would find the iterator used up.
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
    Return a sparse matrix with the given blocks on its diagonal.

    The blocks are passed, and their dtypes are promoted, as in
    :ref:`api_paddle_block_diag`. Time and memory grow with the number of stored
    values, and not with the size of the result. This function runs in dynamic
    mode only. If you only need to multiply by the matrix, use
    ``paddle_blockpad.BlockDiag`` instead.

    Args:
        inputs (Iterable[Tensor]|Tensor): The blocks, which may be dense, COO
            or CSR tensors. All must be on one device.
        name (str|None, optional): See :ref:`api_guide_Name`. Default: None.

    Keyword Args:
        batched (bool, optional): If True, the last two axes of each block are
            a matrix, and any axes before them are batch axes. Default: False.

    Returns:
        Tensor, a sparse tensor in COO format with sorted int64 indices. It
        stores every element of a dense block, including the zeros. If a sparse
        block stores several values at one position, they are summed.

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


# Keep to_static from rewriting the source of these functions. On Paddle 3.0 and
# 3.1, a rewritten function loses the defaults of its keyword-only arguments.
paddle.jit.not_to_static(block_diag)
paddle.jit.not_to_static(sparse_block_diag)
