"""The entries: check the arguments, and pick the kernel, eager or a graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, overload

import paddle
from paddle import in_dynamic_mode

from .arguments.blocks import promoted_dtype, read_blocks
from .arguments.padding import SKIPPED_AXES, check_crops, read_call
from .compat import autocast, eager, hooks
from .compat.sparse import coo_tensor
from .compat.to_static import one_call
from .native.choice import choose
from .ops import (
    block_diag as in_eager_mode,
    block_diag_graph,
    pad,
    pad_graph,
    sparse,
)

if TYPE_CHECKING:
    from collections.abc import Iterable

    from paddle import Tensor

__all__ = ['block_diag', 'sparse_block_diag']

# Not at the first call, where SOT would trace pathlib and fail (2.6).
kernel: Any = choose().kernel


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


@one_call
def _block_diag(
    inputs: Any, more: tuple[Any, ...], name: str | None, batched: bool
) -> Tensor:
    if kernel and batched is False and in_dynamic_mode():
        # The usual call needs no check in Python; the kernel declines others.
        out = kernel.join((inputs, *more) if more else inputs, False)
        if out is not None:
            return out
    blocks, shapes, batch, stacked, dtype = read_blocks(
        inputs, more, name, batched
    )
    if autocast.is_on():
        blocks = list(map(autocast.cast, blocks))
        inputs = blocks[0] if stacked else blocks
        with autocast.suspended():
            return _block_diag(inputs, (), name, batched)
    if not in_dynamic_mode():
        dtype = promoted_dtype(blocks)
        if stacked:
            return block_diag_graph.join_stack(blocks[0], dtype)
        return block_diag_graph.join(blocks, batch, dtype)
    if stacked:
        out = kernel and kernel.join_stack(blocks[0])
        return in_eager_mode.join_stack(blocks[0]) if out is None else out
    if dtype:
        blocks = [hooks.cast(block, dtype) for block in blocks]
    out = kernel and kernel.join(blocks, True)
    return in_eager_mode.join(blocks, shapes, batch) if out is None else out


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
    _require_dynamic_mode()
    if kernel and batched is False:
        if entries := kernel.join_entries((inputs, *more) if more else inputs):
            return coo_tensor(*entries)
    return sparse.join(*read_blocks(inputs, more, name, batched, sparse=True))


@one_call  # SOT claims to be in dynamic mode, except in such a call.
def _require_dynamic_mode() -> None:
    if not in_dynamic_mode():
        raise NotImplementedError(
            'paddle.sparse.block_diag runs in dynamic mode only. In a graph, '
            'use paddle.block_diag, or paddle_blockpad.BlockDiag for products.'
        )


# Rewriting their source would lose the keyword defaults (3.0 and 3.1).
paddle.jit.not_to_static(block_diag)
paddle.jit.not_to_static(sparse_block_diag)


@one_call
def zero_pad(
    x: Any, input: Any, padding: Any, data_format: str, n_dim: int
) -> Tensor:
    """The forward pass of the layers."""
    if input is not None:
        if x is not None:
            raise ValueError("Pass 'x' or its alias 'input', but not both.")
        x = input
    if kernel and in_dynamic_mode():
        # The usual call needs no check in Python; the kernel declines others.
        if (skipped := SKIPPED_AXES.get((n_dim, data_format))) is not None:
            if (out := kernel.pad_last_axes(x, padding, skipped)) is not None:
                return out
    return pad_axes(x, *read_call(x, padding, data_format, n_dim))


def pad_axes(
    x: Tensor,
    amounts: list[Any],
    channels_last: bool,
    value: float | Tensor | None = None,
    strict: bool = True,
) -> Tensor:
    """Pad each axis by a checked pair, with `value` or else with zeros.

    Only in a graph may the value be a tensor. Unless `strict`, a crop may reach
    into the fill opposite.
    """
    if kernel and in_dynamic_mode():
        fill = None if value is None else eager.full(x, [1], value)
        if (out := kernel.pad(x, amounts, fill)) is not None:
            return out
    if autocast.is_on():
        x = autocast.cast(x)
        with autocast.suspended():
            return pad_axes(x, amounts, channels_last, value, strict)
    value = 0.0 if value is None else value
    if in_dynamic_mode():
        if min(amounts) < 0:
            check_crops(x, amounts, strict)
        return pad.pad(x, amounts, value)
    check_crops(x, amounts, strict)
    return pad_graph.pad(x, amounts, value, channels_last, strict)
