"""The blocks of a BlockDiag, grouped by size so that one op serves many.

A group's tensor is (..., n, h, w) if it is stacked, and else (..., h, w).
"""

from __future__ import annotations

import math
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import paddle

from ..compat import graph
from ..compat.any_mode import broadcast, concat, reshape, split, swap, zeros
from ..compat.tensors import as_dtype, kind_of
from .autograd import zeros_from
from .permutation import Permutation

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

# Stacking takes a few more ops, and a copy of the blocks in each call.
_FEWEST_TO_STACK, _LARGEST_TO_STACK = 4, 64 * 64


class Group(NamedTuple):
    members: Sequence[int]  # The numbers of its blocks, ascending.
    size: tuple[int, ...]
    stacked: bool


def group_by_size(sizes: list[Any], others: Any = None) -> list[Group]:
    """With `others`, groups that suit blocks of those sizes too."""
    alike: dict[Any, list[int]] = {}
    for i, key in enumerate(zip(sizes, others or sizes)):
        alike.setdefault(key, []).append(i)
    groups = []
    for key, members in alike.items():
        small = all(0 < math.prod(size) <= _LARGEST_TO_STACK for size in key)
        if small and len(members) >= _FEWEST_TO_STACK:
            whole = len(members) == len(sizes)  # Then it equals a stack's.
            groups.append(
                Group(range(len(sizes)) if whole else members, key[0], True)
            )
        else:
            groups += [Group([i], key[0], False) for i in members]
    return sorted(groups, key=lambda group: group.members[0])


class Layout:
    """Where the blocks lie, and how the operator's tensors hold them.

    By `form`, there is a tensor for each of the 'blocks', which may be
    'vectors', or for each of the 'groups'; or else one 'stack', or the whole
    'matrix'. If `transposed`, they hold the transposes of the blocks.
    """

    def __init__(
        self,
        groups: list[Group],
        batch: Any,
        form: str,
        transposed: bool = False,
    ) -> None:
        self.groups, self.batch = groups, batch
        self.form, self.transposed = form, transposed

    @cached_property
    def T(self) -> Layout:
        groups = [g._replace(size=g.size[::-1]) for g in self.groups]
        other = Layout(groups, self.batch, self.form, not self.transposed)
        vars(other)['T'] = self
        return other

    @cached_property
    def heights(self) -> list[int]:
        """Of all of each group's blocks. The widths are the heights of T."""
        return [len(members) * size[0] for members, size, _ in self.groups]

    @cached_property
    def shape(self) -> list[int]:
        return [*self.batch, sum(self.heights), sum(self.T.heights)]

    @cached_property
    def owners(self) -> Any:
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

    def sizes(self) -> list[Any]:
        return [self.groups[g].size for g in self.owners.tolist()]

    def blocks(self, tensors: list[Tensor]) -> list[Tensor]:
        """A tensor for each block, not yet transposed."""
        if self.transposed:
            return self.T.blocks(tensors)
        if self.form in ('blocks', 'vectors'):
            return tensors
        if self.form == 'matrix':
            return _cut(graph.variable(tensors[0]), self.sizes())
        found: dict[int, Tensor] = {}
        for (members, size, _), x in zip(self.groups, graph.variables(tensors)):
            lead, count = graph.sizes(x)[: len(self.batch)], len(members)
            if 0 in x.shape:
                parts = [zeros(x, [*lead, *size])] * count
            else:
                rows = reshape(x, [*lead, count * size[0], size[1]])
                parts = split(rows, [size[0]] * count, -2)
            found.update(zip(members, parts))
        return [found[i] for i in range(len(found))]

    def stacks(self, tensors: list[Any], dtype: str | None) -> list[Any]:
        """A tensor for each group, not yet transposed, in `dtype` if given.

        A SparseRun among the tensors stays as it is.
        """
        if not paddle.in_dynamic_mode():
            tensors = self._with_known_sizes(graph.variables(tensors))
        if self.form == 'matrix':
            tensors = self.blocks(tensors)
        if dtype:
            tensors = [as_dtype(x, dtype) if kind_of(x) else x for x in tensors]
        if self.form in ('groups', 'stack'):
            return tensors
        batch: list[Any] = self.batch
        if -1 in batch:
            batch = reduce(broadcast, (graph.sizes(x)[:-2] for x in tensors))
        if batch or self.form == 'vectors':
            tensors = [_matrix(x, batch) if kind_of(x) else x for x in tensors]
        if len(tensors) == len(self.groups):
            return tensors
        return [
            _stack([tensors[i] for i in members], batch)
            if stacked
            else tensors[members[0]]
            for members, _, stacked in self.groups
        ]

    def _with_known_sizes(self, tensors: list[Any]) -> list[Any]:
        """SOT forgets the sizes that differed between calls of a function."""
        if self.transposed:
            return self.T._with_known_sizes(tensors)
        if self.form == 'matrix':
            shapes: list[Any] = [self.shape]
        elif self.form in ('groups', 'stack'):
            shapes = [
                (len(members), *size) if stacked else size
                for members, size, stacked in self.groups
            ]
        else:
            shapes = self.sizes()
        return [
            reshape(x, [*graph.sizes(x)[: -len(shape)], *shape])
            if -1 in x.shape[-len(shape) :]
            else x
            for x, shape in zip(tensors, shapes)
        ]

    def in_block_order(self, outs: list[Any], axis: int) -> Tensor:
        """Join the groups' results. One with no height may be None."""
        out = concat([out for out in outs if out is not None], axis)
        return self.by_group.apply(out, axis, True) if self.by_group else out

    def apply(
        self, step: Any, stacks: list[Any], x: Tensor, rows: bool
    ) -> Tensor:
        """Apply the blocks to each column of x, or else to each of its `rows`.

        step(group, stack, part, rows) does that for one group's part of x.
        """
        axis, height = -1 if rows else -2, self.shape[-2]
        if x.ndim == 1:
            out = self.apply(step, stacks, reshape(x, [*x.shape, 1]), False)
            return reshape(out, graph.sizes(out)[:-1])
        if 0 in x.shape or 0 in self.shape:
            return self._zeros(x, stacks, height, axis)
        if x.ndim > 2 and not self.batch:
            # Broadcast, each block would be repeated along x's leading axes.
            x = x if rows else swap(x)
            *lead, width = graph.sizes(x)
            x = reshape(x, [graph.product(*lead), width])
            out = reshape(self.apply(step, stacks, x, True), [*lead, height])
            return out if rows else swap(out)
        if self.T.by_group:
            x = self.T.by_group.apply(x, axis)
        outs: list[Any] = []
        parts = split(x, self.T.heights, axis)
        for group, stack, part, length in zip(
            self.groups, stacks, parts, self.heights
        ):
            if not length:
                outs.append(None)
            elif part is None:
                outs.append(self._zeros(x, [stack], length, axis))
            elif group.stacked:
                outs.append(_apply_stack(step, group, stack, part, rows))
            else:
                outs.append(step(group, stack, part, rows))
        return self.in_block_order(outs, axis)

    def _zeros(
        self, x: Tensor, stacks: list[Any], length: int, axis: int
    ) -> Tensor:
        """The product of x and these stacks, if it has no term to sum."""
        dense, sizes = list(filter(kind_of, stacks)), graph.sizes(x)
        batch = graph.sizes(dense[0])[: len(self.batch)] if self.batch else []
        sizes[axis] = length
        shape = [*broadcast(sizes[:-2], batch), *sizes[-2:]]
        return zeros_from([x, *(y for y in dense if 0 not in y.shape)], shape)


