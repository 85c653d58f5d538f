"""Preparing the inputs of a product or a solver: dtype, batch and gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from ..._paddle import axes, size_math
from ..._paddle.kernels import listed_for
from ..._paddle.promotion import inexact
from ..._paddle.sizes import are_ints, broadcast_shapes, sizes_of
from ..._paddle.tensors import needs_gradient
from .moves import concat, reshape, split

if TYPE_CHECKING:
    from collections.abc import Iterable

    from paddle import Tensor


def arithmetic_dtype(dtype: str, like: Tensor) -> str:
    """Return the dtype in which to add and multiply values of `dtype`.

    It is wider than `dtype` if the device of `like` has no matmul for that.
    """
    if 'float16' in dtype:
        return dtype if 'matmul_v2' in listed_for(like, dtype) else 'float32'
    return 'int32' if dtype in ('bool', 'uint8', 'int8', 'int16') else dtype


def solver_dtype(dtype: str) -> str:
    """Return the dtype in which to factor matrices of `dtype`."""
    return 'float32' if 'float16' in dtype else inexact(dtype)


def same_batch(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return two batches of matrices in shapes that Paddle broadcasts right.

    If the ranks differ, the backward of matmul fails, and solve may take b for
    a batch of vectors. In a graph, an unknown size broadcast with 1 is inferred
    as 1, and the result of solve gets the batch of a (2.6 to 3.3;
    matmul-batch-rank.md).
    """
    if a.ndim != b.ndim:
        a, b = axes.with_rank(a, b.ndim), axes.with_rank(b, a.ndim)
    if paddle.in_dynamic_mode() or (
        a.shape[:-2] == b.shape[:-2] and -1 not in a.shape[:-2]
    ):
        return a, b
    shape = [*broadcast_shapes(sizes_of(a)[:-2], sizes_of(b)[:-2]), -1, -1]
    return axes.expand(a, shape), axes.expand(b, shape)


def tied(a: Tensor, b: Tensor) -> Iterable[Tensor]:
    """Return a and b as parts of one tensor, so that both need a gradient.

    If only one input needs a gradient, the backward of solve crashes, and that
    of send_ue_recv raises (2.6 to 3.3; solve-backward.md and
    send-ue-recv-backward.md). This matters in graphs and for distributed
    tensors. Elsewhere the inputs are detached, since rules.py has the backward.
    """
    if not (needs_gradient(a) or needs_gradient(b)):
        return a, b
    shapes = sizes_of(a), sizes_of(b)
    # Join columns, because a concat of vectors has no distributed backward
    # (distributed-concat.md).
    both = concat([reshape(a, [-1, 1]), reshape(b, [-1, 1])], 0)
    ends = [size_math.multiply_sizes(*shape) for shape in shapes]
    if are_ints(ends):
        return map(reshape, split(both, ends, 0), shapes)
    return map(reshape, (both[: ends[0]], both[ends[0] :]), shapes)
