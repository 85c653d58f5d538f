"""Matrices that the kernel reads where they lie, whatever their sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from .._paddle import autocast
from ..native import chosen_arithmetic as chosen
from .matrices import BadBlock, Matrices, product_rule

if TYPE_CHECKING:
    from paddle import Tensor

    from .matrices import Weights


def kernel_is_usable() -> bool:
    return (
        chosen.kernel is not None
        and paddle.in_dynamic_mode()
        and not autocast.is_on()
    )


class KernelMatrices(Matrices):
    """The kernel's Arrangement says where they lie. A layout is one too."""

    def __init__(self, arrangement: Any, tensors: list[Tensor]) -> None:
        self.arrangement, self.tensors = arrangement, tensors

    def with_tensors(self, tensors: list[Tensor]) -> KernelMatrices:
        return KernelMatrices(self.arrangement, tensors)

    def layout(self) -> Any:
        return chosen.kernel.layout_of(self)

    def snapshot(self) -> KernelMatrices:
        if len(self.tensors) == 1 and self.arrangement.covers:
            return self.with_tensors([self.tensors[0].clone()])
        return self.in_layout(self._packed(self))

    @property
    def conjugate(self) -> KernelMatrices:
        return self

    @property
    def H(self) -> KernelMatrices:
        return KernelMatrices(self.arrangement.transposed(), self.tensors)

    def _packed(self, right: KernelMatrices) -> Any:
        """The layout in one tensor, for these heights and `right`'s widths."""
        return self.arrangement.packed(right.arrangement, 0)

    def times(
        self, other: KernelMatrices, layout: Any = None, scale: float = 1.0
    ) -> KernelMatrices:
        layout = layout or self._packed(other)
        out = KernelMatrices(
            layout, chosen.kernel.times(self, other, layout, scale)
        )
        return out.with_product_rule(product_rule(scale), self, other)

    def _copy(self, layout: Any, weights: Weights) -> KernelMatrices:
        out = KernelMatrices(layout, chosen.kernel.copy(self, layout, weights))
        # C = W * A, element by element:  grad A = W * G
        return out.with_linear_rule(
            lambda g, a: [g._copy(a.layout, weights)], self
        )

    def in_layout(self, layout: Any) -> KernelMatrices:
        return self._copy(layout, (1.0, 1.0, 1.0))

    def weighted(self, weights: Weights) -> KernelMatrices:
        return self._copy(self._packed(self), weights)

    def scaled(self, other: KernelMatrices) -> KernelMatrices:
        return self.with_tensors([self.tensors[0] * other.tensors[0]])

    def plus(self, other: KernelMatrices) -> KernelMatrices:
        return self.with_tensors([self.tensors[0] + other.tensors[0]])

    def factored(self) -> KernelMatrices:
        layout = self.arrangement.packed(self.arrangement, 1)
        factors = KernelMatrices(layout, chosen.kernel.factor(self, layout))
        return _Factored(self, factors, False)

    def _solve(
        self, b: KernelMatrices, upper: bool | None, layout: Any
    ) -> KernelMatrices:
        layout = layout or self._packed(b)
        return _unless_bad(layout, chosen.kernel.solve(self, b, layout, upper))

    def _inverse(self, layout: Any, lenient: bool) -> KernelMatrices:
        layout = layout or self._packed(self)
        return _unless_bad(layout, chosen.kernel.inverse(self, layout, lenient))

    def _cholesky(self, layout: Any) -> KernelMatrices:
        layout = layout or self._packed(self)
        found = chosen.kernel.cholesky(self, layout)
        return _unless_bad(layout, found, 'not positive definite')

    def _slogdet(self) -> tuple[Tensor, Tensor]:
        return chosen.kernel.slogdet(self)


class _Factored(KernelMatrices):
    """Matrices with their LU factors, which serve their transposes too."""

    def __init__(
        self,
        matrices: KernelMatrices,
        factors: KernelMatrices,
        transposed: bool,
    ) -> None:
        super().__init__(matrices.arrangement, matrices.tensors)
        self.factors, self.transposed = factors, transposed

    def detached(self) -> Any:
        return _Factored(super().detached(), self.factors, self.transposed)

    @property
    def H(self) -> Any:
        return _Factored(super().H, self.factors, not self.transposed)

    def _solve(self, b: KernelMatrices, upper: bool | None, layout: Any) -> Any:
        layout = layout or self._packed(b)
        found = chosen.kernel.substitute(
            self.factors, b, layout, self.transposed
        )
        return _unless_bad(layout, found)


def _unless_bad(
    layout: Any, found: tuple[list[Tensor], int | None], fault: str = 'singular'
) -> KernelMatrices:
    """A solver's result. It comes with the number of the first bad block."""
    tensors, bad = found
    if bad is not None:
        raise BadBlock(bad, fault)
    return KernelMatrices(layout, tensors)
