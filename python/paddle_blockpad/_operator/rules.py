"""The backward function of every BlockDiag operation.

BlockDiag has two backends, the C++ extension and Paddle's own ops. Both use the
backward functions in this module.

A backward function is known here as a "rule". Each rule computes with methods
that have rules themselves, so its result can be differentiated again, to any
order. The exception is the gradient of a sparse block's values.

In the formulas, G is the gradient of the output, grad A is the gradient of the
input A, and A^H is the conjugate transpose of A.
"""

from __future__ import annotations

import abc
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .._paddle.constants import constant
from .._paddle.tensors import as_dtype, dtype_name
from . import history
from .history import Input, M, without_history
from .ops.arithmetic import divide
from .ops.moves import swap

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .history import Rule

    # The multipliers for the elements below, on and above a matrix's diagonal.
    Weights = tuple[float, float, float]


class BadBlock(ValueError):
    """A solver failed on one block. Example: `BadBlock(2, 'singular')`."""

    def __str__(self) -> str:
        return 'Block {} is {}.'.format(*self.args)


def product_rule(scale: float) -> Rule:
    """Return the backward function of `scale * A @ B`."""

    # If G is the gradient of the product, then grad A = scale * G @ B^H, and
    # grad B = scale * A^H @ G.
    def rule(g: Matrices, a: Input, b: Input) -> tuple[Any, Any]:
        return (
            a.trainable and g.times(b.copy.H, a.target, scale),
            b.trainable and a.copy.H.times(g, b.target, scale),
        )

    return rule


