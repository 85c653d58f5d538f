"""A pad in a graph, built on pad3d, the op that Paddle's own layers run.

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
    """Return whether this form can pad x with exactly this value."""
    if not 3 <= x.ndim <= 5 or 0 in x.shape or 'pad3d' not in ops_for(x):
        return False
    if _is_number(value, 0.0):
        return True
    # Subtracting a border from 0.0 can give any fill except -0.0.
    is_float = dtype_name(x) in ('float32', 'float64')
    return is_float and not _is_number(value, -0.0)


def _is_number(value: Fill, number: float) -> bool:
    return isinstance(value, float) and value.hex() == number.hex()


def fits(amounts: Amounts, data_format: str) -> bool:
    """Return whether pad3d in this format can reach all the padded axes."""
    rank, axes = len(amounts) // 2, padded_axes(amounts)
    if data_format == 'NDHWC':
        return 0 not in axes and rank - 1 not in axes
    return 0 not in axes and (rank < 5 or 1 not in axes)


def build(
    x: Tensor, amounts: Amounts, value: Fill, strict: bool, data_format: str
) -> Tensor:
    def pad_with_zeros(y: Tensor) -> Tensor:
        return _pad_with_zeros(y, amounts, strict, data_format)

    if _is_number(value, 0.0):
        return pad_with_zeros(x)
    # If pad3d added the fill itself, the fill would leak into the second
    # derivative (pad-second-derivative.md), and Paddle Lite would garble it.
    # Subtract the border instead of adding it, because -0.0 + 0.0 is 0.0.
    return pad_with_zeros(x) - _negated_border(x, pad_with_zeros, value)


def _negated_border(x: Tensor, pad_with_zeros: Map, value: Fill) -> Tensor:
    """Return a tensor with 0 where the result holds x, and -value elsewhere.

    The border is made from x by the same ops as the result, so that oneDNN
    orders the axes of both alike (onednn-layout.md).
    """
    # PaddleSlim prunes through cast and scale, but not through ones_like.
    ones = paddle.scale(x.astype('bool').astype(x.dtype), 0.0, 1.0)
    ones.stop_gradient = True
    inside = pad_with_zeros(ones)
    if isinstance(value, float) and fills.fits_float32(value):
        if math.isfinite(value):
            return paddle.scale(inside, value, -value)
        if math.isinf(value) and dtype_name(x) == 'float32':
            # Infinity minus infinity is NaN, so reach infinity by an overflow.
            large = math.copysign(1e30, value)
            return paddle.scale(paddle.scale(inside, large, -large), 1e30)
    # This suits any fill, but PaddleSlim does not prune through `where`.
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
    # Crop with another op, because the pad3d of oneDNN and of Paddle Lite gets
    # negative amounts wrong. But after a channels-last op, oneDNN would crop
    # the wrong axis with no error, so there pad3d crops as it does on stock.
    if are_ints(amounts) and not (crops and onednn.graph_is_channels_last()):
        out = _run_pad3d(x, [max(n, 0) for n in amounts], data_format)
        for axis, pair in crops.items():
            length = checked_length(x, axis, pair, strict)
            out = _crop(out, axis, pair, length)
        return out
    # pad3d does not check its crops. So compute the second amount of each pair
    # from a checked length.
    checked = list(amounts)
    for axis, pair in crops.items():
        length = checked_length(x, axis, pair, strict)
        unpadded = size_math.add_sizes(run_time_shape(x)[axis], pair[0])
        checked[2 * axis + 1] = length - unpadded
    return _run_pad3d(x, checked, data_format)


def _run_pad3d(x: Tensor, amounts: Amounts, data_format: str) -> Tensor:
    if data_format == 'NDHWC':  # These are the axes that Paddle's F.pad adds.
        new_axes = {3: [2, 3], 4: [1], 5: []}[x.ndim]
    elif 1 in padded_axes(amounts):
        new_axes = {3: [1, 3], 4: [1]}[x.ndim]
    else:  # Paddle Lite swaps height and width if the new axis is axis 2.
        new_axes = {3: [3, 4], 4: [3], 5: []}[x.ndim]
    amounts = list(amounts)
    for axis in new_axes:
        amounts[2 * axis : 2 * axis] = 0, 0
    x = x.unsqueeze(new_axes) if new_axes else x
    axes = map(data_format.index, 'WHD')
    paddings = [n for axis in axes for n in pair_of(amounts, axis)]
    if not are_ints(paddings):
        paddings = old_ir.as_vector(paddings)
    if private.in_pir_mode():
        out = C_ops.pad3d(x, paddings, 'constant', 0.0, data_format)
    else:
        out = old_ir.pad3d_op(x, paddings, data_format)
    declare_shape(out, padded_shape(x.shape, amounts))
    return out.squeeze(new_axes) if new_axes else out


def _crop(x: Tensor, axis: int, pair: list[int], length: Tensor) -> Tensor:
    """Return x without the ends that the negative amounts of `pair` remove."""
    front, back = (max(-n, 0) for n in pair)
    kept = x.shape[axis] - front - back
    if private.in_pir_mode() or -1 in x.shape or paddle.is_complex(x):
        return axes.slice_axis(x, axis, front, length)
    # PaddleSlim prunes through split but not through slice.
    sections = [front] * (front > 0) + [length] + [back] * (back > 0)
    parts = old_ir.split_op(x, sections, axis)
    out = parts.pop(1 if front else 0)
    for part in parts:  # PaddleSlim stops at a result that no op reads.
        paddle.shape(part)
    declare_shape(out, [*x.shape[:axis], kept, *x.shape[axis + 1 :]])
    return out