def _apply_stack(
    step: Any, group: Group, stack: Any, x: Tensor, rows: bool
) -> Tensor:
    count, (height, width) = len(group.members), group.size
    *lead, first, last = graph.sizes(x)
    if rows:
        x = swap(reshape(x, [*lead, first, count, width]), -2)
        out, size = (
            swap(step(group, stack, x, rows), -2),
            [first, count * height],
        )
    else:
        x = reshape(x, [*lead, count, width, last])
        out, size = step(group, stack, x, rows), [count * height, last]
    return reshape(out, [*graph.sizes(out)[:-3], *size])


def _stack(blocks: list[Tensor], batch: list[Any]) -> Tensor:
    shape = [*batch, len(blocks), *blocks[0].shape[-2:]]
    empty = 0 in blocks[0].shape
    return reshape(blocks[0] if empty else concat(blocks, -2), shape)


def _matrix(block: Tensor, batch: list[Any]) -> Tensor:
    """A block of any rank as a matrix with these leading axes."""
    size = [1, 1, *block.shape][-2:]
    if any(map(graph.is_zero, [*batch, *size])):
        return zeros(block, [*batch, *size])
    if block.ndim < 2:
        block = reshape(block, size)
    if all(type(n) is int for n in batch) and list(block.shape)[:-2] == batch:
        return block
    return graph.expand(block, [*batch, *size])


def _cut(matrix: Tensor, sizes: list[Any]) -> list[Tensor]:
    """The blocks on the diagonal of a matrix."""
    if 0 in matrix.shape:
        return [zeros(matrix, size) for size in sizes]
    # By strips: the backward of a slice costs as much as all that it is of.
    strips = split(matrix, [height for height, _ in sizes], 0)
    blocks, left = [], 0
    for strip, size in zip(strips, sizes):
        empty, right = 0 in size, left + size[1]
        blocks.append(zeros(matrix, size) if empty else strip[:, left:right])
        left = right
    return blocks
