"""The ways in which an operator holds its blocks in tensors."""

from __future__ import annotations

import abc
import functools
import itertools
import math
from typing import TYPE_CHECKING, Any

import paddle

from .._paddle import axes, eager, graph, tracked
from .._paddle.promotion import promoted_dtype
from .._paddle.sizes import are_ints, broadcast_shapes, is_zero, sizes_of
from .._paddle.tensors import as_dtype, is_eager, kind_of, needs_gradient
from ..native import chosen_arithmetic as chosen
from .grouping import Group, Grouping
from .ops.moves import concat, reshape, split, zeros

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .._paddle.types import Shape


class Cache:
    """What an operator computes once, and shares with its transpose.

    Each value is stored by one assignment, when it is complete. So two threads
    may both compute a value, but neither can see half of one.
    """

    def __init__(self) -> None:
        # The extension's Arrangement of the blocks, for each `transposed`.
        self.arrangements: dict[bool, Any] = {}
        # The key and the result of the last call of on_extension._strips.
        self.last_strips: tuple[Any, Any] = None, None
        # The same blocks, not transposed, with the sparse ones joined in runs.
        self.sparse_runs: Storage | None = None


class Storage(abc.ABC):
    """An operator's tensors, and the knowledge of where its blocks are in them.

    Transposing copies nothing, and only sets `transposed`. `grouping`, `shape`
    and `arrangement` then describe the transposed matrix. The methods that
    return tensors return them as they are stored, and the caller transposes.
    """

    def __init__(
        self,
        grouping: Grouping,
        tensors: list[Tensor],
        transposed: bool = False,
        has_sparse: bool = False,
    ) -> None:
        self.grouping, self.tensors = grouping, tensors
        self.transposed, self.has_sparse = transposed, has_sparse
        self.shape, self.batch = grouping.shape, grouping.batch
        self.cache = Cache()

    @property
    def T(self) -> Storage:
        other = type(self)(
            self.grouping.T, self.tensors, not self.transposed, self.has_sparse
        )
        other.cache = self.cache
        return other

    def with_tensors(self, tensors: list[Tensor]) -> Storage:
        """Return this storage with other tensors of the same shapes."""
        has_sparse = self.has_sparse and 'sparse' in map(kind_of, tensors)
        return type(self)(self.grouping, tensors, self.transposed, has_sparse)

    def with_results(self, tensors: list[Tensor]) -> Storage:
        """Return the storage of a result, which has a tensor for each group."""
        groups = [
            group._replace(size=tuple(x.shape)[-2:])
            for group, x in zip(self.grouping.groups, tensors)
        ]
        batch = list(tensors[0].shape)[: -2 - groups[0].stacked]
        return Grouped(Grouping(batch, groups=groups), tensors)

    @property
    def _stored(self) -> Grouping:
        """The grouping of the blocks as the tensors hold them."""
        return self.grouping.T if self.transposed else self.grouping

    def one_of_each_dtype(self) -> list[Tensor]:
        """Return a tensor of each dtype. Layer.to may change those any time."""
        return list({x.dtype: x for x in self.tensors}.values())

    def dtype(self, *others: Tensor) -> str:
        """Return the dtype that the blocks and `others` are promoted to."""
        return promoted_dtype([*self.one_of_each_dtype(), *others])

    def check_fits_in_memory(
        self, count: int | None = None, batch: Shape = ()
    ) -> None:
        """Raise now if there is no memory for a result.

        It has `count` elements for each matrix, by default as many as the
        blocks. Its batch is the operator's, broadcast with `batch`.
        """
        batch = broadcast_shapes(self.batch, list(batch))
        count = self.grouping.elements if count is None else count
        count *= math.prod(max(size, 0) for size in batch)
        if count >= eager.FEWEST_TO_CHECK:
            if kinds := list(filter(is_eager, self.one_of_each_dtype())):
                eager.check_fits_in_memory(
                    count, max(kinds, key=paddle.Tensor.element_size)
                )

    @property
    def arrangement(self) -> Any:
        """Where the blocks are in the tensors, in the extension's terms."""
        known = self.cache.arrangements
        if self.transposed not in known:
            own = self._arranged(chosen.extension.Arrangement)
            known[self.transposed] = (
                own.transposed() if self.transposed else own
            )
        return known[self.transposed]

    def group_tensors(self, dtype: str | None) -> list[Tensor]:
        """Return a tensor for each group, cast to `dtype` unless it is None."""
        storage = self
        if not paddle.in_dynamic_mode():
            # SOT marks a size as unknown if it differed between two calls of a
            # function, so put the known sizes back.
            tensors = graph.variables(self.tensors)
            sizes = self._known_sizes()
            storage = self.with_tensors(list(map(_with_sizes, tensors, sizes)))
        return storage._group_tensors(dtype)

    def as_given(self) -> list[Tensor] | Tensor:
        """Return the blocks as block_diag takes them: a list, or one stack."""
        return self.blocks()

    @abc.abstractmethod
    def blocks(self) -> list[Tensor]:
        """Return a tensor for each block."""

    @abc.abstractmethod
    def _group_tensors(self, dtype: str | None) -> list[Tensor]:
        """Return `group_tensors`, once the sizes of all tensors are known."""

    @abc.abstractmethod
    def _known_sizes(self) -> Sequence[Sequence[int]]:
        """Return the shape of each tensor, without the axes of the batch."""

    @abc.abstractmethod
    def _arranged(self, Arrangement: Any) -> Any:
        """Return the arrangement of the blocks as they are stored."""


