"""Arithmetic on the amounts of a pad, which say how many elements to add.

The amounts are a flat list with a (before, after) pair for each axis of the
input, starting at the first axis. For example, [0, 0, 1, 2] adds one column on
the left of a matrix and two on the right. A negative amount crops, which means
that it removes elements. In a graph, an amount may be a 0-D tensor.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._paddle import size_math
from .._paddle.sizes import are_ints, is_zero, run_time_shape

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .._paddle.types import Amounts, Size


def pair_of(amounts: Amounts, axis: int) -> Amounts:
    return amounts[2 * axis : 2 * axis + 2]


def padded_axes(amounts: Amounts) -> list[int]:
    """Return the axes that the pad may change, from first to last."""
    return sorted({i // 2 for i, n in enumerate(amounts) if not is_zero(n)})


def may_crop(amounts: Amounts) -> bool:
    return not are_ints(amounts) or min(amounts) < 0


def padded_shape(shape: Sequence[int], amounts: Amounts) -> list[int]:
    """Return the shape of the result, with -1 for each unknown size."""
    pairs = (pair_of(amounts, axis) for axis in range(len(shape)))
    return [
        size + sum(pair) if size != -1 and are_ints(pair) else -1
        for size, pair in zip(shape, pairs)
    ]


def shrinking_axes_first(amounts: Amounts) -> list[int]:
    """Return the padded axes in the order in which to pad them one by one.

    The axes that get shorter come first, so that no intermediate tensor is much
    larger than both the input and the result. Apart from that, the order is
    from the last axis to the first.
    """

    def grows(axis: int) -> bool:
        pair = pair_of(amounts, axis)
        return not are_ints(pair) or sum(pair) >= 0

    return sorted(padded_axes(amounts), key=lambda axis: (grows(axis), -axis))


def checked_length(x: Tensor, axis: int, pair: Amounts, strict: bool) -> Size:
    """Return the length that `axis` has after it is padded by `pair`.

    The length is computed when the graph runs, and the graph raises if it is
    negative. If `strict` is true, the graph also raises if the negative amounts
    remove more elements than x has. For example, [-5, 4] on 3 elements raises
    if `strict` is true, and otherwise gives length 2.
    """
    size = run_time_shape(x)[axis]
    if not strict:
        return size_math.not_negative(size_math.add_sizes(size, *pair))
    added = list(map(size_math.positive_part, pair))
    kept = size_math.add_sizes(
        size, *(n - plus for n, plus in zip(pair, added))
    )
    return size_math.add_sizes(size_math.not_negative(kept), *added)
