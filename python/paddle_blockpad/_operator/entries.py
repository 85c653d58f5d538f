"""Products with a sparse matrix in eager mode, and their derivatives."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..native import chosen_arithmetic as chosen
from .history import Input
from .kernel_matrices import KernelMatrices
from .matrices import Matrices
from .ops import linalg
from .paddle_matrices import PaddleMatrices, for_value

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

M = TypeVar('M', bound=Matrices)


class Entries(abc.ABC, Generic[M]):
    """The positions of a sparse matrix S, whose values each call gives."""

    def times(self, values: M, x: M, transposed: bool) -> M:
        """S @ x, or S.T @ x."""

        # Y = S X:  grad S = G X^H at its positions,  grad X = S^H G
        def rule(g: M, s: Input, x: Input) -> tuple[Any, Any]:
            # The values' gradient needs no rule of its own: under create_graph,
            # Paddle raises where it takes that on to a sparse block.
            return (
                s.trainable and self._sampled(g, x.copy, s.layout, transposed),
                x.trainable and self.times(s.copy.conjugate, g, not transposed),
            )

        out = self._times(values, x, transposed)
        return out.with_product_rule(rule, values, x)

    @abc.abstractmethod
    def _times(self, values: M, x: M, transposed: bool) -> M: ...

    @abc.abstractmethod
    def _sampled(self, left: M, right: M, layout: Any, transposed: bool) -> M:
        """left @ right.H at the positions of S, or of S.T."""


class PaddleEntries(Entries[PaddleMatrices]):
    def __init__(self, where: Sequence[Tensor], shape: list[int]) -> None:
        self.ends, self.shape = (where, where[::-1]), shape

    def _times(
        self, values: PaddleMatrices, x: PaddleMatrices, transposed: bool
    ) -> PaddleMatrices:
        (rows, columns), height = self.ends[transposed], self.shape[transposed]
        a, b = for_value(values.tensor, x.tensor)
        return PaddleMatrices(
            linalg.sparse_product(rows, columns, a, b, height)
        )

    def _sampled(
        self,
        left: PaddleMatrices,
        right: PaddleMatrices,
        layout: Any,
        transposed: bool,
    ) -> PaddleMatrices:
        sides = for_value(left.tensor, right.tensor)
        out = linalg.sampled_product(*self.ends[transposed], *sides)
        return PaddleMatrices(out)


class KernelEntries(Entries[KernelMatrices]):
    def __init__(self, where: Sequence[Tensor], shape: list[int]) -> None:
        checked = list(map(chosen.kernel.Coordinates, where, shape))
        self.ends = checked, checked[::-1]

    def _times(
        self, values: KernelMatrices, x: KernelMatrices, transposed: bool
    ) -> KernelMatrices:
        ends = self.ends[transposed]
        return whole(chosen.kernel.sparse_times(*ends, values, x))

    def _sampled(
        self,
        left: KernelMatrices,
        right: KernelMatrices,
        layout: Any,
        transposed: bool,
    ) -> KernelMatrices:
        ends = self.ends[transposed]
        return KernelMatrices(
            layout, chosen.kernel.sampled_product(*ends, left, right, layout)
        )


def whole(x: Tensor) -> KernelMatrices:
    """The dense side of a product, as one strip."""
    height, width = x.shape
    one = chosen.kernel.Arrangement.listed([(height, width)])
    return KernelMatrices(one.strips(width, False), [x])
