"""A pad in a graph of Paddle 2.6, on stock's op, which its tools know.

PaddleSlim prunes through pad3d, split and arithmetic, but not through concat or
slice. It reads only graphs whose sizes are all known.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from ... import private
from ...kernels import ops_for
from ...sizes import are_ints, is_zero, sizes_of
from ...tensors import dtype_name
from .ops import append_op, as_vector, slice_op

if TYPE_CHECKING:
    from paddle import Tensor

    from ...types import Amounts, Size, Windows


def spatial_axes(x: Tensor, channels_last: bool) -> range:
    return range(1, x.ndim - 1) if channels_last else range(2, x.ndim)


def takes(x: Tensor, amounts: Amounts, channels_last: bool) -> bool:
    if not 3 <= x.ndim <= 5 or 0 in x.shape:
        return False
    axes = spatial_axes(x, channels_last)
    others = amounts[: 2 * axes.start] + amounts[2 * axes.stop :]
    if not all(map(is_zero, others)) or 'pad3d' not in ops_for(x):
        return False
    if channels_last:
        return x.shape[-1] > 0
    # Computed amounts need pad3d for PaddleSlim alone.
    return are_ints(amounts) or -1 not in x.shape


def pad(
    x: Tensor,
    amounts: Amounts,
    windows: Windows,
    zero: float,
    channels_last: bool,
) -> Tensor:
    """Pad with 0.0 or -0.0.

    Any other fill would leak into the second derivative
    (pad-second-derivative.md), and Paddle Lite would garble it.
    """
    amounts = list(amounts)
    if are_ints(amounts):  # Paddle Lite's pad3d gets a crop wrong.
        amounts = [max(amount, 0) for amount in amounts]
    else:
        sizes = sizes_of(x)
        for axis, (_, size) in windows.items():  # The size is checked.
            amounts[2 * axis + 1] = size - sizes[axis] - amounts[2 * axis]
        windows = {}
    axes = spatial_axes(x, channels_last)
    pairs = [amounts[2 * axis : 2 * axis + 2] for axis in axes]
    by_op = _channels_last if channels_last else _channels_first
    out = by_op(x, pairs, zero)
    shape = list(x.shape)
    for axis, pair in zip(axes, pairs):
        known = shape[axis] > 0 and are_ints(pair)
        shape[axis] = shape[axis] + sum(pair) if known else -1
    private.set_shape(out.desc, shape)
    for axis, (start, size) in windows.items():
        out = _crop(out, axis, start, size)
    return out


def _op(x: Tensor, pairs: list[Amounts], value: float, layout: str) -> Tensor:
    amounts = [amount for pair in pairs[::-1] for amount in pair]
    inputs = {'X': x}
    if not are_ints(amounts):
        inputs['Paddings'], amounts = as_vector(amounts), []
    attrs = {'paddings': amounts, 'value': value, 'data_format': layout}
    return append_op('pad3d', x, inputs, {'mode': 'constant', **attrs})


def _channels_first(x: Tensor, pairs: list[Amounts], value: float) -> Tensor:
    # Not stock's new axis 2, with which Paddle Lite swaps height and width.
    new = {3: [3, 4], 4: [3], 5: []}[x.ndim]
    pairs = [pairs[0], *[[0, 0]] * len(new), *pairs[1:]]
    out = _op(x.unsqueeze(new) if new else x, pairs, value, 'NCDHW')
    return out.squeeze(new) if new else out


def _channels_last(x: Tensor, pairs: list[Amounts], value: float) -> Tensor:
    """oneDNN permutes the axes in a squeeze, so this goes by reshape, in which
    0 keeps a size."""
    kept, ones = [0] * (x.ndim - 1), [1] * (5 - x.ndim)
    channels, pairs = x.shape[-1], [*pairs, *[[0, 0]] * len(ones)]
    if not ones:
        return _op(x, pairs, value, 'NDHWC')
    # The first is faster, but PaddleSlim loses the channels if they move.
    tail = [*ones, channels] if -1 in x.shape else [channels, *ones]
    out = _op(x.reshape([*kept, *tail]), pairs, value, 'NDHWC')
    return out.reshape([*kept, channels])


def add_border(padded: Tensor, border: Tensor, channels_last: bool) -> Tensor:
    """The border has the spatial axes only, so that PaddleSlim passes it by."""
    if not channels_last:
        return padded + border
    border = border.unsqueeze(-1)
    if -1 in padded.shape or dtype_name(padded) != 'float32':
        return padded + border
    # PaddleSlim prunes that last axis too, and follows it back until it meets
    # a mean. A mean would lose the sign of -0.0, so it takes the negation.
    wide = (-border).unsqueeze(-1).expand([*padded.shape[1:], 1])
    return padded - wide.mean(-1)


def _crop(x: Tensor, axis: int, start: int, size: Size) -> Tensor:
    if -1 in x.shape or not size or paddle.is_complex(x):
        return slice_op(x, axis, start, start + size)
    sections = [n for n in (start, size, x.shape[axis] - start - size) if n]
    parts = paddle.split(x, sections, axis)
    kept = parts.pop(1 if start else 0)
    for part in parts:  # PaddleSlim stops at a result that no op reads.
        paddle.shape(part)
    return kept
