"""solve, slogdet and eigh of a BlockDiag, group by group."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import paddle

from .._paddle.autograd import linear
from .._paddle.sizes import sizes_of
from .._paddle.tensors import dtype_name
from . import spectrum
from .algebra import block_after_block, over_groups
from .history import trainable
from .ops import linalg
from .ops.any_mode import full, swap
from .paddle_matrices import PaddleMatrices, multiply

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Map
    from .storage import Group, Storage


def _real_linear(
    z: Tensor, to_real: Map, adjoint: Map, back: bool = False
) -> Tensor:
    """to_real(z), or if `back`, adjoint(z).

    The real side has z's dtype too, since a hook must keep the dtype.
    """
    maps = (
        lambda y: to_real(y).astype(y.dtype),
        lambda y: adjoint(y.real()),
    )
    return linear(z, *(maps[::-1] if back else maps))


def solve_group(
    upper: bool | None, group: Group, a: Tensor, b: Tensor
) -> Tensor:
    if (
        upper is None
        and paddle.is_complex(a)
        and trainable(*map(PaddleMatrices, (a, b)))
    ):
        # In real numbers throughout. Paddle's sum of two complex gradients may
        # raise three orders later (complex-second-derivative.md).
        dtype, real = dtype_name(a), dtype_name(full(a, [1]).real())
        columns = linalg.real_columns, linalg.complex_columns
        a = _real_linear(a, linalg.real_matrix, linalg.adjoint_of_real_matrix)
        x = solve_group(
            None, group, a.astype(real), _real_linear(b, *columns).astype(real)
        )
        return _real_linear(x.astype(dtype), *columns, back=True)
    return PaddleMatrices(a, group=group).solve(PaddleMatrices(b), upper).tensor


def solve(
    storage: Storage, stacks: list[Tensor], b: Tensor, upper: bool | None
) -> Tensor:
    def step(group: Group, stack: Tensor, b: Tensor, rows: bool) -> Tensor:
        out = solve_group(upper, group, stack, swap(b) if rows else b)
        return swap(out) if rows else out

    return over_groups(storage, step, stacks, b, False)


def slogdet(storage: Storage, stacks: list[Tensor]) -> tuple[Tensor, Tensor]:
    found = [
        PaddleMatrices(stack, group=group).slogdet()
        for group, stack in zip(storage.groups, stacks)
        if 0 not in stack.shape
    ]
    signs, logs = zip(*found)
    total = functools.reduce
    return total(multiply, signs), total(paddle.add, logs)


def eigh(storage: Storage, stacks: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """All eigenvalues, and each group's eigenvectors."""

    def of_empty(x: Tensor) -> tuple[Tensor, Tensor]:
        return full(full(x, [1]).abs(), sizes_of(x)[:-1]), x

    values, vectors = zip(
        *(of_empty(x) if 0 in x.shape else spectrum.eigh(x) for x in stacks)
    )
    return block_after_block(storage, values), list(vectors)
