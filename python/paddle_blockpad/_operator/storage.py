"""The classes that describe how a BlockDiag keeps its blocks in tensors.

A group is a set of blocks that one Paddle op computes together: either several
small blocks of one size, or a single block.
"""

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
    """Values that a BlockDiag computes once, and shares with its transpose.

    No lock is needed, because each value is stored by one assignment, when it
    is complete. Two threads may both compute a value, but neither can see an
    incomplete one.
    """

    def __init__(self) -> None:
        # Maps `transposed` (True or False) to the Arrangement that tells the
        # C++ extension where each block is in the tensors.
        self.arrangements: dict[bool, Any] = {}
        # The Arrangements of M, x and y for the latest product `y = M @ x`,
        # stored as (cache key, Arrangements). on_extension._strips sets this.
        self.last_strips: tuple[Any, Any] = None, None
        # The untransposed matrix, with adjacent sparse blocks merged so that
        # they are multiplied as one sparse matrix. sparse.product sets it.
        self.sparse_runs: Storage | None = None


class Storage(abc.ABC):
    """The tensors of a BlockDiag, and where each block is in those tensors.

    Transposing copies no data, and only flips the `transposed` flag. The
    attributes `grouping`, `shape` and `arrangement` then describe the
    transposed matrix. Methods that return tensors ignore the flag, so their
    caller must transpose those tensors.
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
        """Return a Storage like this one that holds `tensors` instead.

        The new tensors must have the same shapes as the old ones.
        """
        has_sparse = self.has_sparse and 'sparse' in map(kind_of, tensors)
        return type(self)(self.grouping, tensors, self.transposed, has_sparse)

    def with_results(self, tensors: list[Tensor]) -> Storage:
        """Return a Storage for the output of an operation on these blocks.

        A group is a set of same-sized blocks that one op computes together.
        `tensors[i]` holds the output blocks for `self.grouping.groups[i]`.
        """
        groups = [
            group._replace(size=tuple(x.shape)[-2:])
            for group, x in zip(self.grouping.groups, tensors)
        ]
        batch = list(tensors[0].shape)[: -2 - groups[0].stacked]
        return Grouped(Grouping(batch, groups=groups), tensors)

    @property
    def _stored(self) -> Grouping:
        """The block sizes and groups of the untransposed matrix."""
        return self.grouping.T if self.transposed else self.grouping

    def one_of_each_dtype(self) -> list[Tensor]:
        """Return one of `self.tensors` for each dtype that occurs among them.

        This is not cached, because Layer.to may change the dtypes at any time.
        """
        return list({x.dtype: x for x in self.tensors}.values())

    def dtype(self, *others: Tensor) -> str:
        """Return the dtype that the blocks and `others` are promoted to."""
        return promoted_dtype([*self.one_of_each_dtype(), *others])

    def check_fits_in_memory(
        self, count: int | None = None, batch: Shape = ()
    ) -> None:
        """Raise if a result would not fit in memory, before it is computed.

        `count` is the number of elements in one matrix of the result. It
        defaults to the number of elements in all blocks. The result's batch
        shape is `self.batch` broadcast with `batch`.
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
        """The object that tells the C++ extension where each block is."""
        known = self.cache.arrangements
        if self.transposed not in known:
            own = self._arranged(chosen.extension.Arrangement)
            known[self.transposed] = (
                own.transposed() if self.transposed else own
            )
        return known[self.transposed]

    def group_tensors(self, dtype: str | None) -> list[Tensor]:
        """Return one tensor for each group of blocks in `grouping.groups`.

        The shape of a group's tensor is:

            (*batch, n, h, w) if the group stacks n blocks of one size.
            (*batch, h, w) if the group is a single block.

        The tensors are cast to `dtype`, unless `dtype` is None.
        """
        storage = self
        if not paddle.in_dynamic_mode():
            # SOT, Paddle's bytecode tracer, replaces a size by -1 if it
            # differed between two calls of the traced function. We know the
            # blocks' real sizes, so restore them.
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
        """Return one tensor for each group of same-sized blocks.

        The tensors are cast to `dtype`, unless it is None. This method may
        assume that no block has an unknown height or width.
        """

    @abc.abstractmethod
    def _known_sizes(self) -> Sequence[Sequence[int]]:
        """Return the shape of each of `self.tensors`, without batch axes."""

    @abc.abstractmethod
    def _arranged(self, Arrangement: Any) -> Any:
        """Return an Arrangement for this storage, ignoring `self.transposed`.

        Arrangement is a class of the C++ extension. An instance records where
        each block lies in `self.tensors`.
        """


class Listed(Storage):
    """Holds the blocks in a list, usually with one tensor for each block.

    To compute `M @ x`, sparse.py also builds a list in which adjacent sparse
    blocks share one entry. That entry is a SparseRun, which multiplies those
    blocks as one sparse matrix.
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
    """Holds the matrix given to from_dense, and slices blocks out on demand."""

    def blocks(self) -> list[Tensor]:
        matrix, sizes = graph.variable(self.tensors[0]), self._stored.sizes
        if 0 in matrix.shape:
            return [zeros(matrix, size) for size in sizes]
        # Split the matrix by rows first, and slice each block from its own
        # rows. The backward of a slice writes a gradient for its whole input,
        # so slicing the full matrix directly would write a gradient of that
        # size for every block.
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
    """Holds one tensor for each group of same-sized blocks.

    Methods such as BlockDiag.inverse store their results in this form.
    """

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
    """Holds n blocks that the user gave as one tensor of shape (n, h, w).

    Methods such as BlockDiag.inverse return their n blocks in this form too,
    unless the result has batch axes.
    """

    @classmethod
    def of(cls, stack: Tensor) -> Stacked:
        count, *size = stack.shape
        # If the stack has no blocks, block_diag returns shape (1, 0). To match
        # that, treat such a stack as one block of shape (1, 0).
        group = Group(range(count or 1), tuple(size) if count else (1, 0), True)
        is_sparse = kind_of(stack) == 'sparse'
        return cls(Grouping([], groups=[group]), [stack], False, is_sparse)

    def as_given(self) -> Tensor:
        return self.tensors[0]

    def with_results(self, tensors: list[Tensor]) -> Storage:
        # Broadcasting may have added batch axes, which Stacked cannot hold.
        if tensors[0].ndim > 3:
            return super().with_results(tensors)
        return Stacked.of(tensors[0])


def _with_sizes(x: Tensor, sizes: Sequence[int]) -> Tensor:
    """Return x, reshaped so that its last axes have the static `sizes`.

    In a graph, this replaces sizes that are marked as unknown (-1).
    """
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
    """Return the block broadcast to shape (*batch, h, w).

    A 0-D block counts as shape (1, 1), and a 1-D block as shape (1, w).
    """
    size = [1, 1, *block.shape][-2:]
    if any(map(is_zero, [*batch, *size])):
        return zeros(block, [*batch, *size])
    if block.ndim < 2:
        block = reshape(block, size)
    if are_ints(batch) and list(block.shape)[:-2] == batch:
        return block
    return axes.expand(block, [*batch, *size])
