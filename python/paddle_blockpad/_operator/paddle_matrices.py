"""The subclass of Matrices that computes with Paddle's ops."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .._paddle import autocast, eager
from .._paddle.autograd import linear
from .._paddle.constants import constant
from .._paddle.tensors import as_dtype, dtype_name
from .grouping import Group
from .history import which_need_gradients, without_history
from .ops import arithmetic, determinant, solvers
from .ops.moves import swap, zeros
from .rules import BadBlock, Matrices, product_rule

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .._paddle.types import Map
    from .rules import Weights

# For a matrix that they cannot factor, Paddle's solvers raise ValueError on the
# CPU and RuntimeError on a GPU.
_SOLVER_ERRORS = ValueError, RuntimeError
_ONE_BLOCK = Group([0], (), False)


class PaddleMatrices(Matrices):
    """Matrices on the last two axes of one tensor, in eager mode or a graph.

    Each matrix is a block of a BlockDiag. `group.members` lists the indices of
    those blocks, so that an error message can name the block that failed.
    """

    def __init__(self, *tensors: Tensor, group: Group = _ONE_BLOCK) -> None:
        self.tensors, self.group = list(tensors), group

    def with_tensors(self, tensors: list[Tensor]) -> PaddleMatrices:
        return PaddleMatrices(*tensors, group=self.group)

    def as_target(self) -> list[int]:
        return list(self.tensor.shape)

    @autocast.suspended()
    def snapshot(self) -> PaddleMatrices:
        return self.with_tensor(self.tensor.clone())

    @property
    def H(self) -> PaddleMatrices:
        return self.with_tensor(swap(self.conjugate.tensor))

    def times(
        self, other: PaddleMatrices, target: Any = None, scale: float = 1.0
    ) -> PaddleMatrices:
        out = self._product(arithmetic.broadcast_matmul, product_rule(1), other)
        out = out if scale == 1 else self.with_tensor(out.tensor * scale)
        return out if target is None else out.moved_to(target)

    def moved_to(self, target: list[int]) -> PaddleMatrices:
        if (own := self.as_target()) == target:
            return self
        summed = functools.partial(eager.sum_to, shape=target)
        spread = functools.partial(eager.expand, shape=own)
        return self.with_tensor(linear(self.tensor, summed, spread))

    def weighted(self, weights: Weights) -> PaddleMatrices:
        x = self.tensor
        rows, columns = np.indices(x.shape[-2:])
        factors = np.choose(np.sign(columns - rows) + 1, weights)
        factors = constant(factors.astype(dtype_name(x)), x)
        return self.scaled(PaddleMatrices(factors))

    def solve(
        self, b: PaddleMatrices, target: Any = None, upper: bool | None = None
    ) -> PaddleMatrices:
        a = self.tensor
        if not (
            upper is None
            and paddle.is_complex(a)
            and which_need_gradients(self, b)
        ):
            return super().solve(b, target, upper)
        # Solve an equivalent real system, so that higher derivatives work. With
        # a complex system, the backward pass would add complex gradients, and
        # Paddle's third derivative of a complex addition may raise an error
        # (complex-second-derivative.md).
        dtype, real = dtype_name(a), dtype_name(zeros(a, [1]).real())
        columns = solvers.real_columns, solvers.complex_columns
        a = _converted(a, solvers.real_matrix, solvers.adjoint_of_real_matrix)
        b = b.with_tensor(_converted(b.tensor, *columns).astype(real))
        x = self.with_tensor(a.astype(real)).solve(b).tensor.astype(dtype)
        return self.with_tensor(_converted(x, *columns, back=True))

    def _solve(
        self, b: PaddleMatrices, target: Any, upper: bool | None
    ) -> PaddleMatrices:
        if upper is None:
            return self._run(solvers.solve, 'singular', b.tensor)
        a, right = without_history(self.tensor, b.tensor)
        solver = functools.partial(solvers.triangular_solve, upper=upper)
        triangles = self.with_tensor(solvers.triangle(a, upper))
        return triangles._run(solver, 'singular', right)

    def _inverse(self, target: Any, lenient: bool) -> PaddleMatrices:
        solver = determinant.inverse_or_nan if lenient else solvers.inverse
        return self._run(solver, 'singular')

    def _cholesky(self, target: Any) -> PaddleMatrices:
        a = self.with_tensor(
            solvers.as_hermitian(*without_history(self.tensor))
        )
        return a._run(solvers.cholesky, 'not positive definite')

    def _slogdet(self) -> tuple[Tensor, Tensor]:
        (a,) = without_history(self.tensor)
        return determinant.slogdet(a, self.group.stacked)

    # In the next two methods, `positions` locates a sparse matrix's values. It
    # is `[(row_indices, height), (column_indices, width)]`.

    def _sparse_times(
        self, positions: Any, x: PaddleMatrices
    ) -> PaddleMatrices:
        (rows, height), (columns, _) = positions
        values, dense = without_history(self.tensor, x.tensor)
        return self.with_tensor(
            arithmetic.sparse_product(rows, columns, values, dense, height)
        )

    def _sampled_product(
        self, right: PaddleMatrices, positions: Any, target: Any
    ) -> PaddleMatrices:
        (rows, _), (columns, _) = positions
        sides = without_history(self.tensor, right.tensor)
        return self.with_tensor(
            arithmetic.sampled_product(rows, columns, *sides)
        )

    def _run(
        self, solver: Callable[..., Tensor], fault: str, *others: Tensor
    ) -> PaddleMatrices:
        """Return `solver(self.tensor, *others)`, wrapped as PaddleMatrices.

        If the solver fails in eager mode, find the block that it failed on and
        raise BadBlock. `fault` is the reason to report, such as 'singular'.
        """
        a, *b = without_history(self.tensor, *others)
        if not paddle.in_dynamic_mode():
            return self.with_tensor(solvers.passing_nan(solver, a, *b))
        # Try the plain solver first, because it is faster than passing_nan.
        with contextlib.suppress(*_SOLVER_ERRORS):
            return self.with_tensor(solver(a, *b))
        # The solver also raises for a matrix that holds a NaN, but such a
        # matrix should give a NaN result. So retry with passing_nan.
        try:
            return self.with_tensor(solvers.passing_nan(solver, a, *b))
        except _SOLVER_ERRORS:
            eye = as_dtype(constant(np.eye(a.shape[-1]), a), dtype_name(a))
            b = [eye] * len(b)
            # Before blaming a block, run the solver on the identity matrix. If
            # even that fails, no block is the cause, so let the solver's error
            # propagate.
            solver(eye, *b)
            for place, i in enumerate(self.group.members):
                block = a[..., place, :, :] if self.group.stacked else a
                try:
                    solvers.passing_nan(solver, block, *b)
                except _SOLVER_ERRORS:
                    raise BadBlock(i, fault) from None
            raise


def _converted(
    z: Tensor, convert: Map, adjoint: Map, back: bool = False
) -> Tensor:
    """Return convert(z), or adjoint(z.real()) if `back` is true.

    `convert` is a linear map from complex to real tensors, and `adjoint` is its
    adjoint, from real to complex. Each serves as the other's backward function,
    so derivatives of any order work.

    The backward functions run in gradient hooks, which must not change a dtype.
    So `z` and the result always have a complex dtype. The output of `convert`
    is cast to that dtype, with an imaginary part of 0.
    """
    maps = (lambda y: convert(y).astype(y.dtype), lambda y: adjoint(y.real()))
    return linear(z, *(maps[::-1] if back else maps))


def matmul(
    a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Return `a @ b`, with correct higher derivatives for complex inputs."""
    if not paddle.is_complex(a):
        return arithmetic.broadcast_matmul(a, b, transpose_a, transpose_b)
    a, b = swap(a) if transpose_a else a, swap(b) if transpose_b else b
    return PaddleMatrices(a).times(PaddleMatrices(b)).tensor


def multiply(x: Tensor, y: Tensor) -> Tensor:
    """Return x * y, with correct higher derivatives for complex inputs."""
    return PaddleMatrices(x).scaled(PaddleMatrices(y)).tensor


def add(x: Tensor, y: Tensor) -> Tensor:
    """Return x + y, with derivatives of any order.

    The third derivative of Paddle's own add may raise for complex inputs.
    """
    return PaddleMatrices(x).plus(PaddleMatrices(y)).tensor


def divide(x: Tensor, y: Tensor) -> Tensor:
    """Return x / y, with derivatives of any order.

    Paddle's own divide has no third derivative.
    """
    return PaddleMatrices(x).divided(PaddleMatrices(y)).tensor
