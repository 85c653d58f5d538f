"""Slice, unsqueeze and broadcast a tensor of any dtype in a static graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from .eager import MAX_RANK
from .graph import cast_for_op, unfused
from .releases import release
from .size_math import add_sizes
from .tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from paddle import Tensor

    from .types import Shape, Size


def slice_axis(x: Tensor, axis: int, start: Size, size: Size) -> Tensor:
    """Return `size` elements of x along one axis, beginning at `start`."""
    if len(x.shape) <= MAX_RANK:
        return release.slice(x, axis, start, add_sizes(start, size))
    index = paddle.cumsum(paddle.ones([size], 'int64')) + (start - 1)
    # In a graph, paddle.index_select refuses bool tensors.
    wide = x.astype('int32') if dtype_name(x) == 'bool' else x
    out = paddle.index_select(cast_for_op('index_select', wide), index, axis)
    return as_dtype(out, dtype_name(x))


def with_rank(x: Tensor, rank: int) -> Tensor:
    """Return x with leading axes of size 1 added, so that it has this rank."""
    axes = list(range(rank - len(x.shape)))
    if not axes:
        return x
    # paddle2onnx 2.1 may export a 0-D tensor with shape [1], and unsqueeze
    # would then give one axis too many. reshape works for either shape.
    if len(x.shape) == 0:
        return x.reshape([1] * rank)
    # If x comes from a transpose or a multiply, Paddle's inference engine fuses
    # that op with the unsqueeze, and may compute a wrong shape (for multiply:
    # Paddle 3.0 to 3.3; onednn-lost-unsqueeze.md). `unfused` prevents the
    # fusion by copying x.
    wide = cast_for_op('unsqueeze2', unfused(x, ('transpose', 'multiply')))
    return as_dtype(wide.unsqueeze(axes), dtype_name(x))


def expand(x: Tensor, shape: Shape) -> Tensor:
    return release.expand(x, list(shape))
