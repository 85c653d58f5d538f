"""Bringing two operators to the same groups, for a sum, product or solution."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._paddle.sizes import broadcast_shapes
from . import arguments
from .storage import Listed, group_by_size

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from .._paddle.types import Shape
    from .storage import Group, Side


def _grouping(groups: list[Group]) -> list[tuple[Sequence[int], bool]]:
    return [(members, stacked) for members, _, stacked in groups]


def _regrouped(side: Side, others: list[tuple[int, ...]]) -> Side:
    storage, tensors = side
    groups = group_by_size(storage.sizes(), others)
    if _grouping(groups) == _grouping(storage.groups):
        return side
    regrouped = Listed(groups, storage.batch, storage.transposed)
    return regrouped, storage.blocks(tensors)


def aligned(
    left: Side, right: Side, fit: Callable[[Shape, Shape], bool], symbol: str
) -> list[Side]:
    """Each pair of blocks must `fit`. Errors call the operation `symbol`."""
    arguments.check_batch('the other side', right[0].shape, left[0].shape)
    if _grouping(left[0].groups) != _grouping(right[0].groups):
        sizes = left[0].sizes(), right[0].sizes()
        arguments.check_fit(fit, symbol, *map(enumerate, sizes))
        left, right = _regrouped(left, sizes[1]), _regrouped(right, sizes[0])
    firsts = (
        [(group.members[0], group.size) for group in storage.groups]
        for storage, _ in (left, right)
    )
    arguments.check_fit(fit, symbol, *firsts)
    return [left, right]


def product_elements(left: Side, right: Side) -> int:
    """The number of elements in the blocks of aligned operators' product."""
    groups = zip(left[0].groups, right[0].groups)
    count = sum(len(a.members) * a.size[0] * b.size[1] for a, b in groups)
    batch = broadcast_shapes(left[0].batch, right[0].batch)
    return count * math.prod(max(size, 0) for size in batch)
