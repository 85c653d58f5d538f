"""One group's matrices in one tensor, for Paddle's ops, in any mode."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .._paddle import determinant, eager, linalg
from .._paddle.any_mode import constant, swap
from .._paddle.autograd import linear
from .._paddle.tensors import as_dtype, dtype_name
from .history import takes_rules
from .matrices import WHOLE, Matrices, product_rule
from .storage import Group

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .history import Rule
    from .matrices import Weights

_ERRORS = ValueError, RuntimeError  # Of a solver on the CPU, and on a GPU.
_ALONE = Group([0], (), False)


def for_value(*tensors: Tensor) -> list[Tensor]:
    """The tensors, without their history if a rule is to stand for it."""
    if all(map(takes_rules, tensors)):
        return [x.detach() for x in tensors]
    return list(tensors)


class PaddleMatrices(Matrices):
    def __init__(self, *tensors: Tensor, group: Group = _ALONE) -> None:
        self.tensors, self.group = list(tensors), group

    @property
    def tensor(self) -> Tensor:
        return self.tensors[0]

    def holding(self, tensors: list[Tensor]) -> PaddleMatrices:
        return PaddleMatrices(*tensors, group=self.group)

    def kept(self) -> tuple[PaddleMatrices, bool]:
        return self.holding([self.tensor.clone()]), False

    @property
    def conjugate(self) -> PaddleMatrices:
        x = self.tensor
        return self.holding([x.conj()]) if paddle.is_complex(x) else self

    @property
    def H(self) -> PaddleMatrices:
        return self.holding([swap(self.conjugate.tensor)])

    def times(
        self,
        other: PaddleMatrices,
        like: PaddleMatrices | None = None,
        scale: float = 1.0,
    ) -> PaddleMatrices:
        out = self._binary(
            linalg.broadcast_matmul, product_rule(1.0), other
        ).tensor
        return self.holding([out if scale == 1 else out * scale]).moved(like)

    def scaled(self, other: PaddleMatrices) -> PaddleMatrices:
        def rule(
            g: PaddleMatrices, a: PaddleMatrices, b: PaddleMatrices
        ) -> tuple[Any, Any]:
            return (
                a.trainable and g.scaled(b.conjugate).moved(a),
                b.trainable and g.scaled(a.conjugate).moved(b),
            )

        return self._binary(operator.mul, rule, other)

    def plus(self, other: PaddleMatrices) -> PaddleMatrices:
        def rule(g: PaddleMatrices, *terms: PaddleMatrices) -> list[Any]:
            return [g.holding([g.tensor.clone()]).moved(x) for x in terms]

        return self._binary(operator.add, rule, other)

    def _binary(
        self,
        op: Callable[[Tensor, Tensor], Tensor],
        rule: Rule,
        other: PaddleMatrices,
    ) -> PaddleMatrices:
        """op(self, other), with the rule for complex numbers alone.

        matmul, multiply and add have derivatives of any order. But for complex
        numbers, the first two get the second wrong, and add may raise at the
        third (2.6 to 3.3; complex-second-derivative.md).
        """
        if not paddle.is_complex(self.tensor):
            return self.holding([op(self.tensor, other.tensor)])
        out = op(*for_value(self.tensor, other.tensor))
        return self.holding([out]).derived(rule, self, other)

    def moved(
        self, like: PaddleMatrices | None = None, weights: Weights = WHOLE
    ) -> PaddleMatrices:
        x = self.tensor
        if like and x.shape != (shape := like.tensor.shape):
            x = linear(
                x,
                functools.partial(eager.sum_to, shape=shape),
                functools.partial(eager.expand, shape=list(x.shape)),
            )
        if weights != WHOLE:
            rows, columns = np.indices(x.shape[-2:])
            factors = np.choose(np.sign(columns - rows) + 1, weights)
            x = x * constant(factors.astype(dtype_name(x)), x)
        return self.holding([x])

    def _solve(
        self, b: PaddleMatrices, upper: bool | None, like: PaddleMatrices | None
    ) -> PaddleMatrices:
        if upper is None:
            return self._run(linalg.solve, 'singular', b.tensor)
        a, right = for_value(self.tensor, b.tensor)
        triangles = self.holding([linalg.triangle(a, upper)])
        function = functools.partial(linalg.triangular_solve, upper=upper)
        return triangles._run(function, 'singular', right)

    def _inverse(
        self, like: PaddleMatrices | None, lenient: bool
    ) -> PaddleMatrices:
        function = determinant.inverse_or_nan if lenient else linalg.inverse
        return self._run(function, 'singular')

    def _cholesky(self, like: PaddleMatrices | None) -> PaddleMatrices:
        return self._run(linalg.cholesky, 'not positive definite')

    def _slogdet(self) -> tuple[Tensor, Tensor]:
        (a,) = for_value(self.tensor)
        return determinant.slogdet(a, self.group.stacked)

    def _run(
        self, function: Callable[..., Tensor], fault: str, *others: Tensor
    ) -> PaddleMatrices:
        """If a block makes `function` fail, the error names the block."""
        a, *b = for_value(self.tensor, *others)
        if not paddle.in_dynamic_mode():
            return self.holding([linalg.passing_nan(function, a, *b)])
        try:
            return self.holding([function(a, *b)])
        except _ERRORS:
            pass
        try:
            return self.holding([linalg.passing_nan(function, a, *b)])
        except _ERRORS:
            eye = as_dtype(constant(np.eye(a.shape[-1]), a), dtype_name(a))
            b = [eye] * len(b)
            function(eye, *b)  # This raises if no block is to blame.
            for place, i in enumerate(self.group.members):
                block = a[..., place, :, :] if self.group.stacked else a
                try:
                    linalg.passing_nan(function, block, *b)
                except _ERRORS:
                    raise ValueError(f'Block {i} is {fault}.') from None
            raise


def matmul(
    a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """linalg.broadcast_matmul, with higher derivatives that are right."""
    if not paddle.is_complex(a):
        return linalg.broadcast_matmul(a, b, transpose_a, transpose_b)
    a, b = swap(a) if transpose_a else a, swap(b) if transpose_b else b
    return PaddleMatrices(a).times(PaddleMatrices(b)).tensor


def multiply(x: Tensor, y: Tensor) -> Tensor:
    """x * y, with higher derivatives that are right."""
    return PaddleMatrices(x).scaled(PaddleMatrices(y)).tensor


def add(x: Tensor, y: Tensor) -> Tensor:
    """x + y, with higher derivatives that do not raise."""
    return PaddleMatrices(x).plus(PaddleMatrices(y)).tensor


def quotient(x: Tensor, y: Tensor) -> Tensor:
    """x / y. Paddle's own has no third derivative."""

    def rule(
        g: PaddleMatrices,
        out: PaddleMatrices,
        x: PaddleMatrices,
        y: PaddleMatrices,
    ) -> tuple[Any, Any]:
        for_x = quotient(g.tensor, y.conjugate.tensor)
        for_y = None
        if y.trainable:
            for_y = PaddleMatrices(-for_x).scaled(out.conjugate).moved(y)
        return PaddleMatrices(for_x).moved(x), for_y

    out = PaddleMatrices(linalg.divide(*for_value(x, y)))
    return out.derived_from_itself(rule, *map(PaddleMatrices, (x, y))).tensor
