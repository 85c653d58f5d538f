"""The public block_diag."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, overload

import paddle
from paddle.framework import in_dynamic_mode

from .block_args import _check_dense_blocks, _check_same_place, _gather_blocks
from .block_eager import _BlockLayout, _StackLayout
from .block_graph import _block_diag_graph, _block_diag_stack_graph

if TYPE_CHECKING:
    from collections.abc import Iterable

    from paddle import Tensor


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
    return _block_diag(inputs, more, name, batched)


def _block_diag(
    inputs: Any, more: tuple[Any, ...], name: str | None, batched: bool
) -> Tensor:
    blocks, stacked = _gather_blocks(inputs, more, name, batched)
    if not blocks:
        return paddle.zeros([1, 0])
    _check_dense_blocks(blocks)
    if not in_dynamic_mode():
        if stacked:
            return _block_diag_stack_graph(blocks[0])
        return _block_diag_graph(blocks, batched)
    if stacked:
        return _StackLayout(blocks[0])(blocks)
    _check_same_place(blocks)
    return _BlockLayout(blocks, batched)(blocks)


# SOT steps into block_diag, and records a function of this module as one call.
_block_diag.__module__ = 'paddle.nn.functional'
