"""Masks and indices in Paddle's ops, for graphs and for other devices.

A mask uses only ops that ONNX has.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle import graph
from .._paddle.releases import release

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .._paddle.types import Shape, Size


def rectangular(rows: Sequence[Shape]) -> list[list[Size]]:
    """Rows of lengths, made equally long with zeros."""
    count = max([1, *map(len, rows)])
    return [[*row, *[0] * (count - len(row))] for row in rows]


def as_tensor(rows: list[list[Size]] | Tensor) -> Tensor:
    """Rows of lengths, in a graph."""
    release.guard_freed_values()
    if not isinstance(rows, list):
        return rows
    rows = rectangular(rows)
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


def positions(
    lengths: Tensor, size: Size | None = None, faults: Size = 0
) -> Tensor:
    """0, 1, ... up to `size`, or else the largest total of a row.

    It fails at run time for a negative length, or a total above the size.
    """
    totals = lengths.sum(-1)
    size = paddle.tensor.max(totals) if size is None else size
    for wrong in (lengths < 0, totals > size):
        faults = graph.total(faults, paddle.cast(wrong, 'int64').sum())
    # The predictor would drop the negation of the sum itself
    # (onednn-lost-scale.md), so this negates a comparison.
    zero = graph.not_negative(0 - paddle.cast(faults > 0, 'int64'))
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
        """Where each query's block ends. The filler ends with the mask."""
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
        right = left + queries + one - passed(ends, rows)
        right = right - graph.positive_part(right - end)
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
