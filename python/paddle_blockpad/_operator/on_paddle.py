"""The backend that computes with Paddle's ops.

It runs each op once for each group of same-sized blocks (see grouping.py). It
supports every dtype and device, in eager mode and in graphs. dispatch.py lists
the functions that a backend has.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import paddle

from .._paddle import graph, tracked
from .._paddle.autograd import linear
from .._paddle.private import C_ops
from .._paddle.promotion import inexact
from .._paddle.sizes import broadcast_shapes, sizes_of
from .._paddle.tensors import (
    as_dtype,
    dtype_name,
    is_eager,
    kind_of,
    needs_gradient,
)
from .history import takes_rules
from .ops import arithmetic, moves
from .ops.moves import concat, reshape, split, swap, zeros, zeros_from
from .ops.operands import arithmetic_dtype, solver_dtype
from .paddle_matrices import PaddleMatrices, matmul, multiply
from .storage import Listed

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    from .grouping import Group, Grouping
    from .storage import Storage

    # `step(group, blocks, x, on_rows)` multiplies or solves with one group of
    # blocks. x is the slice of the operand that belongs to those blocks. The
    # blocks act on each row of x if `on_rows` is true, and on each column of x
    # otherwise.
    Step = Callable[[Group, Any, Tensor, bool], Tensor]


def _stored_tensors(storage: Storage, dtype: str, are_read: bool) -> list[Any]:
    """Return one tensor for each group of same-sized blocks, cast to `dtype`.

    The tensors are not transposed, even if `storage.transposed` is true.

    Pass `are_read=True` if a backward pass will read the tensors. In eager mode
    this returns copies, because the user may overwrite a block before the
    backward pass. Tensors that need a gradient are copied even without
    `are_read`.
    """
    cast = [*map(dtype_name, storage.one_of_each_dtype())] != [dtype]
    if cast:
        storage.check_fits_in_memory()
    tensors = storage.group_tensors(dtype if cast else None)
    if not (paddle.in_dynamic_mode() and paddle.is_grad_enabled()):
        return tensors
    copies: dict[int, Tensor] = {}  # A repeated block is copied only once.
    for group, x in zip(storage.grouping.groups, tensors):
        is_copy = group.stacked and isinstance(storage, Listed)
        if (are_read or not x.stop_gradient) and is_eager(x) and not is_copy:
            if id(x) not in copies:
                copies[id(x)] = tracked.copy(x)
    return [copies.get(id(x), x) for x in tensors]


def group_tensors(
    storage: Storage, dtype: str, are_read: bool = False
) -> list[Tensor]:
    tensors = _stored_tensors(storage, dtype, are_read)
    return list(map(swap, tensors)) if storage.transposed else tensors


def _operand(x: Tensor, dtype: str, blocks: list[Any]) -> Tensor:
    """Return x cast to `dtype`, and copied if a backward pass may follow.

    The backward pass reads the copy, so the gradients stay right even if the
    user overwrites x after the forward pass.
    """
    x = graph.variable(x)
    trains = needs_gradient(x) or not all(y.stop_gradient for y in blocks)
    copies = trains and paddle.is_grad_enabled()
    return as_dtype(tracked.copy(x) if copies else x, dtype)


def _in_block_order(
    grouping: Grouping, outs: list[Tensor | None], axis: int
) -> Tensor:
    """Concatenate `outs` along `axis`, and restore the order of the blocks.

    `outs[i]` is the output for `grouping.groups[i]`, or None if that group's
    blocks have no rows. A group may hold blocks that are not adjacent in the
    matrix, so the concatenated tensor may need to be permuted.
    """
    out = concat([out for out in outs if out is not None], axis)
    order = grouping.sort_rows
    return order.apply(out, axis, inverse=True) if order else out


def _apply(
    step: Step, grouping: Grouping, blocks: list[Any], x: Tensor, on_rows: bool
) -> Tensor:
    """Multiply or solve with the whole matrix, one group of blocks at a time.

    Split x into one slice for each group, call `step` on each slice, and join
    the outputs. The matrix acts on each row of x if `on_rows` is true, and on
    each column of x otherwise.
    """
    axis = -1 if on_rows else -2
    if x.ndim == 1:
        out = _apply(step, grouping, blocks, reshape(x, [*x.shape, 1]), False)
        return reshape(out, sizes_of(out)[:-1])
    if 0 in x.shape or 0 in grouping.shape:
        return _zero_product(grouping, blocks, x, grouping.shape[-2], axis)
    if x.ndim > 2 and not grouping.batch:
        return moves.as_one_matrix(
            lambda x: _apply(step, grouping, blocks, x, True), x, on_rows
        )
    if sort_columns := grouping.T.sort_rows:
        x = sort_columns.apply(x, axis)
    outs: list[Any] = []
    parts = split(x, grouping.T.heights, axis)
    for group, own, part, height in zip(
        grouping.groups, blocks, parts, grouping.heights
    ):
        if not height:
            outs.append(None)
        elif part is None:
            outs.append(_zero_product(grouping, [own], x, height, axis))
        elif group.stacked:
            outs.append(_apply_stack(step, group, own, part, on_rows))
        else:
            outs.append(step(group, own, part, on_rows))
    return _in_block_order(grouping, outs, axis)


def _apply_stack(
    step: Step, group: Group, stack: Tensor, x: Tensor, on_rows: bool
) -> Tensor:
    """Call `step` on n blocks that are stacked as (..., n, height, width).

    x is reshaped to a stack of n matrices too, so that one batched op handles
    all blocks. If `on_rows` is false, the shapes are:

        x:      (..., n * width, k)  ->  (..., n, width, k)
        output: (..., n, height, k)  ->  (..., n * height, k)
    """
    count, (height, width) = len(group.members), group.size
    *lead, first, last = sizes_of(x)
    if on_rows:
        x = swap(reshape(x, [*lead, first, count, width]), -2)
        out = swap(step(group, stack, x, on_rows), -2)
        size = [first, count * height]
    else:
        x = reshape(x, [*lead, count, width, last])
        out, size = step(group, stack, x, on_rows), [count * height, last]
    return reshape(out, [*sizes_of(out)[:-3], *size])


def _zero_product(
    grouping: Grouping, blocks: list[Any], x: Tensor, length: int, axis: int
) -> Tensor:
    """Return the all-zero product for the case that x or the matrix is empty.

    The product has the shape of x, except that `axis` has size `length` and the
    batch axes are broadcast with those of the blocks.
    """
    dense, sizes = list(filter(kind_of, blocks)), sizes_of(x)
    batch = sizes_of(dense[0])[: len(grouping.batch)] if grouping.batch else []
    sizes[axis] = length
    shape = [*broadcast_shapes(sizes[:-2], batch), *sizes[-2:]]
    return zeros_from([x, *(y for y in dense if 0 not in y.shape)], shape)


def times(storage: Storage, x: Tensor, on_rows: bool) -> Tensor:
    dtype, transposed = storage.dtype(x), storage.transposed
    working = arithmetic_dtype(dtype, x)
    # Even if the operator is transposed, `blocks` holds untransposed tensors.
    # `step` sets matmul's transpose flag instead, which costs nothing.
    blocks = _stored_tensors(storage, working, needs_gradient(x))
    # Choose the matmul function here and not for each group of blocks, because
    # checking the dtype and the mode costs as much as a small product.
    product: Callable[..., Tensor] = matmul
    if not (storage.batch or 'complex' in working):
        plain = paddle.in_dynamic_mode() and 'int' not in working
        product = paddle.matmul if plain else arithmetic.matmul

    def step(_: Group, own: Any, x: Tensor, on_rows: bool) -> Tensor:
        # `own` holds this group's blocks. If it is not a tensor, it is a
        # SparseRun, which multiplies adjacent sparse blocks as one matrix.
        if storage.has_sparse and not kind_of(own):
            out = own.times(swap(x) if on_rows else x, transposed)
            return swap(out) if on_rows else out
        if on_rows:
            return product(x, own, False, not transposed)
        return product(own, x, transposed)

    x = _operand(x, working, blocks)
    return as_dtype(_apply(step, storage.grouping, blocks, x, on_rows), dtype)


def solve(storage: Storage, b: Tensor, upper: bool | None) -> Tensor:
    def step(group: Group, own: Tensor, b: Tensor, on_rows: bool) -> Tensor:
        right = PaddleMatrices(swap(b) if on_rows else b)
        x = PaddleMatrices(own, group=group).solve(right, upper=upper).tensor
        return swap(x) if on_rows else x

    dtype = inexact(storage.dtype(b))
    blocks = group_tensors(storage, solver_dtype(dtype))
    b = _operand(b, solver_dtype(dtype), blocks)
    return as_dtype(_apply(step, storage.grouping, blocks, b, False), dtype)


def unless_empty(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Return `function(*inputs)`, or zeros if an input is empty.

    Paddle's ops may crash or raise on an empty tensor, so `function` never gets
    one.

    The zeros have the shape (..., inputs[0].shape[-2], inputs[-1].shape[-1]),
    as in a matrix product. `function` must return that shape too.
    """
    if not any(0 in x.shape for x in inputs):
        return function(*inputs)
    first, last = inputs[0], inputs[-1]
    lead = broadcast_shapes(sizes_of(first)[:-2], sizes_of(last)[:-2])
    return zeros_from(inputs, [*lead, first.shape[-2], last.shape[-1]])


