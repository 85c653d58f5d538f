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
    rows: Any, keys: Any, sizes: list[int], causal: bool, dtype: str
) -> Any:
    """Each row of lengths ends with the block that fills the mask."""
    shape = [len(rows), *sizes]
    additive = dtype != 'bool'
    allowed, hidden = np.array([0, -np.inf] if additive else [1, 0], dtype)
    masks = np.full(shape, hidden) if additive else np.zeros(shape, bool)
    pattern: Any = None
    if causal:
        height, width = (max(map(max, x), default=0) for x in (rows, keys))
        triangle = np.tri(height, width, dtype=np.bool_)
        pattern = np.where(triangle, allowed, hidden) if additive else triangle
    for mask, heights, widths in zip(masks, rows, keys):
        top = left = 0
        for height, width in zip(heights, widths):
            block = pattern[:height, :width] if causal else allowed
            mask[top : top + height, left : left + width] = block
            top, left = top + height, left + width
    return masks


def indices_on_host(lengths: list[int], causal: bool) -> Any:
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
    return paddle.arange(0, size + zero, dtype='int64')


def mask_by_ops(
    rows: Tensor, keys: Tensor, queries: Tensor, columns: Tensor, causal: bool
) -> Tensor:
    """`queries` and `columns` are the positions along the mask's two sides."""

    def passed(limits: Tensor, lengths: Tensor) -> Tensor:
        """For each query, the sum of the lengths whose limit it has reached."""
        reached = (queries >= limits.unsqueeze(1)).astype('int64')
        return (reached * lengths.unsqueeze(1)).sum(2, keepdim=True)

    queries, ends = queries.reshape([1, -1, 1]), paddle.cumsum(rows, 1)
    columns = columns.reshape([1, 1, -1])
    left, right = passed(ends, keys), passed(ends - rows, keys)
    # Past a row's total, a query sees all the keys that are left.
    in_tail = queries >= rows.sum(1).reshape([-1, 1, 1])
    right = right + in_tail.astype('int64') * 2**31
    if causal:
        right = paddle.minimum(right, left + queries - passed(ends, rows) + 1)
    return paddle.logical_and(columns >= left, columns < right)


def indices_by_ops(lengths: Tensor, causal: bool) -> Tensor:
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
