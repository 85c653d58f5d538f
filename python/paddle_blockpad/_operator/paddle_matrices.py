"""One group's matrices in one tensor, for Paddle's ops, in any mode."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .._paddle import autocast, eager
from .._paddle.autograd import linear
from .._paddle.constants import constant
from .._paddle.tensors import as_dtype, dtype_name
from .history import Input, takes_rules
from .matrices import BadBlock, Matrices, product_rule
from .ops import determinant, linalg
from .ops.any_mode import swap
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

    def with_tensors(self, tensors: list[Tensor]) -> PaddleMatrices:
        return PaddleMatrices(*tensors, group=self.group)

    def layout(self) -> list[int]:
        return list(self.tensor.shape)

    @autocast.suspended()
    def snapshot(self) -> PaddleMatrices:
        return self.with_tensors([self.tensor.clone()])

    @property
    def conjugate(self) -> PaddleMatrices:
        x = self.tensor
        return self.with_tensors([x.conj()]) if paddle.is_complex(x) else self

    @property
    def H(self) -> PaddleMatrices:
        return self.with_tensors([swap(self.conjugate.tensor)])

    def times(
        self, other: PaddleMatrices, layout: Any = None, scale: float = 1.0
    ) -> PaddleMatrices:
        out = self._bilinear(linalg.broadcast_matmul, product_rule(1.0), other)
        out = out if scale == 1 else self.with_tensors([out.tensor * scale])
        return out if layout is None else out.in_layout(layout)

    def scaled(self, other: PaddleMatrices) -> PaddleMatrices:
        # C = A * B:  grad A = G * conj(B),  grad B = G * conj(A)
        def rule(g: PaddleMatrices, a: Input, b: Input) -> tuple[Any, Any]:
            return (
                a.trainable and g.scaled(b.copy.conjugate).in_layout(a.layout),
                b.trainable and g.scaled(a.copy.conjugate).in_layout(b.layout),
            )

        return self._bilinear(operator.mul, rule, other)

    def _bilinear(
        self,
        op: Callable[[Tensor, Tensor], Tensor],
        rule: Rule,
        other: PaddleMatrices,
    ) -> PaddleMatrices:
        """op(self, other), with the rule for complex numbers alone.

        matmul and multiply have derivatives of any order, but get the second
        wrong for complex numbers (2.6 to 3.3; complex-second-derivative.md).
        """
        if not paddle.is_complex(self.tensor):
            return self.with_tensors([op(self.tensor, other.tensor)])
        out = op(*for_value(self.tensor, other.tensor))
        return self.with_tensors([out]).with_product_rule(rule, self, other)

    def plus(self, other: PaddleMatrices) -> PaddleMatrices:
        """A complex add may raise at the third derivative (2.6 to 3.3)."""

        # C = A + B:  grad A = grad B = G
        def rule(g: PaddleMatrices, *terms: Input) -> list[Any]:
            return [
                x.trainable and g.snapshot().in_layout(x.layout) for x in terms
            ]

        if not paddle.is_complex(self.tensor):
            return self.with_tensors([self.tensor + other.tensor])
        out = operator.add(*for_value(self.tensor, other.tensor))
        return self.with_tensors([out]).with_linear_rule(rule, self, other)

    def in_layout(self, layout: list[int]) -> PaddleMatrices:
        if (own := self.layout()) == layout:
            return self
        summed = functools.partial(eager.sum_to, shape=layout)
        spread = functools.partial(eager.expand, shape=own)
        return self.with_tensors([linear(self.tensor, summed, spread)])

    def weighted(self, weights: Weights) -> PaddleMatrices:
        x = self.tensor
        rows, columns = np.indices(x.shape[-2:])
        factors = np.choose(np.sign(columns - rows) + 1, weights)
        return self.scaled(
            PaddleMatrices(constant(factors.astype(dtype_name(x)), x))
        )

    def _solve(
        self, b: PaddleMatrices, upper: bool | None, layout: Any
    ) -> PaddleMatrices:
        if upper is None:
            return self._run(linalg.solve, 'singular', b.tensor)
        a, right = for_value(self.tensor, b.tensor)
        triangles = self.with_tensors([linalg.triangle(a, upper)])
        function = functools.partial(linalg.triangular_solve, upper=upper)
        return triangles._run(function, 'singular', right)

    def _inverse(self, layout: Any, lenient: bool) -> PaddleMatrices:
        function = determinant.inverse_or_nan if lenient else linalg.inverse
        return self._run(function, 'singular')

    def _cholesky(self, layout: Any) -> PaddleMatrices:
        lower = linalg.as_hermitian(*for_value(self.tensor))
        return self.with_tensors([lower])._run(
            linalg.cholesky, 'not positive definite'
        )

    def _slogdet(self) -> tuple[Tensor, Tensor]:
        (a,) = for_value(self.tensor)
        return determinant.slogdet(a, self.group.stacked)

    def _run(
        self, function: Callable[..., Tensor], fault: str, *others: Tensor
    ) -> PaddleMatrices:
        """If a block makes `function` fail, the error names the block."""
        a, *b = for_value(self.tensor, *others)
        if not paddle.in_dynamic_mode():
            return self.with_tensors([linalg.passing_nan(function, a, *b)])
        try:
            return self.with_tensors([function(a, *b)])
        except _ERRORS:
            pass
        try:
            return self.with_tensors([linalg.passing_nan(function, a, *b)])
        except _ERRORS:
            eye = as_dtype(constant(np.eye(a.shape[-1]), a), dtype_name(a))
            b = [eye] * len(b)
            function(eye, *b)  # This raises if no block is to blame.
            for place, i in enumerate(self.group.members):
                block = a[..., place, :, :] if self.group.stacked else a
                try:
                    linalg.passing_nan(function, block, *b)
                except _ERRORS:
                    raise BadBlock(i, fault) from None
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

    # Q = X / Y:  grad X = G / conj(Y),  grad Y = -grad X * conj(Q)
    def rule(
        g: PaddleMatrices, q: PaddleMatrices, x: Input, y: Input
    ) -> tuple[Any, Any]:
        for_x = quotient(g.tensor, y.copy.conjugate.tensor)
        return (
            x.trainable and PaddleMatrices(for_x).in_layout(x.layout),
            y.trainable
            and PaddleMatrices(-for_x).scaled(q.conjugate).in_layout(y.layout),
        )

    out = PaddleMatrices(linalg.divide(*for_value(x, y)))
    return out.with_result_rule(rule, *map(PaddleMatrices, (x, y))).tensor