class Listed(Storage):
    """Holds one tensor for each block, as the user gave it.

    In Cache.sparse_runs, an item may be a SparseRun instead.
    """

    def blocks(self) -> list[Tensor]:
        return self.tensors

    def _group_tensors(self, dtype: str | None) -> list[Tensor]:
        blocks, batch = _cast(self.blocks(), dtype), self.batch
        if -1 in batch:
            leads = (sizes_of(x)[:-2] for x in blocks)
            batch = functools.reduce(broadcast_shapes, leads)
        blocks = [
            _as_matrix(x, batch) if batch or x.ndim < 2 else x for x in blocks
        ]
        return [
            _stack([blocks[i] for i in members], batch)
            if stacked
            else blocks[members[0]]
            for members, _, stacked in self.grouping.groups
        ]

    def _known_sizes(self) -> Sequence[Sequence[int]]:
        return self._stored.sizes

    def _arranged(self, Arrangement: Any) -> Any:
        return Arrangement.listed(self._stored.sizes)


class Cut(Listed):
    """Holds the one matrix of from_dense, and cuts the blocks out on demand."""

    def blocks(self) -> list[Tensor]:
        matrix, sizes = graph.variable(self.tensors[0]), self._stored.sizes
        if 0 in matrix.shape:
            return [zeros(matrix, size) for size in sizes]
        # The backward of a slice writes a gradient for its whole input. So each
        # block is cut from its own strip of rows, and not from the matrix.
        heights, widths = map(list, zip(*sizes))
        source = tracked.copy(matrix) if needs_gradient(matrix) else matrix
        lefts = itertools.accumulate([0, *widths])
        return [
            zeros(matrix, size) if 0 in size else rows[:, left : left + size[1]]
            for rows, size, left in zip(split(source, heights, 0), sizes, lefts)
        ]

    def _known_sizes(self) -> Sequence[Sequence[int]]:
        return [self._stored.shape]

    def _arranged(self, Arrangement: Any) -> Any:
        return super()._arranged(Arrangement).in_one_matrix()


class Grouped(Storage):
    """Holds one tensor for each group, as BlockDiag's methods compute them."""

    def blocks(self) -> list[Tensor]:
        found: dict[int, Tensor] = {}
        pairs = zip(self._stored.groups, graph.variables(self.tensors))
        for (members, size, _), x in pairs:
            lead, count = sizes_of(x)[: len(self.batch)], len(members)
            if 0 in x.shape:
                parts = [zeros(x, [*lead, *size])] * count
            else:
                rows = reshape(x, [*lead, count * size[0], size[1]])
                parts = split(rows, [size[0]] * count, -2)
            found.update(zip(members, parts))
        return [found[i] for i in range(len(found))]

    def _group_tensors(self, dtype: str | None) -> list[Tensor]:
        return _cast(self.tensors, dtype)

    def _known_sizes(self) -> Sequence[Sequence[int]]:
        return [
            (len(members), *size) if stacked else size
            for members, size, stacked in self._stored.groups
        ]

    def _arranged(self, Arrangement: Any) -> Any:
        return Arrangement.grouped(self._stored.groups)


class Stacked(Grouped):
    """Holds the user's one (n, h, w) tensor. Its results are stacks too."""

    @classmethod
    def of(cls, stack: Tensor) -> Stacked:
        count, *size = stack.shape
        # As in block_diag, a stack of no blocks counts as one block of 1 x 0.
        group = Group(range(count or 1), tuple(size) if count else (1, 0), True)
        is_sparse = kind_of(stack) == 'sparse'
        return cls(Grouping([], groups=[group]), [stack], False, is_sparse)

    def as_given(self) -> Tensor:
        return self.tensors[0]

    def with_results(self, tensors: list[Tensor]) -> Storage:
        if tensors[0].ndim > 3:  # The stack was broadcast with a batch.
            return super().with_results(tensors)
        return Stacked.of(tensors[0])


def _with_sizes(x: Tensor, sizes: Sequence[int]) -> Tensor:
    """Return x with `sizes` as the declared sizes of its last axes."""
    if -1 not in x.shape[-len(sizes) :]:
        return x
    return reshape(x, [*sizes_of(x)[: -len(sizes)], *sizes])


def _cast(tensors: list[Tensor], dtype: str | None) -> list[Tensor]:
    if not dtype:
        return tensors
    return [as_dtype(x, dtype) if kind_of(x) else x for x in tensors]


def _stack(blocks: list[Tensor], batch: Shape) -> Tensor:
    shape = [*batch, len(blocks), *blocks[0].shape[-2:]]
    empty = 0 in blocks[0].shape
    return reshape(blocks[0] if empty else concat(blocks, -2), shape)


def _as_matrix(block: Tensor, batch: Shape) -> Tensor:
    """Return a block of any rank as a matrix with the leading axes `batch`."""
    size = [1, 1, *block.shape][-2:]
    if any(map(is_zero, [*batch, *size])):
        return zeros(block, [*batch, *size])
    if block.ndim < 2:
        block = reshape(block, size)
    if are_ints(batch) and list(block.shape)[:-2] == batch:
        return block
    return axes.expand(block, [*batch, *size])
