"""An operator's blocks on Paddle's ops, group by group, in any mode."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from .._block_diag.arguments import inexact, promoted_dtype
from .._paddle import graph
from .._paddle.tensors import as_dtype, kind_of, needs_gradient
from . import algebra, solvers
from .blocks import Blocks, kinds_of
from .ops import linalg
from .ops.any_mode import own_copy
from .paddle_matrices import PaddleMatrices, matmul

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .algebra import PairStep
    from .matrices import Matrices


def _operand(x: Tensor, dtype: str, stacks: list[Tensor]) -> Tensor:
    """x in this dtype, and in new memory if a backward pass will read it."""
    x = graph.variable(x)
    dense = filter(kind_of, (x, *stacks))
    return as_dtype(
        own_copy(x) if any(map(needs_gradient, dense)) else x, dtype
    )


class OnPaddle(Blocks):
    def _dtype(self, *others: Tensor) -> str:
        return promoted_dtype(kinds_of([*self.tensors, *others]))

    def _pairs(
        self, step: PairStep, other: Blocks, working: str, dtype: str
    ) -> list[Tensor]:
        """The step on each group of both, computed in the `working` dtype."""
        are_read = any(map(needs_gradient, [*self.tensors, *other.tensors]))
        stacks = (side.stacks(working, are_read) for side in (self, other))
        return [
            as_dtype(algebra.pairwise(step, *triple), dtype)
            for triple in zip(self.storage.groups, *stacks)
        ]

    def times(self, x: Tensor, rows: bool) -> Tensor:
        storage, dtype = self.storage, self._dtype(x)
        working = linalg.for_arithmetic(dtype, x)
        stacks = self._stored_stacks(working, needs_gradient(x))
        storage = storage.T if rows else storage
        out = algebra.multiply(
            storage, stacks, _operand(x, working, stacks), rows
        )
        return as_dtype(out, dtype)

    def solve(self, b: Tensor, upper: bool | None) -> Tensor:
        dtype = inexact(self._dtype(b))
        working = linalg.for_solvers(dtype)
        stacks = self.stacks(working)
        b = _operand(b, working, stacks)
        return as_dtype(solvers.solve(self.storage, stacks, b, upper), dtype)

    def times_blocks(self, other: Blocks) -> list[Tensor]:
        dtype = self._dtype(*other.tensors)
        working = linalg.for_arithmetic(dtype, self.tensors[0])
        return self._pairs(lambda _, a, b: matmul(a, b), other, working, dtype)

    def solve_blocks(self, other: Blocks, upper: bool | None) -> list[Tensor]:
        dtype = inexact(self._dtype(*other.tensors))
        step = functools.partial(solvers.solve_group, upper)
        return self._pairs(step, other, linalg.for_solvers(dtype), dtype)

    def each(self, method: Callable[..., Matrices]) -> list[Tensor]:
        dtype = inexact(self._dtype())
        pairs = zip(self.storage.groups, self.stacks(linalg.for_solvers(dtype)))
        outs = (
            x if 0 in x.shape else method(PaddleMatrices(x, group=g)).tensors[0]
            for g, x in pairs
        )
        return [as_dtype(x, dtype) for x in outs]

    def slogdet(self) -> tuple[Tensor, Tensor]:
        dtype = linalg.for_solvers(self._dtype())
        if 0 not in self.storage.shape:
            return solvers.slogdet(self.storage, self.stacks(dtype))
        real = {'complex64': 'float32', 'complex128': 'float64'}.get(
            dtype, dtype
        )
        sign = algebra.of_nothing(self.storage, self.tensors, 1, dtype)
        return sign, algebra.of_nothing(self.storage, self.tensors, 0, real)

    def diagonal(self) -> Tensor:
        dtype = self._dtype()
        stacks = self.stacks(linalg.for_arithmetic(dtype, self.tensors[0]))
        return as_dtype(algebra.diagonal(self.storage, stacks), dtype)
