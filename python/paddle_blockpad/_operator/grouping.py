"""The sizes of an operator's blocks, and which blocks are computed together.

A group is a set of blocks that one op computes. There are two kinds:

- n small blocks of one size, stacked in a tensor of shape (..., n, h, w).
  Stacking them saves time, because each op costs several microseconds.
- A single block, in a tensor of shape (..., h, w).
"""

from __future__ import annotations

import itertools
import math
import operator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .ops.moves import Permutation

if TYPE_CHECKING:
    from collections.abc import Container, Sequence

    from .._paddle.types import Array

    BlockSize = tuple[int, ...]  # A height and a width.

# Stacking costs a few ops and a copy of the blocks in each call. It pays off
# only for at least this many blocks, of at most this many elements each.
_FEWEST_TO_STACK, _LARGEST_TO_STACK = 4, 64 * 64


class Group(NamedTuple):
    # The indices of the group's blocks, in ascending order.
    members: Sequence[int]
    size: BlockSize
    stacked: bool


def group_by_size(
    sizes: Sequence[BlockSize],
    partners: Sequence[BlockSize] = (),
    alone: Container[int] = (),
) -> list[Group]:
    """Return the groups of blocks that one op can compute together.

    Small blocks of one size form a group if there are enough of them. Any other
    block is a group by itself. The groups are sorted by their first block.

    To group two BlockDiags A and B in the same way, as A @ B needs, pass A's
    block sizes as `sizes` and B's as `partners`. Blocks i and j can share a
    group only if sizes[i] == sizes[j], partners[i] == partners[j], and both of
    these sizes are small.

    A block whose index is in `alone` is always a group by itself.
    """
    groups = []
    alike: dict[Any, list[int]] = {}
    for i, key in enumerate(zip(sizes, partners or sizes)):
        if i in alone:
            groups.append(Group([i], key[0], False))
        else:
            alike.setdefault(key, []).append(i)
    for key, members in alike.items():
        small = all(0 < math.prod(size) <= _LARGEST_TO_STACK for size in key)
        if small and len(members) >= _FEWEST_TO_STACK:
            # Store "all n blocks" as range(n), as a BlockDiag made from one
            # (n, h, w) tensor does. A list would make equal groups look
            # different, because `Group.members` is compared with ==, and
            # [0, 1] == range(2) is False.
            whole = range(len(sizes)) if len(members) == len(sizes) else None
            groups.append(Group(whole or members, key[0], True))
        else:
            groups += [Group([i], key[0], False) for i in members]
    return sorted(groups, key=lambda group: group.members[0])


class Grouping:
    """The sizes of a BlockDiag's blocks, and values derived from those sizes.

    Pass either `sizes`, with an entry for each block, or `groups`, with an
    entry for each set of blocks that are computed together.

    The one that you omit is computed only on first use, because that takes a
    Python loop over all blocks, and the C++ extension rarely needs it.
    """

    def __init__(
        self,
        batch: list[int],
        sizes: list[BlockSize] | None = None,
        groups: list[Group] | None = None,
    ) -> None:
        # `_spans` has one (height, width) for each group, or for each block if
        # `groups` is not given. The spans add up to the size of the matrix.
        if groups:
            self.groups = groups
            self._spans: list[BlockSize] = [
                (len(members) * height, len(members) * width)
                for members, (height, width), _ in groups
            ]
        else:
            self.sizes = self._spans = sizes or []
        self.batch = batch
        self.shape = [*batch, *map(sum, zip(*self._spans))]

    @cached_property
    def groups(self) -> list[Group]:
        return group_by_size(self.sizes)

    @cached_property
    def sizes(self) -> list[BlockSize]:
        return [self.groups[g].size for g in self._group_of_block.tolist()]

    @cached_property
    def T(self) -> Grouping:
        # Use `groups` only if it is already cached, since it is slow to build.
        if 'groups' in vars(self):
            groups = [g._replace(size=g.size[::-1]) for g in self.groups]
            other = Grouping(self.batch, groups=groups)
        else:
            other = Grouping(self.batch, [size[::-1] for size in self.sizes])
        other.T = self
        return other

    @cached_property
    def is_square(self) -> bool:
        return all(itertools.starmap(operator.eq, self._spans))

    @cached_property
    def heights(self) -> list[int]:
        """The number of matrix rows that each group of blocks covers.

        For the number of columns, use `self.T.heights`.
        """
        return [len(members) * size[0] for members, size, _ in self.groups]

    @cached_property
    def elements(self) -> int:
        """The number of elements in all blocks of one matrix of the batch."""
        return sum(len(g.members) * math.prod(g.size) for g in self.groups)

    @cached_property
    def _group_of_block(self) -> Array:
        found = np.empty(sum(len(g.members) for g in self.groups), 'int64')
        for g, (members, _, _) in enumerate(self.groups):
            found[members] = g
        return found

    @cached_property
    def sort_rows(self) -> Permutation | None:
        """The permutation that brings the rows of each group together.

        It puts the matrix rows of `groups[0]` first, then those of `groups[1]`,
        and so on. It is None if the rows are already in that order.
        """
        if len(self.groups) == 1 or (np.diff(self._group_of_block) >= 0).all():
            return None
        rows = self._group_of_block.repeat([h for h, _ in self.sizes])
        return Permutation(rows.argsort(kind='stable'))
