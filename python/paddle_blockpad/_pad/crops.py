"""The crops of a pad in a graph, where any size or amount may be a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._paddle import graph
from .._paddle.sizes import sizes_of

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Windows


def windows_of(x: Tensor, amounts: Amounts, strict: bool) -> Windows:
    """If `strict`, the crops must fit in x without its fills."""
    cropped = {
        i // 2
        for i, amount in enumerate(amounts)
        if not isinstance(amount, int) or amount < 0
    }
    sizes, windows = sizes_of(x) if cropped else [], {}
    for axis in sorted(cropped):
        pair = amounts[2 * axis : 2 * axis + 2]
        added = list(map(graph.positive_part, pair))
        kept = graph.total(sizes[axis], *(a - b for a, b in zip(pair, added)))
        size = graph.total(graph.not_negative(kept) if strict else kept, *added)
        start = added[0] - pair[0]
        windows[axis] = start, size if strict else graph.not_negative(size)
    return windows