class Matrices(abc.ABC):
    """A sequence of matrices, with differentiable operations on all of them.

    The matrices may be a BlockDiag's blocks, or the slices of an operand that
    those blocks multiply. Matrix i of an output is computed from matrix i of
    each input. This class attaches the backward functions, and a subclass
    computes the values.

    There are two subclasses, or "backends". Both keep their data in `tensors`,
    and each has a "storage scheme" that says where the matrices are stored:

    - PaddleMatrices runs Paddle's ops. It has one tensor, so its storage scheme
      is just that tensor's shape, such as [n, h, w] for n matrices.
    - ArrangedMatrices runs the C++ extension. It may have many tensors, so its
      storage scheme is an Arrangement, a table of each matrix's position.

    Methods such as `times` and `solve` take a `target`, which is the storage
    scheme that their output must have. The output is summed over any batch axis
    that `target` lacks. If `target` is None, the output is one tensor.
    """

    tensors: list[Tensor]

    # Each backend supplies the following methods.

    @abc.abstractmethod
    def with_tensors(self: M, tensors: list[Tensor]) -> M:
        """Return matrices stored like these, with their data in `tensors`."""

    @abc.abstractmethod
    def as_target(self) -> Any:
        """Return how these matrices are stored in their tensors.

        Pass the result as the `target` of a method such as `times`, and that
        method stores its output in the same way.
        """

    @abc.abstractmethod
    def snapshot(self: M) -> M:
        """Return a copy in new memory, whose gradient flows to the original."""

    @property
    @abc.abstractmethod
    def H(self: M) -> M:
        """The conjugate transpose of each matrix."""

    @abc.abstractmethod
    def times(self: M, other: M, target: Any = None, scale: float = 1.0) -> M:
        """Return scale * self @ other."""

    @abc.abstractmethod
    def moved_to(self: M, target: Any) -> M:
        """Return the same matrices in the storage scheme `target`.

        A storage scheme says how matrices are stored in tensors, and comes from
        `as_target`. If `self` has a batch axis that `target` lacks, the
        matrices are summed over that axis.
        """

    @abc.abstractmethod
    def weighted(self: M, weights: Weights) -> M:
        """Multiply each element by one of the three numbers in `weights`.

        They apply below, on and above the diagonal, in that order.
        """

    def factored(self: M) -> M:
        """Return these matrices, with LU factors if the backend stores them.

        Several calls of `solve` can then share one factorization.
        """
        return self

    # The private methods below compute only the forward pass. The public
    # methods add the backward function. For example, `solve` calls `_solve`.

    @abc.abstractmethod
    def _solve(self: M, b: M, target: Any, upper: bool | None) -> M: ...

    @abc.abstractmethod
    def _inverse(self: M, target: Any, lenient: bool) -> M: ...

    @abc.abstractmethod
    def _cholesky(self: M, target: Any) -> M: ...

    @abc.abstractmethod
    def _slogdet(self) -> tuple[Tensor, Tensor]: ...

    @abc.abstractmethod
    def _sparse_times(self: M, positions: Any, x: M) -> M: ...

    @abc.abstractmethod
    def _sampled_product(self: M, right: M, positions: Any, target: Any) -> M:
        """Return only the elements of `self @ right.H` at `positions`."""

    def detached(self: M) -> M:
        return self.with_tensors([x.detach() for x in self.tensors])

    # Products and solvers.

    def solve(
        self: M, b: M, target: Any = None, upper: bool | None = None
    ) -> M:
        """Return the X with self @ X == b.

        Read only the upper triangle of each matrix if `upper` is True, only the
        lower triangle if it is False, and the whole matrix if it is None.
        """

        # Let G be the gradient of X = inv(A) @ B, and let Y solve A^H @ Y = G.
        # Then grad B = Y, and grad A = -Y @ X^H.
        def rule(g: M, x: M, a: Input, b: Input) -> tuple[Any, Any]:
            y = a.copy.H.solve(g, upper=None if upper is None else not upper)
            if a.trainable and upper is not None:
                # grad A is zero in the triangle of A that was not read.
                weights = (0.0, -1.0, -1.0) if upper else (-1.0, -1.0, 0.0)
                for_a = y.times(x.H).weighted(weights).moved_to(a.target)
            else:
                for_a = a.trainable and y.times(x.H, a.target, -1.0)
            return for_a, b.trainable and y.moved_to(b.target)

        if not history.which_need_gradients(self, b):
            return self._solve(b, target, upper)
        a = self.snapshot().factored() if upper is None else self.snapshot()
        x, copies = a._solve(b, target, upper), [a, b.snapshot()]
        return history.with_result_rule(x, rule, self, b, copies=copies)

    def inverse(self: M, target: Any = None, lenient: bool = False) -> M:
        """Return the inverse of each matrix.

        If `lenient` is true, a matrix that is singular or not finite gives NaN
        instead of an error.
        """

        # If G is the gradient of X = inv(A), then grad A = -X^H @ G @ X^H.
        def rule(g: M, x: M, a: Input) -> list[M]:
            return [x.H.times(g).times(x.H, a.target, -1.0)]

        x = self._inverse(target, lenient)
        return history.with_result_rule(x, rule, self)

    def cholesky(self: M, target: Any = None) -> M:
        """Return the lower triangular Cholesky factor of each matrix.

        The input's gradient is a Hermitian matrix, as with Paddle's cholesky.
        """

        # Let G be the gradient of the factor L, where A = L @ L^H. To get P,
        # multiply L^H @ G by 1/2 below the diagonal, 1/4 on it and 0 above it.
        # Then grad A = inv(L^H) @ (P + P^H) @ inv(L).
        def rule(g: M, factor: M, a: Input) -> list[M]:
            p = factor.H.times(g).weighted((0.5, 0.25, 0.0))
            both = p.plus(p.H.moved_to(p.as_target()))
            half = factor.H.solve(both, upper=True)
            return [factor.H.solve(half.H, upper=True).moved_to(a.target)]

        return history.with_result_rule(self._cholesky(target), rule, self)

    def slogdet(self: M) -> tuple[Tensor, Tensor]:
        """Return (sign, log|det|) of the block-diagonal matrix of these blocks.

        Its determinant is the product of the blocks' determinants.
        """

        # If G is the gradient of log|det A|, then grad A = G * inv(A^H).
        def of_log(g: M, a: Input) -> list[M]:
            inverse = a.copy.H.inverse(lenient=True)
            x, factor = inverse.tensor, g.tensor
            factor = factor.unsqueeze(list(range(factor.ndim, x.ndim)))
            g = g.with_tensor(as_dtype(factor, dtype_name(x)))
            return [inverse.scaled(g).moved_to(a.target)]

        # A complex determinant has the sign s = det A / |det A|. If G is the
        # gradient of s, then grad A = 1j * imag(G * conj(s)) * inv(A^H). That
        # is the formula of `of_log`, with another factor in place of G.
        def of_sign(g: M, sign: M, a: Input) -> list[M]:
            turn = g.scaled(sign.conjugate).tensor
            return of_log(g.with_tensor((turn - turn.conj()) * 0.5), a)

        sign, log = map(self.with_tensor, self._slogdet())
        if paddle.is_complex(sign.tensor):
            sign = history.with_result_rule(sign, of_sign, self)
        log = history.with_rule(log, of_log, self, reads=True)
        return sign.tensor, log.tensor

    def sparse_times(self: M, positions: Any, x: M) -> M:
        """Return `S @ x`, where `self` holds the sparse matrix S's values.

        `positions[0]` gives the row of each value, and `positions[1]` gives its
        column, in a form that depends on the backend. So `positions[::-1]`
        describes the transpose of S.
        """

        # If G is the gradient of S @ X, then grad X = S^H @ G, and grad S is
        # G @ X^H, computed only where S stores a value.
        def rule(g: M, s: Input, x: Input) -> tuple[Any, Any]:
            # _sampled_product computes grad S, and has no backward function.
            # Only a second derivative of a sparse tensor's values would need
            # that function, and Paddle raises on such a derivative anyway.
            return (
                s.trainable and g._sampled_product(x.copy, positions, s.target),
                x.trainable
                and s.copy.conjugate.sparse_times(positions[::-1], g),
            )

        y = self._sparse_times(positions, x)
        return history.with_product_rule(y, rule, self, x)

    # The methods below require that all matrices are stored in a single tensor.

    @property
    def tensor(self) -> Tensor:
        return self.tensors[0]

    def with_tensor(self: M, x: Tensor) -> M:
        """Return matrices stored like these, with their data in x."""
        return self.with_tensors([x])

    @property
    def conjugate(self: M) -> M:
        x = self.tensor
        return self.with_tensor(x.conj()) if paddle.is_complex(x) else self

    def _product(self: M, op: Callable[..., Tensor], rule: Rule, other: M) -> M:
        """Return `op(self, other)`, where `op` is a matmul or a multiply.

        For complex inputs, attach `rule` as the backward function, because
        Paddle's own second derivative is wrong for them (Paddle 2.6 to 3.3;
        complex-second-derivative.md). For real inputs, Paddle's derivatives
        work to any order, so `rule` is not used.
        """
        if not paddle.is_complex(self.tensor):
            return self.with_tensor(op(self.tensor, other.tensor))
        out = self.with_tensor(op(*without_history(self.tensor, other.tensor)))
        return history.with_product_rule(out, rule, self, other)

    def scaled(self: M, other: M) -> M:
        """Return self * other."""

        # If G is the gradient of A * B, then grad A = G * conj(B), and
        # grad B = G * conj(A).
        def rule(g: M, a: Input, b: Input) -> tuple[Any, Any]:
            return (
                a.trainable and g.scaled(b.copy.conjugate).moved_to(a.target),
                b.trainable and g.scaled(a.copy.conjugate).moved_to(b.target),
            )

        return self._product(operator.mul, rule, other)

    def plus(self: M, other: M) -> M:
        """Return `self + other`.

        Complex inputs get our own backward function, because the third
        derivative of Paddle's add may raise for them (Paddle 2.6 to 3.3).
        """

        # Each term of a sum gets the gradient of the sum.
        def rule(g: M, *terms: Input) -> list[Any]:
            return [
                x.trainable and g.snapshot().moved_to(x.target) for x in terms
            ]

        if not paddle.is_complex(self.tensor):
            return self.with_tensor(self.tensor + other.tensor)
        out = operator.add(*without_history(self.tensor, other.tensor))
        return history.with_rule(
            self.with_tensor(out), rule, self, other, reads=False
        )

    def divided(self: M, other: M) -> M:
        """Return `self / other`.

        This attaches our own backward function, because Paddle's divide has no
        third derivative.
        """

        # If G is the gradient of Q = X / Y, then grad X = G / conj(Y), and
        # grad Y = -(grad X) * conj(Q).
        def rule(g: M, q: M, x: Input, y: Input) -> tuple[Any, Any]:
            for_x = g.divided(y.copy.conjugate)
            return (
                x.trainable and for_x.moved_to(x.target),
                y.trainable
                and g.with_tensor(-for_x.tensor)
                .scaled(q.conjugate)
                .moved_to(y.target),
            )

        out = self.with_tensor(
            divide(*without_history(self.tensor, other.tensor))
        )
        return history.with_result_rule(out, rule, self, other)


