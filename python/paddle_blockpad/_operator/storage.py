"""The blocks of a BlockDiag, grouped by size so that one op serves many.

A group's tensor is (..., n, h, w) if it is stacked, and else (..., h, w).
"""

from __future__ import annotations

import abc
import functools
import itertools
import math
import operator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import paddle

from .._paddle import graph
from .._paddle.sizes import are_ints, broadcast_shapes, is_zero, sizes_of
from .._paddle.tensors import as_dtype, kind_of
from ..native import chosen_arithmetic as chosen
from .ops.any_mode import concat, full, reshape, split
from .permutation import Permutation

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .._paddle.types import Array, Shape


# Stacking takes a few more ops, and a copy of the blocks in each call.
_FEWEST_TO_STACK, _LARGEST_TO_STACK = 4, 64 * 64


class Group(NamedTuple):
    members: Sequence[int]  # The numbers of its blocks, ascending.
    size: tuple[int, ...]
    stacked: bool


def group_by_size(
    sizes: Sequence[tuple[int, ...]], others: Sequence[tuple[int, ...]] = ()
) -> list[Group]:
    """With `others`, groups that suit blocks of those sizes too."""
    alike: dict[Any, list[int]] = {}
    for i, key in enumerate(zip(sizes, others or sizes)):
        alike.setdefault(key, []).append(i)
    groups = []
    for key, members in alike.items():
        small = all(0 < math.prod(size) <= _LARGEST_TO_STACK for size in key)
        if small and len(members) >= _FEWEST_TO_STACK:
            whole = len(members) == len(sizes)
            # A range compares equal to the members of a Stacked storage.
            groups.append(
                Group(range(len(sizes)) if whole else members, key[0], True)
            )
        else:
            groups += [Group([i], key[0], False) for i in members]
    return sorted(groups, key=lambda group: group.members[0])


