"""solve, inverse, cholesky and slogdet of a BlockDiag, group by group."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle import determinant, linalg
from .._paddle.any_mode import constant, full, swap
from .._paddle.sizes import sizes_of
from .._paddle.tensors import dtype_name
from .algebra import over_groups

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .storage import Group, Storage

_FAULTS: dict[object, str] = {linalg.cholesky: 'not positive definite'}


def run_solver(
    function: Callable[..., Tensor], group: Group, a: Tensor, *b: Tensor
) -> Tensor:
    """function(a, *b). If a block makes it fail, the error names the block."""
    errors = ValueError, RuntimeError  # On the CPU, and on a GPU.
    if not paddle.in_dynamic_mode():
        return linalg.passing_nan(function, a, *b)
    try:
        return function(a, *b)
    except errors:
        pass
    try:
        return linalg.passing_nan(function, a, *b)
    except errors:
        eye = constant(np.eye(a.shape[-1]), a).astype(dtype_name(a))
        others = [eye] * len(b)
        function(eye, *others)  # This raises if no block is to blame.
        for place, i in enumerate(group.members):
            block = a[..., place, :, :] if group.stacked else a
            try:
                linalg.passing_nan(function, block, *others)
            except errors:
                fault = _FAULTS.get(function, 'singular')
                raise ValueError(f'Block {i} is {fault}.') from None
        raise


solve_group = functools.partial(run_solver, linalg.solve)


def solve(storage: Storage, stacks: list[Tensor], b: Tensor) -> Tensor:
    def step(group: Group, stack: Tensor, b: Tensor, rows: bool) -> Tensor:
        out = solve_group(group, stack, swap(b) if rows else b)
        return swap(out) if rows else out

    return over_groups(storage, step, stacks, b, False)


def slogdet(storage: Storage, stacks: list[Tensor]) -> tuple[Tensor, Tensor]:
    found = [
        determinant.slogdet(stack, group.stacked)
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
    return total(paddle.multiply, signs), total(paddle.add, logs)