def blockwise(
    method: str, storages: list[Storage], *options: Any
) -> list[Tensor]:
    def of_group(group: Group, *inputs: Tensor) -> Tensor:
        a, *b = (PaddleMatrices(x, group=group) for x in inputs)
        return getattr(a, method)(*b, None, *options).tensor

    first, last = storages[0], storages[-1]
    dtype = first.dtype(*last.one_of_each_dtype())
    if method != 'times':
        # Every other method is a solver, which copies the blocks itself.
        dtype, working, are_read = inexact(dtype), solver_dtype(dtype), False
    else:
        working = arithmetic_dtype(dtype, first.tensors[0])
        # Make group_tensors copy the blocks, because the user may overwrite a
        # block before the backward pass of the product reads it.
        are_read = any(map(needs_gradient, [*first.tensors, *last.tensors]))
    sides = (group_tensors(each, working, are_read) for each in storages)
    return [
        as_dtype(unless_empty(functools.partial(of_group, group), *own), dtype)
        for group, *own in zip(first.grouping.groups, *sides)
    ]


def constant_for_batch(storage: Storage, value: int, dtype: str) -> Tensor:
    """Return a tensor with the operator's batch shape, filled with `value`.

    `trace` and `slogdet` use this for a matrix that has no elements.
    """
    x = graph.variable(storage.tensors[0])
    if paddle.in_dynamic_mode():
        return C_ops.full(storage.batch, value, getattr(paddle, dtype), x.place)
    # Paddle's inference predictor fails if an output depends on no input,
    # because it folds that output into a constant (Paddle 2.6 to 3.3). So add
    # a zero that depends on x. Since x is empty, the product of its sizes is 0.
    zero = paddle.shape(x).astype('int64').prod()
    tensors = graph.variables(storage.tensors) if storage.batch else []
    leads = (sizes_of(y)[:-2] for y in tensors)
    batch: list[Any] = functools.reduce(broadcast_shapes, leads, [])
    return as_dtype(paddle.full(batch, value, 'int64') + zero, dtype)