class Storage(abc.ABC):
    """Where an operator's blocks lie, and how its tensors hold them.

    If `transposed`, the tensors hold the transposes of the blocks. The methods
    that take the tensors leave that transposing to the caller.
    """

    def __init__(
        self, groups: list[Group], batch: list[int], transposed: bool = False
    ) -> None:
        self.groups, self.batch, self.transposed = groups, batch, transposed

    @cached_property
    def T(self) -> Storage:
        groups = [g._replace(size=g.size[::-1]) for g in self.groups]
        other = self._with(groups, not self.transposed)
        vars(other)['T'] = self
        return other

    def _with(self, groups: list[Group], transposed: bool) -> Storage:
        return type(self)(groups, self.batch, transposed)

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """For what other modules work out from the sizes alone."""
        return {}

    @property
    def stored(self) -> Storage:
        """This storage or its transpose: whichever has the tensors' sizes."""
        return self.T if self.transposed else self

    @cached_property
    def heights(self) -> list[int]:
        """Each group's number of rows. Its columns are the rows of T."""
        return [len(members) * size[0] for members, size, _ in self.groups]

    @cached_property
    def shape(self) -> list[int]:
        return [*self.batch, sum(self.heights), sum(self.T.heights)]

    @cached_property
    def elements(self) -> int:
        """The number of elements in all blocks; 0 for an unknown batch."""
        each = (
            len(members) * math.prod(size) for members, size, _ in self.groups
        )
        return sum(each) * math.prod(max(size, 0) for size in self.batch)

    @cached_property
    def oblong(self) -> Group | None:
        """The first group whose blocks are not square."""
        return next((g for g in self.groups if g.size[0] != g.size[1]), None)

    @cached_property
    def owners(self) -> Array:
        """The group of each block."""
        owners = np.empty(sum(len(g.members) for g in self.groups), 'int64')
        for g, (members, _, _) in enumerate(self.groups):
            owners[members] = g
        return owners

    @cached_property
    def by_group(self) -> Permutation | None:
        """It sorts the matrix's rows by group, unless they are sorted."""
        if len(self.groups) == 1 or (np.diff(self.owners) >= 0).all():
            return None
        heights = np.array([group.size[0] for group in self.groups])
        rows = self.owners.repeat(heights[self.owners])
        return Permutation(rows.argsort(kind='stable'))

    @cached_property
    def arrangement(self) -> Any:
        """Where the blocks lie in the tensors, as the kernel's Arrangement."""
        if self.transposed:
            return self.T.arrangement.transposed()
        return self._arranged(chosen.kernel.Arrangement)

    def sizes(self) -> list[tuple[int, ...]]:
        return [self.groups[g].size for g in self.owners.tolist()]

    def stacks(self, tensors: list[Tensor], dtype: str | None) -> list[Tensor]:
        """A tensor for each group, in `dtype` if that is given."""
        if not paddle.in_dynamic_mode():
            # SOT forgets the sizes that differed between calls of a function.
            pairs = zip(graph.variables(tensors), self.stored._known_sizes())
            tensors = list(itertools.starmap(_with_sizes, pairs))
        return self._stacks(tensors, dtype)

    def part(self, groups: list[int], numbers: list[int]) -> Storage:
        """The storage of these groups, whose blocks have these numbers."""
        places = {number: place for place, number in enumerate(numbers)}
        own = [
            group._replace(members=[places[i] for i in group.members])
            for group in map(self.groups.__getitem__, groups)
        ]
        return self._with(own, self.transposed)

    @abc.abstractmethod
    def tensors_of_part(
        self, tensors: list[Tensor], groups: list[int], numbers: list[int]
    ) -> list[Tensor]:
        """The tensors that go with part(groups, numbers)."""

    def as_given(self, tensors: list[Tensor]) -> list[Tensor] | Tensor:
        """What block_diag takes for this matrix."""
        return self.blocks(tensors)

    def to_save(self, tensors: list[Tensor]) -> tuple[Any, Any]:
        """The blocks for a pickle, and the sizes to cut them by, if any."""
        return self.as_given(tensors), None

    def for_results(self, stacks: list[Tensor]) -> Storage:
        """The storage for one new tensor in the place of each group's."""
        groups = [
            group._replace(size=tuple(x.shape)[-2:])
            for group, x in zip(self.groups, stacks)
        ]
        return Grouped(groups, list(stacks[0].shape)[: -2 - groups[0].stacked])

    @abc.abstractmethod
    def blocks(self, tensors: list[Tensor]) -> list[Tensor]:
        """A tensor for each block."""

    @abc.abstractmethod
    def _stacks(self, tensors: list[Tensor], dtype: str | None) -> list[Tensor]:
        """`stacks`, for tensors whose sizes are known."""

    @abc.abstractmethod
    def _known_sizes(self) -> Sequence[Sequence[int]]:
        """For each tensor, the sizes of its axes after the batch."""

    @abc.abstractmethod
    def _arranged(self, Arrangement: Any) -> Any:
        """`arrangement`, if it is not transposed."""


Side = tuple[Storage, list['Tensor']]  # All of an operator's blocks.


class Listed(Storage):
    """A tensor for each block, as the user gave it. It may be a SparseRun."""

    def blocks(self, tensors: list[Tensor]) -> list[Tensor]:
        return tensors

    def tensors_of_part(
        self, tensors: list[Tensor], groups: list[int], numbers: list[int]
    ) -> list[Tensor]:
        return list(map(tensors.__getitem__, numbers))

    def _stacks(self, tensors: list[Tensor], dtype: str | None) -> list[Tensor]:
        tensors, batch = _in_dtype(tensors, dtype), self.batch
        if -1 in batch:
            leads = (sizes_of(x)[:-2] for x in tensors)
            batch = functools.reduce(broadcast_shapes, leads)
        tensors = [
            _matrix(x, batch) if batch or x.ndim < 2 else x for x in tensors
        ]
        if len(tensors) == len(self.groups):
            return tensors
        return [
            _stack([tensors[i] for i in members], batch)
            if stacked
            else tensors[members[0]]
            for members, _, stacked in self.groups
        ]

    def _known_sizes(self) -> Sequence[Sequence[int]]:
        return self.sizes()

    def _arranged(self, Arrangement: Any) -> Any:
        return Arrangement.listed(self.sizes())


