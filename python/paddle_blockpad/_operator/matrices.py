"""The rules of products and solvers, for the kernel and Paddle's ops alike."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, TypeVar

import paddle

from .._paddle.tensors import as_dtype, dtype_name
from .history import Held

if TYPE_CHECKING:
    from paddle import Tensor

    from .history import Rule

    # Factors for the elements below, on and above the diagonal.
    Weights = tuple[float, float, float]

Self = TypeVar('Self', bound='Matrices')
WHOLE = 1.0, 1.0, 1.0


def product_rule(scale: float) -> Rule:
    """For scale * a @ b."""

    def rule(g: Matrices, a: Matrices, b: Matrices) -> tuple[Any, Any]:
        return (
            a.trainable and g.times(b.H, a, scale),
            b.trainable and a.H.times(g, b, scale),
        )

    return rule


class Matrices(Held):
    """Matrices that are worked on one by one: blocks, or an operand's strips.

    `like` says how a result is to lie in tensors. A gradient lies like its
    input, and so is summed over the batch that the input was broadcast to.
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
        self: Self, other: Self, like: Self | None = None, scale: float = 1.0
    ) -> Self:
        """scale * self @ other"""

    @abc.abstractmethod
    def moved(
        self: Self, like: Self | None = None, weights: Weights = WHOLE
    ) -> Self:
        """The weighted matrices; without `like`, in one tensor."""

    @abc.abstractmethod
    def scaled(self: Self, other: Self) -> Self:
        """Its one tensor times that of `other`, element by element."""

    @abc.abstractmethod
    def plus(self: Self, other: Self) -> Self:
        """The same for a sum."""

    # The next four are values alone. The methods after them add the rules.

    @abc.abstractmethod
    def _solve(
        self: Self, b: Self, upper: bool | None, like: Self | None
    ) -> Self: ...

    @abc.abstractmethod
    def _inverse(self: Self, like: Self | None, lenient: bool) -> Self: ...

    @abc.abstractmethod
    def _cholesky(self: Self, like: Self | None) -> Self: ...

    @abc.abstractmethod
    def _slogdet(self) -> tuple[Tensor, Tensor]: ...

    def solve(
        self: Self, b: Self, upper: bool | None = None, like: Self | None = None
    ) -> Self:
        """With the upper or the lower triangle, unless `upper` is None."""

        def rule(g: Self, x: Self, a: Self, b: Self) -> tuple[Any, Any]:
            y = a.H.solve(g, None if upper is None else not upper)
            if not a.trainable:
                for_a = None
            elif upper is None:
                for_a = y.times(x.H, a, -1.0)
            else:
                weights = (0.0, -1.0, -1.0) if upper else (-1.0, -1.0, 0.0)
                for_a = y.times(x.H).moved(a, weights)
            return for_a, b.trainable and y.moved(b)

        return self._solve(b, upper, like).derived_from_itself(rule, self, b)

    def inverse(
        self: Self, like: Self | None = None, lenient: bool = False
    ) -> Self:
        """If `lenient`, a singular or infinite matrix gives NaN."""

        def rule(g: Self, inverse: Self, a: Self) -> list[Self]:
            return [inverse.H.times(g).times(inverse.H, a, -1.0)]

        return self._inverse(like, lenient).derived_from_itself(rule, self)

    def cholesky(self: Self, like: Self | None = None) -> Self:
        """As in Paddle, its gradient is Hermitian."""

        def rule(g: Self, factor: Self, a: Self) -> list[Self]:
            lower = factor.H.times(g).moved(weights=(0.5, 0.25, 0.0))
            both = lower.plus(lower.H.moved(lower))
            half = factor.H.solve(both, upper=True)
            return [factor.H.solve(half.H, upper=True).moved(a)]

        return self._cholesky(like).derived_from_itself(rule, self)

    def slogdet(self: Self) -> tuple[Tensor, Tensor]:
        """Of all the blocks together."""

        def of_log(g: Self, a: Self) -> list[Self]:
            inverse = a.H.inverse(lenient=True)
            (x,), (factor,) = inverse.tensors, g.tensors
            factor = factor.unsqueeze(list(range(factor.ndim, x.ndim)))
            g = g.holding([as_dtype(factor, dtype_name(x))])
            return [inverse.scaled(g).moved(a)]

        def of_sign(g: Self, sign: Self, a: Self) -> list[Self]:
            # The angle is the imaginary part of the determinant's logarithm.
            (turn,) = g.scaled(sign.conjugate).tensors
            return of_log(g.holding([(turn - turn.conj()) * 0.5]), a)

        sign, log = (self.holding([x]) for x in self._slogdet())
        if paddle.is_complex(sign.tensors[0]):
            sign = sign.derived_from_itself(of_sign, self)
        return sign.tensors[0], log.derived(of_log, self).tensors[0]
