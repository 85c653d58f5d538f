"""Products, sums and the diagonal of a BlockDiag, group by group."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import paddle

from .._paddle import graph
from .._paddle.autograd import linear
from .._paddle.private import C_ops
from .._paddle.sizes import broadcast_shapes, sizes_of
from .._paddle.tensors import as_dtype, kind_of
from . import paddle_matrices
from .history import takes_rules
from .ops import linalg
from .ops.any_mode import by_rows, concat, full, reshape, split, swap
from .ops.gradients import zeros_from
from .sparse_run import SparseRun

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    from .storage import Group, Storage

    Step = Callable[[Group, Tensor, Tensor, bool], Tensor]
    PairStep = Callable[[Group, Tensor, Tensor], Tensor]


def in_block_order(
    storage: Storage, outs: list[Tensor | None], axis: int
) -> Tensor:
    """Join the groups' results. One with no height may be None."""
    out = concat([out for out in outs if out is not None], axis)
    return storage.by_group.apply(out, axis, True) if storage.by_group else out


def over_groups(
    storage: Storage, step: Step, stacks: list[Tensor], x: Tensor, rows: bool
) -> Tensor:
    """Apply the blocks to each column of x, or else to each of its `rows`.

    step(group, stack, part, rows) does that for one group's part of x.
    """
    axis, height = -1 if rows else -2, storage.shape[-2]
    if x.ndim == 1:
        out = over_groups(
            storage, step, stacks, reshape(x, [*x.shape, 1]), False
        )
        return reshape(out, sizes_of(out)[:-1])
    if 0 in x.shape or 0 in storage.shape:
        return _no_terms(storage, x, stacks, height, axis)
    if x.ndim > 2 and not storage.batch:
        return by_rows(
            lambda x: over_groups(storage, step, stacks, x, True), x, rows
        )
    if storage.T.by_group:
        x = storage.T.by_group.apply(x, axis)
    outs: list[Any] = []
    parts = split(x, storage.T.heights, axis)
    for group, stack, part, length in zip(
        storage.groups, stacks, parts, storage.heights
    ):
        if not length:
            outs.append(None)
        elif part is None:
            outs.append(_no_terms(storage, x, [stack], length, axis))
        elif group.stacked:
            outs.append(_apply_stack(step, group, stack, part, rows))
        else:
            outs.append(step(group, stack, part, rows))
    return in_block_order(storage, outs, axis)


def _no_terms(
    storage: Storage, x: Tensor, stacks: list[Tensor], length: int, axis: int
) -> Tensor:
    """The product of x and these stacks, if it has no term to sum."""
    dense, sizes = list(filter(kind_of, stacks)), sizes_of(x)
    batch = sizes_of(dense[0])[: len(storage.batch)] if storage.batch else []
    sizes[axis] = length
    shape = [*broadcast_shapes(sizes[:-2], batch), *sizes[-2:]]
    return zeros_from([x, *(y for y in dense if 0 not in y.shape)], shape)


def _apply_stack(
    step: Step, group: Group, stack: Tensor, x: Tensor, rows: bool
) -> Tensor:
    count, (height, width) = len(group.members), group.size
    *lead, first, last = sizes_of(x)
    if rows:
        x = swap(reshape(x, [*lead, first, count, width]), -2)
        out = swap(step(group, stack, x, rows), -2)
        size = [first, count * height]
    else:
        x = reshape(x, [*lead, count, width, last])
        out, size = step(group, stack, x, rows), [count * height, last]
    return reshape(out, [*sizes_of(out)[:-3], *size])


def multiply(
    storage: Storage, stacks: list[Tensor], x: Tensor, rows: bool
) -> Tensor:
    """The stacks are not transposed yet, since matmul does that for free."""
    transposed = storage.transposed
    plain = not (storage.batch or paddle.is_complex(x))
    matmul = linalg.matmul_for(x) if plain else paddle_matrices.matmul

    def step(
        _: Group, stack: Tensor | SparseRun, x: Tensor, rows: bool
    ) -> Tensor:
        if type(stack) is SparseRun:
            out = stack.times(swap(x) if rows else x, transposed)
            return swap(out) if rows else out
        if rows:
            return matmul(x, stack, False, not transposed)
        return matmul(stack, x, transposed)

    return over_groups(storage, step, stacks, x, rows)


def pairwise(step: PairStep, group: Group, a: Tensor, b: Tensor) -> Tensor:
    """A sum, a product or a solution. Of empty tensors, each is zeros."""
    if 0 not in a.shape and 0 not in b.shape:
        return step(group, a, b)
    lead = broadcast_shapes(sizes_of(a)[:-2], sizes_of(b)[:-2])
    return zeros_from([a, b], [*lead, a.shape[-2], b.shape[-1]])


def block_after_block(storage: Storage, vectors: Sequence[Tensor]) -> Tensor:
    """One vector, from each group's vectors for its square blocks."""
    lead = sizes_of(vectors[0])[: len(storage.batch)]
    if 0 in storage.shape:
        return full(vectors[0], [*lead, storage.shape[-1]])
    outs = [
        reshape(x, [*lead, length]) if length else None
        for x, length in zip(vectors, storage.heights)
    ]
    return in_block_order(storage, outs, -1)


def of_nothing(
    storage: Storage, tensors: list[Tensor], value: int, dtype: str
) -> Tensor:
    """The value for each of the batch, as a sum or a product of no elements."""
    x = graph.variable(tensors[0])
    if paddle.in_dynamic_mode():
        return C_ops.full(storage.batch, value, getattr(paddle, dtype), x.place)
    # The predictor fails on a result that it has folded into a constant (2.6
    # to 3.3), so this zero is read off x's shape.
    zero = paddle.shape(x).astype('int64').prod()
    leads = (sizes_of(graph.variable(y))[:-2] for y in tensors if storage.batch)
    batch: list[Any] = functools.reduce(broadcast_shapes, leads, [])
    return as_dtype(paddle.full(batch, value, 'int64') + zero, dtype)


def diagonal(storage: Storage, stacks: list[Tensor]) -> Tensor:
    def of_group(x: Tensor) -> Tensor:
        if 0 in x.shape:
            return full(x, sizes_of(x)[:-1])
        if not takes_rules(x):
            return linalg.diagonal(x)
        return linear(x, linalg.diagonal, linalg.on_diagonal)

    out = block_after_block(storage, list(map(of_group, stacks)))
    # Of a lone stack, it may be a view.
    return out.clone() if paddle.in_dynamic_mode() else out


def add_diagonal(
    storage: Storage, stacks: list[Tensor], d: Tensor
) -> list[Tensor]:
    """d is 0-D, or has an element for each row."""
    if 0 in storage.shape:
        return stacks
    if d.ndim == 0:
        d = paddle_matrices.add(d, full(d, storage.shape[-1:]))
    elif storage.by_group:
        if d.shape[0] == -1:
            d = reshape(d, storage.shape[-1:])
        d = storage.by_group.apply(d, 0)
    parts = zip(storage.groups, stacks, split(d, storage.heights, 0))
    return [
        paddle_matrices.add(
            x, linalg.on_diagonal(reshape(part, x.shape[-2 - stacked : -1]))
        )
        if size[0]
        else x
        for (_, size, stacked), x, part in parts
    ]
