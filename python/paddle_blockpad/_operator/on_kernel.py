"""Matrices that the kernel reads where they lie, whatever their sizes."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import paddle

from .._paddle import autocast
from .._paddle.any_mode import by_rows
from ..native import chosen_arithmetic as chosen
from .matrices import WHOLE, Matrices, product_rule

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .matrices import Weights
    from .storage import Group, Storage

# The largest height or width. At the first, a product takes about as long as in
# a good BLAS. At the second, a matrix no longer fits into most caches.
LARGEST_TO_MULTIPLY, LARGEST_TO_FACTOR = 256, 512


def is_usable() -> bool:
    return (
        chosen.kernel is not None
        and paddle.in_dynamic_mode()
        and not autocast.is_on()
    )


class KernelMatrices(Matrices):
    """With no tensors, it is a `like` for a result with the whole batch."""

    def __init__(self, arrangement: Any, tensors: list[Tensor]) -> None:
        self.arrangement, self.tensors = arrangement, tensors

    def holding(self, tensors: list[Tensor]) -> KernelMatrices:
        return KernelMatrices(self.arrangement, tensors)

    def kept(self) -> tuple[KernelMatrices, bool]:
        return self.holding(chosen.kernel.aliases(self.tensors)), True

    @property
    def conjugate(self) -> KernelMatrices:
        return self

    @property
    def H(self) -> KernelMatrices:
        return KernelMatrices(self.arrangement.transposed(), self.tensors)

    def _packed(self, right: KernelMatrices) -> KernelMatrices:
        return KernelMatrices(self.arrangement.packed(right.arrangement), [])

    def times(
        self,
        other: KernelMatrices,
        like: KernelMatrices | None = None,
        scale: float = 1.0,
    ) -> KernelMatrices:
        like = like or self._packed(other)
        out = like.holding(chosen.kernel.times(self, other, like, scale))
        return out.derived(product_rule(scale), self, other, linear=True)

    def moved(
        self, like: KernelMatrices | None = None, weights: Weights = WHOLE
    ) -> KernelMatrices:
        like = like or self._packed(self)
        out = like.holding(chosen.kernel.move(self, like, weights))
        return out.derived(
            lambda g, a: [g.moved(a, weights)], self, linear=True
        )

    def scaled(self, other: KernelMatrices) -> KernelMatrices:
        return self.holding([self.tensors[0] * other.tensors[0]])

    def plus(self, other: KernelMatrices) -> KernelMatrices:
        return self.holding([self.tensors[0] + other.tensors[0]])

    def _solve(
        self, b: KernelMatrices, upper: bool | None, like: KernelMatrices | None
    ) -> KernelMatrices:
        like = like or self._packed(b)
        return like.holding(chosen.kernel.solve(self, b, like, upper))

    def _inverse(
        self, like: KernelMatrices | None, lenient: bool
    ) -> KernelMatrices:
        like = like or self._packed(self)
        return like.holding(chosen.kernel.inverse(self, like, lenient))

    def _cholesky(self, like: KernelMatrices | None) -> KernelMatrices:
        like = like or self._packed(self)
        return like.holding(chosen.kernel.cholesky(self, like))

    def _slogdet(self) -> tuple[Tensor, Tensor]:
        return chosen.kernel.slogdet(self)

    def diagonal(self) -> Tensor:
        vector = KernelMatrices(self.arrangement.strips(None, False), [])
        diagonals = KernelMatrices(self.arrangement.diagonals(), self.tensors)
        return diagonals.moved(vector).tensors[0]


def sizes_of(blocks: object) -> list[tuple[int, ...]] | None:
    """For a list of dense matrices that needs no check in Python."""
    return chosen.kernel.sizes_of(blocks) if is_usable() else None


def grouped(groups: list[Group]) -> KernelMatrices:
    """The `like` for a tensor for each group."""
    return KernelMatrices(chosen.kernel.Arrangement.grouped(groups), [])


def _arrangement(storage: Storage, square: bool) -> Any:
    """None unless the kernel takes these sizes, to factor if `square`."""
    if not is_usable():
        return None
    arrangement = storage.arrangement
    smallest, largest = arrangement.extremes()
    if square:
        suits = largest <= LARGEST_TO_FACTOR and arrangement.is_square()
    else:
        suits = largest <= LARGEST_TO_MULTIPLY
    return arrangement if smallest and suits else None


def blocks_of(
    storage: Storage, tensors: list[Tensor], square: bool = False
) -> KernelMatrices | None:
    """An operator's blocks, if the kernel takes them."""
    if arrangement := _arrangement(storage, square):
        blocks = KernelMatrices(arrangement, tensors)
        if chosen.kernel.fit(blocks):
            return blocks
    return None


# The next two give None for a call that the kernel does not take, as when it is
# an error.


def product(
    storage: Storage, tensors: list[Tensor], x: Tensor, rows: bool
) -> Tensor | None:
    """M @ x, or else x @ M, which applies the transpose to the `rows` of x."""
    if not (arrangement := _arrangement(storage, False)):
        return None
    blocks = KernelMatrices(
        arrangement.transposed() if rows else arrangement, tensors
    )
    return _applied(KernelMatrices.times, blocks, x, rows, bool(storage.batch))


def solution(
    storage: Storage, tensors: list[Tensor], b: Any, upper: bool | None
) -> Tensor | None:
    if not (arrangement := _arrangement(storage, True)):
        return None
    method = functools.partial(KernelMatrices.solve, upper=upper)
    blocks = KernelMatrices(arrangement, tensors)
    return _applied(method, blocks, b, False, bool(storage.batch))


def _applied(
    method: Callable[..., KernelMatrices],
    blocks: KernelMatrices,
    x: Any,
    rows: bool,
    batched: bool,
) -> Tensor | None:
    """The method, on the columns of x or on its `rows`."""
    if not (isinstance(x, paddle.Tensor) and (shape := tuple(x.shape))):
        return None
    count = shape[-1 - rows] if len(shape) > 1 else None
    arrangement = blocks.arrangement
    strips = KernelMatrices(arrangement.transposed().strips(count, rows), [x])
    if not chosen.kernel.fit(blocks, strips):
        return None
    if len(shape) > 2 and not batched:
        return by_rows(
            lambda x: _applied(method, blocks, x, True, False), x, rows
        )
    like = KernelMatrices(arrangement.strips(count, rows), [])
    return method(blocks, strips, like=like).tensors[0]
