"""Pad in a graph with pad3d, the op that Paddle's own layers run.

pad3d takes five axes and pads three of them. So the input gets extra axes of
size 1 before the op, and loses them afterwards.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import paddle

from .._paddle import axes, fills, old_ir, onednn, private, size_math
from .._paddle.kernels import ops_for
from .._paddle.private import C_ops
from .._paddle.sizes import are_ints, declare_shape, run_time_shape
from .._paddle.tensors import dtype_name
from .amounts import (
    checked_length,
    may_crop,
    padded_axes,
    padded_shape,
    pair_of,
)

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Map


def supports(x: Tensor, value: Fill) -> bool:
    """Return whether `build` can pad x with exactly this value."""
    if not 3 <= x.ndim <= 5 or 0 in x.shape or 'pad3d' not in ops_for(x):
        return False
    if _is_number(value, 0.0):
        return True
    # `build` computes any other padding value as 0.0 - (-value). For the value
    # -0.0 that gives 0.0, which has the wrong sign.
    is_float = dtype_name(x) in ('float32', 'float64')
    return is_float and not _is_number(value, -0.0)


def _is_number(value: Fill, number: float) -> bool:
    return isinstance(value, float) and value.hex() == number.hex()


def fits(amounts: Amounts, data_format: str) -> bool:
    """Return whether pad3d in this format can pad every axis that needs it."""
    rank, padded = len(amounts) // 2, padded_axes(amounts)
    if data_format == 'NDHWC':
        return 0 not in padded and rank - 1 not in padded
    return 0 not in padded and (rank < 5 or 1 not in padded)


def build(
    x: Tensor, amounts: Amounts, value: Fill, strict: bool, data_format: str
) -> Tensor:
    def pad_with_zeros(y: Tensor) -> Tensor:
        return _pad_with_zeros(y, amounts, strict, data_format)

    if _is_number(value, 0.0):
        return pad_with_zeros(x)
    # With a nonzero value, pad3d has a wrong second derivative
    # (pad-second-derivative.md), and in Paddle Lite it writes a wrong value. So
    # pad with zeros, and subtract a tensor that holds -value in the padding.
    # For x = [7] and value 5, that is [0, 7, 0] - [-5, 0, -5] = [5, 7, 5].
    #
    # Subtracting keeps a -0.0 in x, because -0.0 - 0.0 is -0.0. Adding would
    # lose its sign, because -0.0 + 0.0 is 0.0.
    return pad_with_zeros(x) - _negated_border(x, pad_with_zeros, value)


def _negated_border(x: Tensor, pad_with_zeros: Map, value: Fill) -> Tensor:
    """Return a tensor of the padded shape, with -value in the padding.

    The tensor is 0 at the positions of x's own elements.

    It is built from x, with the same ops that pad x, because oneDNN (the CPU
    library of Paddle's predictor) may reorder axes in memory
    (onednn-layout.md). The same ops give this tensor and the padded x the same
    axis order, which the caller needs to subtract them.
    """
    # Compute ones_like(x) as bool(x) * 0 + 1, with the cast and scale ops.
    # PaddleSlim, the model compression tool, can prune channels through those
    # ops, but not through ones_like.
    ones = paddle.scale(x.astype('bool').astype(x.dtype), 0.0, 1.0)
    ones.stop_gradient = True
    # `inside` is 1 at the positions of x's elements, and 0 in the padding.
    inside = pad_with_zeros(ones)
    if isinstance(value, float) and fills.fits_float32(value):
        if math.isfinite(value):
            # inside * value - value is -value in the padding, and 0 elsewhere.
            return paddle.scale(inside, value, -value)
        if math.isinf(value) and dtype_name(x) == 'float32':
            # The formula above would give NaN for an infinite value. So use
            # +-1e30 as the value, and then multiply by 1e30. The padding
            # overflows to infinity in float32, and the zeros stay zero.
            large = math.copysign(1e30, value)
            return paddle.scale(paddle.scale(inside, large, -large), 1e30)
    # `where` works for any value. It is the last resort, because PaddleSlim,
    # the model compression tool, cannot prune channels through it.
    shape = run_time_shape(inside)
    fill = fills.full(inside, [shape[i] for i in range(x.ndim)], value)
    declare_shape(fill, inside.shape)
    border = paddle.where(
        inside.astype('bool'), paddle.zeros_like(inside), -fill
    )
    border.stop_gradient = True
    return border


def _pad_with_zeros(
    x: Tensor, amounts: Amounts, strict: bool, data_format: str
) -> Tensor:
    crops = {
        axis: pair_of(amounts, axis)
        for axis in padded_axes(amounts)
        if may_crop(pair_of(amounts, axis))
    }
    # pad3d gets negative amounts wrong in Paddle Lite and in oneDNN, the CPU
    # library of Paddle's predictor. So give pad3d only the positive amounts,
    # and let `_crop` remove elements afterwards.
    #
    # The exception is a graph with a channels-last op, such as an NHWC
    # convolution, where oneDNN would silently make `_crop` cut the wrong axis.
    # In such a graph, pad3d gets the negative amounts, as in Paddle's layers.
    if are_ints(amounts) and not (crops and onednn.graph_is_channels_last()):
        out = _run_pad3d(x, [max(n, 0) for n in amounts], data_format)
        for axis, pair in crops.items():
            length = checked_length(x, axis, pair, strict)
            out = _crop(out, axis, pair, length)
        return out
    # `checked_length` returns the axis's final length, and raises if a negative
    # amount removes too many elements, which pad3d does not check. A graph
    # skips that check unless some op uses `length`. So replace pair[1] with
    # length - (size + pair[0]), which has the same value.
    checked = list(amounts)
    for axis, pair in crops.items():
        length = checked_length(x, axis, pair, strict)
        unpadded = size_math.add_sizes(run_time_shape(x)[axis], pair[0])
        checked[2 * axis + 1] = length - unpadded
    return _run_pad3d(x, checked, data_format)


def _run_pad3d(x: Tensor, amounts: Amounts, data_format: str) -> Tensor:
    # pad3d needs five axes. `new_axes` says where to insert axes of size 1.
    if data_format == 'NDHWC':
        # Paddle's own F.pad uses these positions too.
        new_axes = {3: [2, 3], 4: [1], 5: []}[x.ndim]
    elif 1 in padded_axes(amounts):
        new_axes = {3: [1, 3], 4: [1]}[x.ndim]
    else:
        # The format is NCDHW. Never insert an axis at position 2 (the D axis),
        # because Paddle Lite would then swap the height and the width.
        new_axes = {3: [3, 4], 4: [3], 5: []}[x.ndim]
    amounts = list(amounts)
    for axis in new_axes:
        amounts[2 * axis : 2 * axis] = 0, 0
    x = x.unsqueeze(new_axes) if new_axes else x
    spatial = map(data_format.index, 'WHD')
    paddings = [n for axis in spatial for n in pair_of(amounts, axis)]
    if not are_ints(paddings):
        paddings = old_ir.as_vector(paddings)
    if private.in_pir_mode():
        out = C_ops.pad3d(x, paddings, 'constant', 0.0, data_format)
    else:
        out = old_ir.pad3d_op(x, paddings, data_format)
    declare_shape(out, padded_shape(x.shape, amounts))
    return out.squeeze(new_axes) if new_axes else out


def _crop(x: Tensor, axis: int, pair: list[int], length: Tensor) -> Tensor:
    """Return x without the elements that negative amounts in `pair` remove.

    `pair` holds the amounts before and after `axis`. For example, [-1, 2]
    removes the first element, and the 2 is ignored. `length` is the length that
    remains, as the graph computes it at run time.
    """
    front, back = (max(-n, 0) for n in pair)
    kept = x.shape[axis] - front - back
    if private.in_pir_mode() or -1 in x.shape or paddle.is_complex(x):
        return axes.slice_axis(x, axis, front, length)
    # Use split, because PaddleSlim, the model compression tool, can prune
    # channels through split but not through slice.
    sections = [front] * (front > 0) + [length] + [back] * (back > 0)
    parts = old_ir.split_op(x, sections, axis)
    out = parts.pop(1 if front else 0)
    for part in parts:
        # Make some op read each unused part, because PaddleSlim's pruning stops
        # at an output that no op reads.
        paddle.shape(part)
    declare_shape(out, [*x.shape[:axis], kept, *x.shape[axis + 1 :]])
    return out
