"""Constant padding in a graph, where any size or amount may be a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from ..compat import empty_probe, graph, onednn, pad3d
from ..compat.eager import MAX_RANK
from ..compat.tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from paddle import Tensor


def _add_fills(x: Tensor, amounts: list[Any], value: Any, tag: Any) -> Tensor:
    """By concat, since the derivatives of pad and pad3d stop at the second.

    Each of those is also wrong in some engine (onednn-pad.md,
    paddle2onnx-pad3d-fill.md).
    """
    # oneDNN's concat takes neither of these.
    out = onednn.avoid(x) if 0 in x.shape or x.ndim > MAX_RANK else x
    padded = {i // 2 for i, a in enumerate(amounts) if not graph.is_zero(a)}
    axes = sorted(padded or {0}, reverse=True)
    pairs = [amounts[2 * axis : 2 * axis + 2] for axis in axes]
    sizes = empty_probe.sizes(out, axes[0], pairs[0])
    for axis, pair in zip(axes, pairs):
        out = graph.concat_fill(out, sizes, axis, pair, value, tag=tag)
        sizes[axis] = graph.total(sizes[axis], *pair)
    empty_probe.mark_as_probed(out)
    return as_dtype(out, dtype_name(x))


def _positive_part(amount: Any) -> Any:
    if isinstance(amount, int):
        return max(amount, 0)
    return paddle.maximum(amount, paddle.zeros([], amount.dtype))


def _negative_part(amount: Any) -> Any:
    if isinstance(amount, int):
        return min(amount, 0)
    return paddle.minimum(amount, paddle.zeros([], amount.dtype))


def _windows(x: Tensor, amounts: list[Any], strict: bool) -> dict[int, Any]:
    """By each axis that may be cropped: where the result starts in x with its
    fills, and the result's size."""
    cropped = {
        i // 2
        for i, amount in enumerate(amounts)
        if not isinstance(amount, int) or amount < 0
    }
    sizes, windows = graph.sizes(x) if cropped else [], {}
    for axis in sorted(cropped):
        pair = amounts[2 * axis : 2 * axis + 2]
        cuts = [_negative_part(amount) for amount in pair]
        kept = graph.total(sizes[axis], *cuts)
        if strict:
            kept = graph.not_negative(kept)
        size = graph.total(kept, *map(_positive_part, pair))
        front = _positive_part(0 - pair[0])
        windows[axis] = front, size if strict else graph.not_negative(size)
    return windows


def _by_concat(
    x: Tensor, amounts: list[Any], value: Any, channels_last: bool, strict: bool
) -> Tensor:
    out, tag = onednn.for_layout(x, channels_last)
    windows = _windows(out, amounts, strict)
    # Crop last: slice has no gradient if it keeps nothing (2.6).
    added = list(map(_positive_part, amounts))
    if not windows or not all(map(graph.is_zero, added)):
        out = _add_fills(out, added, value, tag)
    for axis, (start, size) in windows.items():
        out = graph.window(out, axis, start, size)
    return tag(out) if windows else out


def _by_pad3d(
    x: Tensor, amounts: list[Any], value: Any, channels_last: bool, strict: bool
) -> Tensor:
    """Pad with zeros, and add the fill around -0.0, which changes no sum."""
    windows = _windows(x, amounts, strict)
    if isinstance(value, float) and value == 0:
        return pad3d.pad(x, amounts, windows, value, channels_last)
    out = pad3d.pad(x, amounts, windows, 0.0, channels_last)
    axes = pad3d.spatial_axes(x, channels_last)
    inside = graph.fill(x, graph.sizes(x)[axes.start : axes.stop], -0.0)
    inside.stop_gradient = True
    pairs = amounts[2 * axes.start : 2 * axes.stop]
    border = _by_concat(inside, pairs, value, False, False)
    return pad3d.add_border(out, border, channels_last)


def pad(
    x: Tensor, amounts: list[Any], value: Any, channels_last: bool, strict: bool
) -> Tensor:
    """If `strict`, the crops must fit in x."""
    wide = graph.operand(x)
    by_op = pad3d.takes(wide, amounts, channels_last)
    form = _by_pad3d if by_op else _by_concat
    out = form(wide, amounts, value, channels_last, strict)
    return as_dtype(out, dtype_name(x))
