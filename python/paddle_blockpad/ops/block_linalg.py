"""Linear algebra on a BlockDiag: each function goes over its groups."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from ..compat import determinant, graph, linalg
from ..compat.any_mode import broadcast, constant, reshape, swap, zeros
from ..compat.tensors import dtype_name
from .autograd import zeros_from
from .block_sparse import SparseRun

if TYPE_CHECKING:
    from paddle import Tensor

    from .block_groups import Group, Layout

_FAULTS = {linalg.cholesky: 'not positive definite'}


def multiply(layout: Layout, stacks: Any, x: Tensor, rows: bool) -> Tensor:
    """The stacks are as stored, since matmul transposes for free."""
    transposed = layout.transposed
    matmul = linalg.broadcast_matmul if layout.batch else linalg.matmul

    def step(_: Group, stack: Any, x: Tensor, rows: bool) -> Tensor:
        if type(stack) is SparseRun:
            out = stack.times(swap(x) if rows else x, transposed)
            return swap(out) if rows else out
        if rows:
            return matmul(x, stack, False, not transposed)
        return matmul(stack, x, transposed)

    return layout.apply(step, stacks, x, rows)


def run_solver(function: Any, group: Group, a: Tensor, *b: Tensor) -> Tensor:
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


def solve(layout: Layout, stacks: list[Tensor], b: Tensor) -> Tensor:
    def step(group: Group, stack: Tensor, b: Tensor, rows: bool) -> Tensor:
        out = solve_group(group, stack, swap(b) if rows else b)
        return swap(out) if rows else out

    return layout.apply(step, stacks, b, False)


def pairwise(function: Any, group: Group, a: Tensor, b: Tensor) -> Tensor:
    """A sum, a product or a solution. Of empty tensors, each is zeros."""
    if 0 not in a.shape and 0 not in b.shape:
        return solve_group(group, a, b) if function is None else function(a, b)
    lead = broadcast(graph.sizes(a)[:-2], graph.sizes(b)[:-2])
    return zeros_from([a, b], [*lead, a.shape[-2], b.shape[-1]])


def slogdet(layout: Layout, stacks: list[Tensor]) -> tuple[Tensor, Tensor]:
    found = [
        determinant.slogdet(stack, group.stacked)
        for group, stack in zip(layout.groups, stacks)
        if 0 not in stack.shape
    ]
    if not found:
        lead = graph.sizes(stacks[0])[: len(layout.batch)]
        sign = constant(1, stacks[0]).astype(stacks[0].dtype)
        sign = sign + zeros(sign, lead) if 0 not in lead else zeros(sign, lead)
        return sign, sign.abs().log()
    signs, logs = zip(*found)
    total = functools.reduce
    return total(paddle.multiply, signs), total(paddle.add, logs)


def diagonal(layout: Layout, stacks: list[Tensor]) -> Tensor:
    lead = graph.sizes(stacks[0])[: len(layout.batch)]
    if 0 in layout.shape:
        return zeros(stacks[0], [*lead, layout.shape[-1]])
    outs = [
        reshape(linalg.diagonal(stack), [*lead, len(members) * size[0]])
        if size[0]
        else None
        for (members, size, _), stack in zip(layout.groups, stacks)
    ]
    out = layout.in_block_order(outs, -1)
    # Of a lone stack, it may be a view.
    return out.clone() if paddle.in_dynamic_mode() else out
