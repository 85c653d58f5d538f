"""Build masks and their indices from Paddle's ops.

This module is used in graphs, and for eager masks on devices other than the
CPU. The mask uses only ops that can be exported to ONNX.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle import size_math
from .._paddle.releases import release

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .._paddle.types import Shape, Size


def rectangular(rows: Sequence[Shape]) -> list[list[Size]]:
    """Return the lists in `rows`, padded with zeros to one common length.

    For example, [[2, 1], [3]] gives [[2, 1], [3, 0]]. The numbers are sequence
    lengths, and a sequence of length 0 does not change the mask.
    """
    count = max([1, *map(len, rows)])
    return [[*row, *[0] * (count - len(row))] for row in rows]


def as_tensor(rows: list[list[Size]] | Tensor) -> Tensor:
    """Return the rows of lengths as one 2-D int64 tensor of the graph."""
    release.guard_freed_values()
    if not isinstance(rows, list):
        return rows
    rows = rectangular(rows)
    if all(isinstance(n, int) for row in rows for n in row):
        return paddle.to_tensor(np.array(rows, 'int64'))
    cells = [paddle.full([1], n, 'int64') for row in rows for n in row]
    return paddle.concat(cells).reshape([len(rows), -1])


def key_faults(rows: Tensor, keys: Tensor, causal: str | None) -> Tensor:
    """Return a 0-D tensor that is positive if the key lengths are invalid.

    `rows` holds the number of queries in each sequence, and `keys` holds the
    number of keys. `keys` is invalid if its shape differs from that of `rows`,
    or if a sequence has so few keys that one of its queries gets none.

    To make the graph raise at run time, call positions(faults=key_faults(...)).
    """
    # Compare the shapes explicitly. Otherwise Paddle would silently broadcast a
    # single key length to all the sequences.
    unequal = paddle.shape(rows) != paddle.shape(keys)
    least = rows if causal == 'lower_right' else (rows > 0).astype('int64')
    return unequal.astype('int64').sum() + (keys < least).astype('int64').sum()


def positions(
    lengths: Tensor, size: Size | None = None, faults: Size = 0
) -> Tensor:
    """Return arange(size), and raise at run time if the lengths are invalid.

    lengths[i] holds the sequence lengths of mask i. They are invalid if one is
    negative, or if their sum exceeds `size`. By default, `size` is the largest
    such sum.

    `faults` is the number of errors that the caller's own checks have found.
    The graph also raises if that number is positive.
    """
    totals = lengths.sum(-1)
    size = paddle.tensor.max(totals) if size is None else size
    for wrong in (lengths < 0, totals > size):
        faults = size_math.add_sizes(faults, paddle.cast(wrong, 'int64').sum())
    # `not_negative` raises at run time if its argument is negative. Pass it -1
    # if any check has failed, and 0 otherwise.
    #
    # Do not simplify the argument to `-faults`. `faults` comes straight from
    # an integer addition, and Paddle's inference engine silently drops a
    # negation in that position (Paddle 3.0 to 3.3; onednn-lost-scale.md).
    zero = size_math.not_negative(0 - paddle.cast(faults > 0, 'int64'))
    # Add `zero` to the size, or Paddle would remove the check as dead code.
    return paddle.arange(0, size_math.add_sizes(size, zero), dtype='int64')


def mask_by_ops(
    heights: Tensor,
    widths: Tensor,
    queries: Tensor,
    columns: Tensor,
    causal: str | None,
) -> Tensor:
    """Return a batch of bool masks, of shape (batch, height, width).

    Each mask has n blocks, one for each sequence. The arguments are:

        heights: The height of each block, of shape (batch, n).
        widths: The width of each block, of shape (batch, n).
        queries: The mask's row indices, arange(height). Each row is a query.
        columns: The mask's column indices, arange(width). Each one is a key.

    The blocks need not fill the mask. The positions left over, called the
    filler, form one more block.

    The arithmetic never mixes a Python number with a tensor. That would create
    a `scale` op, which paddle2onnx exports in float32, so large positions would
    be rounded.
    """

    def sum_up_to_query(limits: Tensor, lengths: Tensor) -> Tensor:
        """For each q in `queries`, sum the lengths[i] whose limits[i] <= q.

        For example, take two blocks of heights 2 and 3, and let q = 3, which is
        a row of the second block. With the blocks' ends [2, 5] as `limits`, the
        sum is lengths[0]. With their starts [0, 2], it is the sum of both.
        """
        reached = (queries >= limits.unsqueeze(1)).astype('int64')
        return (reached * lengths.unsqueeze(1)).sum(2, keepdim=True)

    def end_of_block(lengths: Tensor, axis_positions: Tensor) -> Tensor:
        """Return, for each query, the row or column where its block ends.

            end_of_block(heights, queries): the row just below the block.
            end_of_block(widths, columns): the column just right of the block.

        For a query after the last sequence (`in_filler`), the block ends at the
        edge of the mask, which is len(axis_positions).
        """
        end, size = (
            sum_up_to_query(ends - heights, lengths),
            paddle.ones_like(axis_positions).sum(),
        )
        return end + in_filler * (size - end)

    queries, ends = queries.reshape([1, -1, 1]), paddle.cumsum(heights, 1)
    columns, one = columns.reshape([1, 1, -1]), paddle.ones_like(queries)
    in_filler = (queries >= heights.sum(1).reshape([-1, 1, 1])).astype('int64')
    # Each query attends to the keys in the range [left, right).
    left, end = sum_up_to_query(ends, widths), end_of_block(widths, columns)
    right = end
    if causal == 'lower_right':
        right = end + queries + one - end_of_block(heights, queries)
    elif causal:
        right = left + queries + one - sum_up_to_query(ends, heights)
        # Compute min(right, end) without paddle.minimum, because ONNX's Min
        # does not accept integers below opset 12.
        right = right - size_math.positive_part(right - end)
    # Give every query at least one key, or softmax would return NaN for it.
    # Only a query after the last sequence can have none. Its range becomes
    # [end - 1, end), which is the mask's last column.
    keyless = (right <= left).astype('int64')
    left = left + keyless * (end - one - left)
    right = right + keyless * (end - right)
    return paddle.logical_and(columns >= left, columns < right)


def indices_by_ops(lengths: Tensor, causal: str | None) -> Tensor:
    """Return the indices of the mask's True entries, with shape (2, count)."""
    rows, sizes = positions(lengths), lengths.reshape([-1])
    # In each row of the mask, the True entries are adjacent. Find the column of
    # the first one (`lefts`), and how many there are (`widths`).
    ends = paddle.cumsum(sizes, 0)
    blocks = paddle.searchsorted(ends, rows, right=True)
    lefts = paddle.gather(ends - sizes, blocks)
    widths = rows - lefts + 1 if causal else paddle.gather(sizes, blocks)
    # Number the True entries in row-major order. For widths [2, 2, 1], row_ends
    # is [2, 4, 5], so entries 0 to 4 lie in rows [0, 0, 1, 1, 2].
    entries = paddle.arange(0, widths.sum(), dtype='int64')
    row_ends = paddle.cumsum(widths, 0)
    entry_rows = paddle.searchsorted(row_ends, entries, right=True)
    # row_starts[r] is the number of the first entry in row r. So entry e of
    # row r lies in column lefts[r] + (e - row_starts[r]).
    row_starts = row_ends - widths
    columns = entries + paddle.gather(lefts - row_starts, entry_rows)
    return paddle.stack([entry_rows, columns])
