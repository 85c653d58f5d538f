"""A pad in a graph, on stock's op, which the tools for the older IR know.

PaddleSlim prunes through pad3d, split and arithmetic, but not through concat or
slice. It reads only graphs whose sizes are all known.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import paddle

from .._paddle import graph, old_ir, private
from .._paddle.kernels import ops_for
from .._paddle.private import C_ops
from .._paddle.releases import release
from .._paddle.sizes import are_ints, is_zero, sizes_of
from .._paddle.tensors import dtype_name
from . import by_concat
from .arguments import Layout
from .crops import windows_of

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Map, Windows


def _spatial_axes(x: Tensor, channels_last: bool) -> range:
    return range(1, x.ndim - 1) if channels_last else range(2, x.ndim)


def takes(x: Tensor, amounts: Amounts, layout: Layout) -> bool:
    if not 3 <= x.ndim <= 5 or 0 in x.shape:
        return False
    axes = _spatial_axes(x, layout is Layout.CHANNELS_LAST)
    if layout is Layout.MAYBE_LAST:
        if x.ndim == 5 or private.in_pir_mode():
            return False
        if all(map(is_zero, amounts)):
            # A copy suits either layout. oneDNN would take the result of this
            # form's squeeze for channels-first (2.6; onednn-layout.md).
            return False
        axes = range(1, x.ndim)
    others = amounts[: 2 * axes.start] + amounts[2 * axes.stop :]
    if not all(map(is_zero, others)) or 'pad3d' not in ops_for(x):
        return False
    if layout is Layout.CHANNELS_LAST:
        return True
    # Computed amounts need pad3d for PaddleSlim alone.
    return are_ints(amounts) or -1 not in x.shape


def pad(
    x: Tensor, amounts: Amounts, value: Fill, layout: Layout, strict: bool
) -> Tensor:
    """The op itself adds zeros only.

    Any other fill would leak into the second derivative
    (pad-second-derivative.md), and Paddle Lite would garble it.
    """
    if layout is Layout.MAYBE_LAST:
        return _as_one_channel(x, amounts, value, strict)
    last = layout is Layout.CHANNELS_LAST
    if last and x.ndim == 5 and _border_at_risk(x, value):
        x = x.astype('float64')  # That is off oneDNN, but Paddle Lite lacks it.
    added, windows = _divided(x, amounts, strict)

    def with_zeros(y: Tensor) -> Tensor:
        return _with_zeros(y, added, windows, last)

    if _is_zero_fill(value):
        return with_zeros(x)
    if last and _border_at_risk(x, value):  # The last op must be stock's.
        out = _with_masked_border(x, with_zeros, value)
        return _with_zeros(out, [0] * len(amounts), {}, True)
    # Subtracting 0.0 changes no value, where adding it would change -0.0. This
    # border has the spatial axes only, so that PaddleSlim passes it by.
    axes = _spatial_axes(x, last)
    inside = release.full(sizes_of(x)[axes.start : axes.stop], 0.0, x.dtype)
    pairs = amounts[2 * axes.start : 2 * axes.stop]
    border = by_concat.pad(inside, pairs, -value, Layout.CHANNELS_FIRST, strict)
    return with_zeros(x) - (border.unsqueeze(-1) if last else border)


def _is_zero_fill(value: Fill) -> bool:
    return isinstance(value, float) and value == 0


def _border_at_risk(x: Tensor, value: Fill) -> bool:
    """Whether oneDNN may permute x but not its border, if x is channels-last.

    It may do so in any op that stock's graph lacks (onednn-layout.md).
    """
    on_onednn = dtype_name(x) == 'float32' and not private.in_pir_mode()
    return on_onednn and not _is_zero_fill(value)


def _as_one_channel(
    x: Tensor, amounts: Amounts, value: Fill, strict: bool
) -> Tensor:
    """For either layout. NDHWC would cost a channels-first model its oneDNN."""

    def padded(y: Tensor, fill: Fill = 0.0) -> Tensor:
        call = [0, 0, *amounts], fill, Layout.CHANNELS_FIRST, strict
        return pad(y.unsqueeze(1), *call).squeeze(1)

    if _border_at_risk(x, value):
        return _with_masked_border(x, padded, value)
    return padded(x, value)


def _divided(
    x: Tensor, amounts: Amounts, strict: bool
) -> tuple[Amounts, Windows]:
    """The amounts that the op takes, and the crops that follow it."""
    windows = windows_of(x, amounts, strict)
    if are_ints(amounts):  # Paddle Lite's pad3d gets a crop wrong.
        return [max(amount, 0) for amount in amounts], windows
    amounts, sizes = list(amounts), sizes_of(x)
    for axis, (_, size) in windows.items():  # The size is checked.
        amounts[2 * axis + 1] = size - sizes[axis] - amounts[2 * axis]
    return amounts, {}


def _with_masked_border(x: Tensor, with_zeros: Map, value: Fill) -> Tensor:
    """oneDNN treats its terms alike: both come from x by the same ops."""
    # PaddleSlim knows cast and scale, but not ones_like.
    ones = paddle.scale(x.astype('bool').astype(x.dtype), 0.0, 1.0)
    ones.stop_gradient = True
    return with_zeros(x) - _negated_border(with_zeros(ones), value)


def _negated_border(inside: Tensor, value: Fill) -> Tensor:
    """0.0 where `inside` is 1, and -value where it is 0."""
    if not isinstance(value, float) or math.isnan(value):
        inputs = {
            'Condition': inside.astype('bool'),
            'X': paddle.zeros_like(inside),
            'Y': (inside - 1) * value,
        }
        return old_ir.append_op('where', inside, inputs, {})
    if math.isinf(value):  # By an overflow, since PaddleSlim stops at `where`.
        large = _negated_border(inside, math.copysign(1e30, value))
        return paddle.scale(large, 1e30)
    return paddle.scale(inside, value, -value)


def _with_zeros(
    x: Tensor, amounts: Amounts, windows: Windows, channels_last: bool
) -> Tensor:
    axes = _spatial_axes(x, channels_last)
    pairs = [amounts[2 * axis : 2 * axis + 2] for axis in axes]
    by_op = _channels_last if channels_last else _channels_first
    return by_op(x, pairs, windows)


def _op(x: Tensor, pairs: list[Amounts], layout: str) -> Tensor:
    amounts = [amount for pair in pairs[::-1] for amount in pair]
    if private.in_pir_mode():
        return C_ops.pad3d(x, amounts, 'constant', 0.0, layout)
    inputs = {'X': x}
    if not are_ints(amounts):
        inputs['Paddings'], amounts = old_ir.as_vector(amounts), []
    attrs = {'paddings': amounts, 'value': 0.0, 'data_format': layout}
    out = old_ir.append_op('pad3d', x, inputs, {'mode': 'constant', **attrs})
    shape = list(x.shape)
    for axis, pair in enumerate(pairs, layout.index('D')):
        known = shape[axis] > 0 and are_ints(pair)
        shape[axis] = shape[axis] + sum(pair) if known else -1
    private.set_shape(out.desc, shape)
    return out


def _channels_first(
    x: Tensor, pairs: list[Amounts], windows: Windows
) -> Tensor:
    # Not stock's new axis 2, with which Paddle Lite swaps height and width.
    new = {3: [3, 4], 4: [3], 5: []}[x.ndim]
    pairs = [pairs[0], *[[0, 0]] * len(new), *pairs[1:]]
    out = _op(x.unsqueeze(new) if new else x, pairs, 'NCDHW')
    return _cropped(out.squeeze(new) if new else out, windows)


def _channels_last(x: Tensor, pairs: list[Amounts], windows: Windows) -> Tensor:
    """Stock's ops, with the crops between them.

    How oneDNN reads the result depends on the op that made it. So the first
    and the last op are stock's, and all between them is off oneDNN.
    """
    if x.ndim == 5:
        return _cropped(_op(x, pairs, 'NDHWC'), windows)
    # Paddle Lite needs the new axes to come last, and one at a time.
    new = x.ndim - 1
    out = _channels_last(x.unsqueeze(new), [*pairs, [0, 0]], windows)
    return out.squeeze(new)


def _cropped(x: Tensor, windows: Windows) -> Tensor:
    for axis, (start, size) in windows.items():
        if private.in_pir_mode():
            x = graph.window(x, axis, start, size)
        elif -1 in x.shape or not size or paddle.is_complex(x):
            x = old_ir.slice_op(x, axis, start, graph.total(start, size))
        else:
            x = _by_split(x, axis, start, size)
    return x


def _by_split(x: Tensor, axis: int, start: int, size: int) -> Tensor:
    sections = [n for n in (start, size, x.shape[axis] - start - size) if n]
    parts = old_ir.split_op(x, sections, axis)
    kept = parts.pop(1 if start else 0)
    for part in parts:  # PaddleSlim stops at a result that no op reads.
        paddle.shape(part)
    return kept