def slogdet(storage: Storage) -> tuple[Tensor, Tensor]:
    dtype = solver_dtype(storage.dtype())
    if 0 in storage.shape:
        real = {'complex64': 'float32', 'complex128': 'float64'}.get(dtype)
        sign = constant_for_batch(storage, 1, dtype)
        return sign, constant_for_batch(storage, 0, real or dtype)
    pairs = zip(storage.grouping.groups, group_tensors(storage, dtype))
    found = (
        PaddleMatrices(x, group=group).slogdet()
        for group, x in pairs
        if 0 not in x.shape
    )
    signs, logs = zip(*found)
    return functools.reduce(multiply, signs), functools.reduce(paddle.add, logs)


def joined_vectors(grouping: Grouping, vectors: Sequence[Tensor]) -> Tensor:
    """Join one vector per group into one vector for the whole matrix.

    `vectors[i]` has a value, such as the diagonal element, for each row of the
    blocks in `grouping.groups[i]`. A group's blocks need not be adjacent, so
    the joined values are put back in the order of the matrix's rows.
    """
    lead = sizes_of(vectors[0])[: len(grouping.batch)]
    if 0 in grouping.shape:
        return zeros(vectors[0], [*lead, grouping.shape[-1]])
    outs = [
        reshape(x, [*lead, height]) if height else None
        for x, height in zip(vectors, grouping.heights)
    ]
    return _in_block_order(grouping, outs, -1)


def diagonal(storage: Storage) -> Tensor:
    def of_group(x: Tensor) -> Tensor:
        if 0 in x.shape:
            return zeros(x, sizes_of(x)[:-1])
        if not takes_rules(x):
            return moves.diagonal(x)
        return linear(x, moves.diagonal, moves.diagonal_matrices)

    dtype = storage.dtype()
    blocks = group_tensors(storage, arithmetic_dtype(dtype, storage.tensors[0]))
    out = joined_vectors(storage.grouping, list(map(of_group, blocks)))
    # Clone, because `out` may still be a view of the user's tensor if there was
    # only one tensor to join.
    return as_dtype(out.clone() if paddle.in_dynamic_mode() else out, dtype)
