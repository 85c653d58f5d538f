"""The rules of products and solvers, for the kernel and Paddle's ops alike.

In the formulas, G is the result's gradient, grad A is that of the input A, and
A^H is the conjugate transpose.
"""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, TypeVar

import paddle

from .._paddle.tensors import as_dtype, dtype_name
from .history import Input, Value, trainable

if TYPE_CHECKING:
    from paddle import Tensor

    from .history import Rule

    # Factors for the elements below, on and above the diagonal.
    Weights = tuple[float, float, float]

Self = TypeVar('Self', bound='Matrices')


class BadBlock(ValueError):
    """Its arguments are the block's number, and what is wrong with it."""

    def __str__(self) -> str:
        return 'Block {} is {}.'.format(*self.args)


def product_rule(scale: float) -> Rule:
    # C = s A B:  grad A = s G B^H,  grad B = s A^H G
    def rule(g: Matrices, a: Input, b: Input) -> tuple[Any, Any]:
        return (
            a.trainable and g.times(b.copy.H, a.layout, scale),
            b.trainable and a.copy.H.times(g, b.layout, scale),
        )

    return rule


class Matrices(Value):
    """Matrices that are worked on one by one: blocks, or an operand's strips.

    A result gets the `layout` that a method is given, and is summed over the
    batch axes that this lacks. Without a layout, it is one tensor.
    """

    @property
    @abc.abstractmethod
    def conjugate(self: Self) -> Self: ...

    @property
    @abc.abstractmethod
    def H(self: Self) -> Self:
        """The conjugate transposes."""

    @abc.abstractmethod
    def times(
        self: Self, other: Self, layout: Any = None, scale: float = 1.0
    ) -> Self:
        """scale * self @ other"""

    @abc.abstractmethod
    def in_layout(self: Self, layout: Any) -> Self:
        """The same matrices, in another layout."""

    @abc.abstractmethod
    def weighted(self: Self, weights: Weights) -> Self:
        """Each matrix, with its triangles and its diagonal scaled."""

    @abc.abstractmethod
    def scaled(self: Self, other: Self) -> Self:
        """The product, element by element, of values of one tensor each."""

    @abc.abstractmethod
    def plus(self: Self, other: Self) -> Self:
        """The sum of values of one tensor each, in the same layout."""

    def factored(self: Self) -> Self:
        """The same matrices, ready for several calls of `solve`."""
        return self

    # The next four are values alone. The methods after them add the rules.

    @abc.abstractmethod
    def _solve(
        self: Self, b: Self, upper: bool | None, layout: Any
    ) -> Self: ...

    @abc.abstractmethod
    def _inverse(self: Self, layout: Any, lenient: bool) -> Self: ...

    @abc.abstractmethod
    def _cholesky(self: Self, layout: Any) -> Self: ...

    @abc.abstractmethod
    def _slogdet(self) -> tuple[Tensor, Tensor]: ...

    def solve(
        self: Self, b: Self, upper: bool | None = None, layout: Any = None
    ) -> Self:
        """With the upper or the lower triangle, unless `upper` is None."""

        # X = A^-1 B:  grad B = Y = A^-H G,  grad A = -Y X^H on what was read
        def rule(g: Self, x: Self, a: Input, b: Input) -> tuple[Any, Any]:
            y = a.copy.H.solve(g, None if upper is None else not upper)
            if not a.trainable:
                for_a = None
            elif upper is None:
                for_a = y.times(x.H, a.layout, -1.0)
            else:
                weights = (0.0, -1.0, -1.0) if upper else (-1.0, -1.0, 0.0)
                for_a = y.times(x.H).weighted(weights).in_layout(a.layout)
            return for_a, b.trainable and y.in_layout(b.layout)

        if not trainable(self, b):
            return self._solve(b, upper, layout)
        a = self.snapshot().factored() if upper is None else self.snapshot()
        x = a._solve(b, upper, layout)
        return x.with_result_rule(rule, self, b, copies=[a, b.snapshot()])

    def inverse(self: Self, layout: Any = None, lenient: bool = False) -> Self:
        """If `lenient`, a singular or infinite matrix gives NaN."""

        # X = A^-1:  grad A = -X^H G X^H
        def rule(g: Self, x: Self, a: Input) -> list[Self]:
            return [x.H.times(g).times(x.H, a.layout, -1.0)]

        return self._inverse(layout, lenient).with_result_rule(rule, self)

    def cholesky(self: Self, layout: Any = None) -> Self:
        """As in Paddle, its gradient is Hermitian."""

        # A = L L^H:  grad A = L^-H (P + P^H) L^-1, where P is half the lower
        # triangle of L^H G, with its diagonal halved again
        def rule(g: Self, factor: Self, a: Input) -> list[Self]:
            p = factor.H.times(g).weighted((0.5, 0.25, 0.0))
            half = factor.H.solve(p.plus(p.H.in_layout(p.layout())), upper=True)
            return [factor.H.solve(half.H, upper=True).in_layout(a.layout)]

        return self._cholesky(layout).with_result_rule(rule, self)

    def slogdet(self: Self) -> tuple[Tensor, Tensor]:
        """The sign and the log of the product of all the determinants."""

        # log |det A|:  grad A = G A^-H
        def of_log(g: Self, a: Input) -> list[Self]:
            inverse = a.copy.H.inverse(lenient=True)
            (x,), (factor,) = inverse.tensors, g.tensors
            factor = factor.unsqueeze(list(range(factor.ndim, x.ndim)))
            g = g.with_tensors([as_dtype(factor, dtype_name(x))])
            return [inverse.scaled(g).in_layout(a.layout)]

        # s = exp(i Im log det A):  grad A = i Im(G conj(s)) A^-H
        def of_sign(g: Self, sign: Self, a: Input) -> list[Self]:
            (turn,) = g.scaled(sign.conjugate).tensors
            return of_log(g.with_tensors([(turn - turn.conj()) * 0.5]), a)

        sign, log = (self.with_tensors([x]) for x in self._slogdet())
        if paddle.is_complex(sign.tensors[0]):
            sign = sign.with_result_rule(of_sign, self)
        return sign.tensors[0], log.with_rule(of_log, self).tensors[0]
