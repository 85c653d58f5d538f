"""Block patterns from lengths: in NumPy, and in Paddle's ops.

Those run in a graph and on other devices. A mask uses only ops that ONNX has.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from ..compat import freed_values, graph
from .sparse import run_positions

if TYPE_CHECKING:
    from paddle import Tensor


def mask_on_host(
    rows: Any, keys: Any, sizes: list[int], causal: str | None, dtype: str
) -> Any:
    """Each row of lengths ends with the block that fills the mask."""
    shape = [len(rows), *sizes]
    additive = dtype != 'bool'
    allowed, hidden = np.array([0, -np.inf] if additive else [1, 0], dtype)
    masks = np.full(shape, hidden) if additive else np.zeros(shape, bool)
    pattern: Any = None
    from_right = causal == 'lower_right'
    if causal:
        height, width = (max(map(max, x), default=0) for x in (rows, keys))
        offset = width - height if from_right else 0
        triangle = np.tri(height, width, offset, np.bool_)
        pattern = np.where(triangle, allowed, hidden) if additive else triangle
    for mask, heights, widths in zip(masks, rows, keys):
        top = left = 0
        for height, width in zip(heights, widths):
            if not from_right:
                block = pattern[:height, :width] if causal else allowed
            else:
                block = pattern[::-1, ::-1][:height, :width][::-1, ::-1]
            mask[top : top + height, left : left + width] = block
            top, left = top + height, left + width
        # The filler's queries that have no key see the last one.
        keyless = height - width if from_right or not width else 0
        if keyless > 0:
            mask[top - height : top - height + keyless, -1:] = allowed
    return masks


def indices_on_host(lengths: list[int], causal: str | None) -> Any:
    sizes = np.array(lengths, 'int64')
    lefts = (sizes.cumsum() - sizes).repeat(sizes)
    rows = np.arange(len(lefts))
    return run_positions(
        lefts, rows - lefts + 1 if causal else sizes.repeat(sizes)
    )


def filled(rows: list[Any]) -> list[Any]:
    """Rows of lengths, made equally long with zeros."""
    count = max([1, *map(len, rows)])
    return [[*row, *[0] * (count - len(row))] for row in rows]


def as_tensor(rows: Any) -> Tensor:
    """Rows of lengths, in a graph."""
    freed_values.guard()
    if not isinstance(rows, list):
        return rows
    rows = filled(rows)
    if all(isinstance(n, int) for row in rows for n in row):
        return paddle.to_tensor(np.array(rows, 'int64'))
    cells = [paddle.full([1], n, 'int64') for row in rows for n in row]
    return paddle.concat(cells).reshape([len(rows), -1])


def key_faults(rows: Tensor, keys: Tensor, causal: str | None) -> Tensor:
    """Not 0 if the shapes differ, or if some query has no key."""
    # Paddle would broadcast one width to all the lengths.
    unequal = paddle.shape(rows) != paddle.shape(keys)
    least = rows if causal == 'lower_right' else (rows > 0).astype('int64')
    return unequal.astype('int64').sum() + (keys < least).astype('int64').sum()


def positions(lengths: Tensor, size: Any = None, faults: Any = 0) -> Tensor:
    """0, 1, ... up to `size`, or else the largest total of a row.

    It fails at run time for a negative length, or a total above the size.
    """
    totals = lengths.sum(-1)
    size = paddle.tensor.max(totals) if size is None else size
    for wrong in (lengths < 0, totals > size):
        faults = faults + wrong.astype('int64').sum()
    # Negated directly, the sum would stay positive (onednn-lost-scale.md).
    zero = graph.not_negative(0 - (faults > 0).astype('int64'))
    return paddle.arange(0, graph.total(size, zero), dtype='int64')


def mask_by_ops(
    rows: Tensor,
    keys: Tensor,
    queries: Tensor,
    columns: Tensor,
    causal: str | None,
) -> Tensor:
    """`queries` and `columns` are the positions along the mask's two sides.

    No number meets a tensor here, since paddle2onnx would add them in float32.
    """

    def passed(limits: Tensor, lengths: Tensor) -> Tensor:
        """For each query, the sum of the lengths whose limit it has reached."""
        reached = (queries >= limits.unsqueeze(1)).astype('int64')
        return (reached * lengths.unsqueeze(1)).sum(2, keepdim=True)

    def end_of_block(lengths: Tensor, places: Tensor) -> Tensor:
        """The filler's is the mask's own."""
        end, size = passed(ends - rows, lengths), paddle.ones_like(places).sum()
        return end + in_filler * (size - end)

    queries, ends = queries.reshape([1, -1, 1]), paddle.cumsum(rows, 1)
    columns, one = columns.reshape([1, 1, -1]), paddle.ones_like(queries)
    in_filler = (queries >= rows.sum(1).reshape([-1, 1, 1])).astype('int64')
    # Each query sees the keys from `left` up to `right`.
    left, end = passed(ends, keys), end_of_block(keys, columns)
    right = end
    if causal == 'lower_right':
        right = end + queries + one - end_of_block(rows, queries)
    elif causal:
        right = paddle.minimum(end, left + queries + one - passed(ends, rows))
    # The filler's queries that have no key see the last one.
    keyless = (right <= left).astype('int64')
    left = left + keyless * (end - one - left)
    right = right + keyless * (end - right)
    return paddle.logical_and(columns >= left, columns < right)


def indices_by_ops(lengths: Tensor, causal: str | None) -> Tensor:
    rows, sizes = positions(lengths), lengths.reshape([-1])
    ends = paddle.cumsum(sizes, 0)
    blocks = paddle.searchsorted(ends, rows, right=True)
    lefts = paddle.gather(ends - sizes, blocks)
    widths = rows - lefts + 1 if causal else paddle.gather(sizes, blocks)
    entries = paddle.arange(0, widths.sum(), dtype='int64')
    row_ends = paddle.cumsum(widths, 0)
    rows = paddle.searchsorted(row_ends, entries, right=True)
    shifts = paddle.gather(lefts - (row_ends - widths), rows)
    return paddle.stack([rows, entries + shifts])
