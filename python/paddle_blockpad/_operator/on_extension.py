"""The backend that computes in the C++ extension.

The extension reads the blocks in place, whatever their sizes, so one call
handles all blocks. dispatch.py lists the functions that a backend has.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from .._paddle import autocast
from .._paddle.tensors import as_dtype
from ..native import chosen_arithmetic as chosen
from . import history
from .ops.moves import as_one_matrix
from .rules import BadBlock, Matrices, product_rule

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .rules import Weights
    from .storage import Storage


def is_usable() -> bool:
    return (
        chosen.extension is not None
        and paddle.in_dynamic_mode()
        and not autocast.is_on()
    )


class ArrangedMatrices(Matrices):
    """A sequence of matrices in the form that the C++ extension takes.

    `tensors` holds the data. `arrangement` says where each matrix is in them.
    """

    def __init__(self, arrangement: Any, tensors: list[Tensor]) -> None:
        self.arrangement, self.tensors = arrangement, tensors

    def with_tensors(self, tensors: list[Tensor]) -> ArrangedMatrices:
        return ArrangedMatrices(self.arrangement, tensors)

    def as_target(self) -> Any:
        return chosen.extension.as_target(self)

    def _packed(self, right: ArrangedMatrices) -> Any:
        """Return an Arrangement that puts all matrices into one flat tensor.

        Output matrix i has the height of matrix i of `self`, and the width of
        matrix i of `right`.
        """
        return self.arrangement.packed(right.arrangement, 0)

    def snapshot(self) -> ArrangedMatrices:
        if len(self.tensors) == 1 and self.arrangement.covers:
            return self.with_tensor(self.tensor.clone())
        return self.moved_to(self._packed(self))

    @property
    def H(self) -> ArrangedMatrices:
        return ArrangedMatrices(self.arrangement.transposed(), self.tensors)

    def times(
        self, other: ArrangedMatrices, target: Any = None, scale: float = 1.0
    ) -> ArrangedMatrices:
        target = target or self._packed(other)
        tensors = chosen.extension.times(self, other, target, scale)
        out = ArrangedMatrices(target, tensors)
        return history.with_product_rule(out, product_rule(scale), self, other)

    def _copy(self, target: Any, weights: Weights) -> ArrangedMatrices:
        out = ArrangedMatrices(
            target, chosen.extension.copy(self, target, weights)
        )
        # The forward pass multiplies each element by a constant weight, so the
        # backward pass applies the same weights to the gradient.
        return history.with_rule(
            out, lambda g, a: [g._copy(a.target, weights)], self, reads=False
        )

    def moved_to(self, target: Any) -> ArrangedMatrices:
        return self._copy(target, (1.0, 1.0, 1.0))

    def weighted(self, weights: Weights) -> ArrangedMatrices:
        return self._copy(self._packed(self), weights)

    def factored(self) -> ArrangedMatrices:
        if self.arrangement.widest() <= chosen.extension.LARGEST_TINY:
            # Store no LU factors for tiny matrices. The forward and the
            # backward pass of `solve` then each factor the matrices themselves.
            # At this size, that is faster than storing the factors and reusing
            # them.
            return self
        # The argument 1 reserves one extra row below each matrix's LU factors.
        # That row holds the pivots, so an n x n matrix takes (n + 1) x n
        # elements.
        target = self.arrangement.packed(self.arrangement, 1)
        factors = ArrangedMatrices(
            target, chosen.extension.factor(self, target)
        )
        return _Factored(self, factors, False)

    def _solve(
        self, b: ArrangedMatrices, target: Any, upper: bool | None
    ) -> ArrangedMatrices:
        target = target or self._packed(b)
        return _solved(target, *chosen.extension.solve(self, b, target, upper))

    def _inverse(self, target: Any, lenient: bool) -> ArrangedMatrices:
        target = target or self._packed(self)
        return _solved(target, *chosen.extension.inverse(self, target, lenient))

    def _cholesky(self, target: Any) -> ArrangedMatrices:
        target = target or self._packed(self)
        tensors, bad = chosen.extension.cholesky(self, target)
        return _solved(target, tensors, bad, 'not positive definite')

    def _slogdet(self) -> tuple[Tensor, Tensor]:
        return chosen.extension.slogdet(self)

    def _sparse_times(
        self, positions: Any, x: ArrangedMatrices
    ) -> ArrangedMatrices:
        return one_matrix(chosen.extension.sparse_times(*positions, self, x))

    def _sampled_product(
        self, right: ArrangedMatrices, positions: Any, target: Any
    ) -> ArrangedMatrices:
        tensors = chosen.extension.sampled_product(
            *positions, self, right, target
        )
        return ArrangedMatrices(target, tensors)


class _Factored(ArrangedMatrices):
    """Matrices with their LU factors, which the backward of `solve` reuses.

    For each matrix A, `factors` holds the LU factors of A, or those of A.T if
    `transposed` is true. The flag lets A and A.T share one factorization.
    """

    def __init__(
        self,
        matrices: ArrangedMatrices,
        factors: ArrangedMatrices,
        transposed: bool,
    ) -> None:
        super().__init__(matrices.arrangement, matrices.tensors)
        self.factors, self.transposed = factors, transposed

    def detached(self) -> Any:
        return _Factored(super().detached(), self.factors, self.transposed)

    @property
    def H(self) -> Any:
        return _Factored(super().H, self.factors, not self.transposed)

    def _solve(
        self, b: ArrangedMatrices, target: Any, upper: bool | None
    ) -> Any:
        target = target or self._packed(b)
        substitute = chosen.extension.substitute
        return _solved(
            target, *substitute(self.factors, b, target, self.transposed)
        )


def _solved(
    target: Any, tensors: list[Tensor], bad: int | None, fault: str = 'singular'
) -> ArrangedMatrices:
    """Wrap a C++ solver's output tensors, or raise BadBlock if it failed.

    `bad` is the index of the first block that failed, or None on success.
    """
    if bad is not None:
        raise BadBlock(bad, fault)
    return ArrangedMatrices(target, tensors)


def one_matrix(x: Tensor) -> ArrangedMatrices:
    """Wrap a 2-D tensor as an ArrangedMatrices that holds a single matrix."""
    listed = chosen.extension.Arrangement.listed([tuple(x.shape)])
    return ArrangedMatrices(listed, [x])


def _blocks(storage: Storage) -> ArrangedMatrices:
    return ArrangedMatrices(storage.arrangement, storage.tensors)


def _by_group(left: Storage, right: Storage) -> Any:
    """Return an Arrangement for the result of an operation on blocks.

    Each block of the result takes its height from `left` and its width from
    `right`, as in `left @ right`. The Arrangement has one tensor for each
    group. A group is a stack of equally sized blocks or a single block.
    """
    pairs = zip(left.grouping.groups, right.grouping.groups)
    return chosen.extension.Arrangement.grouped(
        [(a.members, (a.size[0], b.size[1]), a.stacked) for a, b in pairs]
    )


def _strips(storage: Storage, count: int | None, on_rows: bool) -> Any:
    """Return three Arrangements for `y = M @ x`: those of M, x and y.

    The Arrangements tell the C++ extension which rows of x each block reads,
    and which rows of y it writes. These slices are called strips. For example,
    if the first block of M is 2 x 3, its strips are x[:3] and y[:2].

    Args:
        storage: The blocks of M.
        count: The number of columns in x and y, or None if both are 1-D.
        on_rows: Whether x and y are stored transposed.
    """
    # Cache the most recent Arrangements, because a training loop asks for the
    # same Arrangements in each step.
    key = count, on_rows, storage.transposed
    last_key, found = storage.cache.last_strips
    if key != last_key:
        blocks = storage.arrangement
        operand = blocks.transposed().strips(count, on_rows)
        found = blocks, operand, blocks.strips(count, on_rows)
        storage.cache.last_strips = key, found
    return found


def _apply(
    method: Callable[..., ArrangedMatrices],
    storage: Storage,
    x: Tensor,
    on_rows: bool,
    *options: Any,
) -> Tensor:
    """Return M @ x or solve(M, x), where M is the matrix in `storage`.

    `method` selects the operation, and is ArrangedMatrices.times or
    ArrangedMatrices.solve. If `on_rows` is true, the operation acts on each row
    of x instead of each column. The product is then x @ M.T.
    """
    shape = x.shape
    if len(shape) > 2 and not storage.batch:
        return as_one_matrix(
            lambda x: _apply(method, storage, x, True, *options), x, on_rows
        )
    count = shape[-1 - on_rows] if len(shape) > 1 else None
    blocks, strips, target = _strips(storage, count, on_rows)
    a, b = (
        ArrangedMatrices(blocks, storage.tensors),
        ArrangedMatrices(strips, [x]),
    )
    return method(a, b, target, *options).tensors[0]


def times(storage: Storage, x: Tensor, on_rows: bool) -> Tensor:
    return _apply(ArrangedMatrices.times, storage, x, on_rows)


def solve(storage: Storage, b: Tensor, upper: bool | None) -> Tensor:
    return _apply(ArrangedMatrices.solve, storage, b, False, upper)


def blockwise(
    method: str, storages: list[Storage], *options: Any
) -> list[Tensor]:
    a, *b = map(_blocks, storages)
    target = _by_group(storages[0], storages[-1])
    return getattr(a, method)(*b, target, *options).tensors


def slogdet(storage: Storage) -> tuple[Tensor, Tensor]:
    return _blocks(storage).slogdet()


def diagonal(storage: Storage) -> Tensor:
    blocks = storage.arrangement
    diagonals = ArrangedMatrices(blocks.diagonals(), storage.tensors)
    return diagonals.moved_to(blocks.strips(None, False)).tensor


def group_tensors(storage: Storage, dtype: str, are_read: bool) -> list[Tensor]:
    copies = _blocks(storage).moved_to(_by_group(storage, storage)).tensors
    return [as_dtype(x, dtype) for x in copies]