def with_eigh_rules(a: M, values: Tensor, vectors: Tensor) -> tuple[M, M]:
    """Attach backward functions to the eigenvalues and eigenvectors of `a`.

    Return the pair (values, vectors), each with its own backward function.

    The two functions are separate because the eigenvectors' gradient is not
    finite if an eigenvalue repeats: its formula divides by differences between
    eigenvalues. A loss that uses only the eigenvalues never runs that formula.
    """
    dtype = dtype_name(vectors)

    # Let A = V @ diag(w) @ V^H. If G is the gradient of the eigenvalues w, then
    # grad A = V @ diag(G) @ V^H.
    def of_values(g: M, a: Input) -> list[M]:
        _, v = with_eigh_rules(a.copy, values, vectors)
        row = g.with_tensor(as_dtype(g.tensor, dtype).unsqueeze(-2))
        return [v.scaled(row).times(v.H)]

    # If G is the gradient of the eigenvectors V, and w are the eigenvalues:
    #
    #     P = V^H @ G / 2
    #     T[i, j] = (P - P^H)[i, j] / (w[j] - w[i]), or 0 if i == j
    #     grad A = V @ T @ V^H
    def of_vectors(g: M, a: Input) -> list[M]:
        w, v = with_eigh_rules(a.copy, values, vectors)
        p = v.H.times(g).weighted((0.5, 0.0, 0.5))
        gaps = as_dtype(_gaps(w.tensor, g.tensor.detach()), dtype)
        t = p.with_tensor(p.tensor - p.H.tensor).divided(p.with_tensor(gaps))
        return [v.times(t).times(v.H)]

    return (
        history.with_rule(
            a.with_tensor(values.clone()), of_values, a, reads=True
        ),
        history.with_rule(
            a.with_tensor(vectors.clone()), of_vectors, a, reads=True
        ),
    )


