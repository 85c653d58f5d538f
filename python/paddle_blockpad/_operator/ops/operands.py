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

    bool and small integers become int32. float16 and bfloat16 become float32 if
    the device of `like` has no matmul kernel for them.
    """
    if 'float16' in dtype:
        return dtype if 'matmul_v2' in listed_for(like, dtype) else 'float32'
    return 'int32' if dtype in ('bool', 'uint8', 'int8', 'int16') else dtype


def solver_dtype(dtype: str) -> str:
    """Return the dtype in which to factor matrices of `dtype`."""
    return 'float32' if 'float16' in dtype else inexact(dtype)


def same_batch(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return `a` and `b` with batch axes that Paddle handles correctly.

    Both get the same rank. In a graph, both also get the same batch shape. This
    avoids faults in matmul and solve on Paddle 2.6 to 3.3.
    """
    # With different ranks, the backward of matmul fails (matmul-batch-rank.md),
    # and solve may mistake `b` for a batch of vectors.
    if a.ndim != b.ndim:
        a, b = axes.with_rank(a, b.ndim), axes.with_rank(b, a.ndim)
    if paddle.in_dynamic_mode() or (
        a.shape[:-2] == b.shape[:-2] and -1 not in a.shape[:-2]
    ):
        return a, b
    # Broadcast explicitly, because in a graph Paddle infers wrong batch shapes:
    # - It broadcasts an unknown size (-1) with 1 to give 1, instead of -1.
    # - For solve, it takes the batch shape from `a` alone.
    shape = [*broadcast_shapes(sizes_of(a)[:-2], sizes_of(b)[:-2]), -1, -1]
    return axes.expand(a, shape), axes.expand(b, shape)


def equally_trainable(a: Tensor, b: Tensor) -> Iterable[Tensor]:
    """Return `a` and `b` so that both need a gradient if either one does.

    This works around two backward ops that fail if only one of their inputs
    needs a gradient (Paddle 2.6 to 3.3):

    - The backward of solve crashes (solve-backward.md).
    - The backward of send_ue_recv, the op for our sparse products, raises
      (send-ue-recv-backward.md).
    """
    # Ordinary eager tensors return here: they arrive detached, because rules.py
    # supplies their backward. Only graphs and distributed tensors go further.
    if not (needs_gradient(a) or needs_gradient(b)):
        return a, b
    shapes = sizes_of(a), sizes_of(b)
    # Concatenate `a` and `b` and split them again, so that each output depends
    # on both inputs. Use the shape (n, 1), because the backward of concat fails
    # for 1-D distributed tensors (distributed-concat.md).
    both = concat([reshape(a, [-1, 1]), reshape(b, [-1, 1])], 0)
    ends = [size_math.multiply_sizes(*shape) for shape in shapes]
    if are_ints(ends):
        return map(reshape, split(both, ends, 0), shapes)
    return map(reshape, (both[: ends[0]], both[ends[0] :]), shapes)
