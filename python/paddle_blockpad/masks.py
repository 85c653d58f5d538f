"""The pattern of a block-diagonal matrix, from the lengths of its blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .compat import eager, graph
from .compat.tensors import describe, dtype_name, is_eager, kind_of
from .compat.to_static import one_call
from .ops.sparse import run_positions

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


def _listed(lengths: Any) -> Sequence[int]:
    if isinstance(lengths, np.ndarray):
        lengths = lengths.tolist()
    if not isinstance(lengths, (list, tuple, range)):
        raise TypeError(
            f'lengths must be a list or a Tensor, but got {describe(lengths)}.'
        )
    for i, length in enumerate(lengths):
        if isinstance(length, bool) or not isinstance(
            length, (int, np.integer)
        ):
            raise TypeError(
                f'lengths[{i}] must be an integer, but got {describe(length)}.'
            )
    return list(map(int, lengths))


def _read(lengths: Any, causal: Any) -> Any:
    """The checked lengths: ints in eager mode, and a tensor in a graph."""
    if not isinstance(causal, (bool, np.bool_)):
        raise TypeError(f'causal must be a bool, but got {causal!r}.')
    if kind_of(lengths) != 'dense':
        sizes = _listed(lengths)
    elif (dtype := dtype_name(lengths)) not in ('int32', 'int64'):
        raise TypeError(f'lengths must be int32 or int64, but got {dtype}.')
    elif lengths.ndim != 1:
        raise ValueError(
            f'lengths must be 1-D, but got shape {list(lengths.shape)}.'
        )
    elif paddle.in_dynamic_mode():
        sizes = lengths.numpy().tolist()
    else:
        return graph.variable(lengths).astype('int64')
    for i, size in enumerate(sizes):
        if not 0 <= size < 2**31:
            raise ValueError(
                f'lengths[{i}] must be from 0 to 2**31 - 1, but got {size}.'
            )
    if paddle.in_dynamic_mode():
        return sizes
    return paddle.to_tensor(np.array(sizes, 'int64'))


def _beside(lengths: Any, array: Any) -> Tensor:
    """The array as a tensor on the device of `lengths`."""
    like = lengths if is_eager(lengths) else paddle.empty([1])
    return eager.from_numpy(array, like.place)


def _positions(lengths: Tensor) -> Tensor:
    """0, 1, ... up to the total. A negative length fails at run time."""
    negatives = (lengths < 0).astype('int64').sum()
    total = lengths.sum() + graph.not_negative(0 - negatives)
    return paddle.arange(0, total, dtype='int64')


def block_diag_mask(
    lengths: Sequence[int] | Tensor, causal: bool = False
) -> Tensor:
    """
    The bool matrix with a square block of True for each length.

    Args:
        lengths (Sequence[int]|Tensor): A list, or a 1-D int32 or int64 tensor.
            Zeros are allowed.
        causal (bool, optional): Whether to keep just the lower triangle.

    Examples:
        .. code-block:: python

            >>> from paddle_blockpad import block_diag_mask

            >>> mask = block_diag_mask([2, 1], causal=True)
            >>> print(mask.astype('int32').tolist())
            [[1, 0, 0], [1, 1, 0], [0, 0, 1]]
    """
    return _mask(lengths, causal)


@one_call
def _mask(lengths: Any, causal: bool) -> Tensor:
    sizes = _read(lengths, causal)
    if paddle.in_dynamic_mode():
        mask, start = np.zeros([sum(sizes)] * 2, bool), 0
        pattern = np.tri(max([0, *sizes]), dtype=bool) if causal else None
        for size in sizes:
            block = True if pattern is None else pattern[:size, :size]
            mask[start : start + size, start : start + size] = block
            start += size
        return _beside(lengths, mask)
    # Only ops that ONNX has too.
    positions = _positions(sizes)
    passed = positions.unsqueeze(1) >= paddle.cumsum(sizes, 0).unsqueeze(0)
    blocks = passed.astype('int64').sum(1)
    same = blocks.unsqueeze(1) == blocks.unsqueeze(0)
    if not causal:
        return same
    earlier = positions.unsqueeze(1) >= positions.unsqueeze(0)
    return paddle.logical_and(same, earlier)


def block_diag_indices(
    lengths: Sequence[int] | Tensor, causal: bool = False
) -> Tensor:
    """
    Where ``block_diag_mask`` is True: int64 rows and columns, shape (2, count).

    They are in row-major order, and memory is linear in their count.

    Examples:
        .. code-block:: python

            >>> from paddle_blockpad import block_diag_indices

            >>> where = block_diag_indices([2, 1], causal=True)
            >>> print(where.tolist())
            [[0, 1, 1, 2], [0, 0, 1, 2]]
    """
    return _indices(lengths, causal)


@one_call
def _indices(lengths: Any, causal: bool) -> Tensor:
    sizes = _read(lengths, causal)
    if paddle.in_dynamic_mode():
        sizes = np.array(sizes, 'int64')
        lefts = (sizes.cumsum() - sizes).repeat(sizes)
        if causal:
            widths = np.arange(1, len(lefts) + 1) - lefts
        else:
            widths = sizes.repeat(sizes)
        return _beside(lengths, run_positions(lefts, widths))
    rows, ends = _positions(sizes), paddle.cumsum(sizes, 0)
    blocks = paddle.searchsorted(ends, rows, right=True)
    lefts = paddle.gather(ends - sizes, blocks)
    widths = rows - lefts + 1 if causal else paddle.gather(sizes, blocks)
    entries = paddle.arange(0, widths.sum(), dtype='int64')
    row_ends = paddle.cumsum(widths, 0)
    rows = paddle.searchsorted(row_ends, entries, right=True)
    shifts = paddle.gather(lefts - (row_ends - widths), rows)
    return paddle.stack([rows, entries + shifts])