def _gaps(w: Tensor, grad: Tensor) -> Tensor:
    """Return the eigenvalue differences `w[j] - w[i]`, for use as divisors.

    `grad` is the gradient of the eigenvectors. Where w[i] and w[j] are equal up
    to rounding, the difference is replaced:

    - By 1 if `i == j`, or if columns i and j of `grad` are both zero. The
      caller's numerator is 0 there, so this avoids 0/0.
    - By NaN otherwise, because the eigenvectors of a repeated eigenvalue are
      arbitrary and have no derivative.
    """
    dtype, n = dtype_name(w), w.shape[-1]
    gaps = w.unsqueeze(-2) - w.unsqueeze(-1)
    largest = w.detach().abs().amax(-1, keepdim=True).unsqueeze(-1)
    rounding = float(8 * n**0.5 * np.finfo(dtype).eps)
    equal = gaps.detach().abs() <= largest * rounding
    unused = (grad.abs() <= 0).all(-2, keepdim=True)
    harmless = (unused & swap(unused)) | constant(np.eye(n, dtype=bool), w)
    fill = paddle.full_like(gaps, np.nan)
    fill = paddle.where(harmless, paddle.ones_like(gaps), fill)
    fill = paddle.where(equal, fill, paddle.zeros_like(gaps))
    return gaps * (~equal).astype(dtype) + fill