class Sized(Listed):
    """A list that is grouped only when that is needed, which the kernel never
    does for a product with a tensor."""

    def __init__(self, sizes: list[tuple[int, ...]], batch: list[int]) -> None:
        self._sizes, self.batch, self.transposed = sizes, batch, False

    @cached_property
    def groups(self) -> list[Group]:  # type: ignore[override]
        return group_by_size(self._sizes)

    @cached_property
    def shape(self) -> list[int]:
        return [*self.batch, *map(sum, zip(*self._sizes))]

    @cached_property
    def oblong(self) -> Group | None:
        square = all(itertools.starmap(operator.eq, self._sizes))
        return None if square else super().oblong

    def _with(self, groups: list[Group], transposed: bool) -> Storage:
        return Listed(groups, self.batch, transposed)

    def sizes(self) -> list[tuple[int, ...]]:
        return self._sizes


class Grouped(Storage):
    """A tensor for each group, as the members compute them."""

    def blocks(self, tensors: list[Tensor]) -> list[Tensor]:
        found: dict[int, Tensor] = {}
        pairs = zip(self.stored.groups, graph.variables(tensors))
        for (members, size, _), x in pairs:
            lead, count = sizes_of(x)[: len(self.batch)], len(members)
            if 0 in x.shape:
                parts = [full(x, [*lead, *size])] * count
            else:
                rows = reshape(x, [*lead, count * size[0], size[1]])
                parts = split(rows, [size[0]] * count, -2)
            found.update(zip(members, parts))
        return [found[i] for i in range(len(found))]

    def tensors_of_part(
        self, tensors: list[Tensor], groups: list[int], numbers: list[int]
    ) -> list[Tensor]:
        return list(map(tensors.__getitem__, groups))

    def _stacks(self, tensors: list[Tensor], dtype: str | None) -> list[Tensor]:
        return _in_dtype(tensors, dtype)

    def _known_sizes(self) -> Sequence[Sequence[int]]:
        return [
            (len(members), *size) if stacked else size
            for members, size, stacked in self.groups
        ]

    def _arranged(self, Arrangement: Any) -> Any:
        return Arrangement.grouped(self.groups)


class Stacked(Grouped):
    """One (n, h, w) tensor."""

    @classmethod
    def of_shape(cls, shape: Sequence[int]) -> Stacked:
        """As in block_diag, a stack of no blocks counts as one of 1 x 0."""
        count, *size = shape
        group = Group(range(count or 1), tuple(size) if count else (1, 0), True)
        return cls([group], [])

    def as_given(self, tensors: list[Tensor]) -> Tensor:
        return tensors[0]

    def for_results(self, stacks: list[Tensor]) -> Storage:
        if stacks[0].ndim > 3:  # It was broadcast with a batch.
            return super().for_results(stacks)
        return Stacked.of_shape(stacks[0].shape)


def _with_sizes(x: Tensor, sizes: Sequence[int]) -> Tensor:
    if -1 not in x.shape[-len(sizes) :]:
        return x
    return reshape(x, [*sizes_of(x)[: -len(sizes)], *sizes])


def _in_dtype(tensors: list[Tensor], dtype: str | None) -> list[Tensor]:
    if not dtype:
        return tensors
    return [as_dtype(x, dtype) if kind_of(x) else x for x in tensors]


def _stack(blocks: list[Tensor], batch: Shape) -> Tensor:
    shape = [*batch, len(blocks), *blocks[0].shape[-2:]]
    empty = 0 in blocks[0].shape
    return reshape(blocks[0] if empty else concat(blocks, -2), shape)


def _matrix(block: Tensor, batch: Shape) -> Tensor:
    """A block of any rank as a matrix with these leading axes."""
    size = [1, 1, *block.shape][-2:]
    if any(map(is_zero, [*batch, *size])):
        return full(block, [*batch, *size])
    if block.ndim < 2:
        block = reshape(block, size)
    if are_ints(batch) and list(block.shape)[:-2] == batch:
        return block
    return graph.expand(block, [*batch, *size])
