"""solve, slogdet and eigh of a BlockDiag, group by group."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import paddle

from .._paddle.any_mode import constant, full, swap
from .._paddle.sizes import sizes_of
from . import spectrum
from .algebra import block_after_block, over_groups
from .on_paddle import PaddleMatrices, multiply

if TYPE_CHECKING:
    from paddle import Tensor

    from .storage import Group, Storage


def solve_group(
    upper: bool | None, group: Group, a: Tensor, b: Tensor
) -> Tensor:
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
    if not found:
        lead = sizes_of(stacks[0])[: len(storage.batch)]
        sign = constant(1, stacks[0]).astype(stacks[0].dtype)
        sign = sign + full(sign, lead) if 0 not in lead else full(sign, lead)
        return sign, sign.abs().log()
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
