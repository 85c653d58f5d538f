"""Constant padding in a graph, where any size or amount may be a tensor."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import paddle

from .._paddle import empty_probe, graph, onednn
from .._paddle.eager import MAX_RANK
from .._paddle.releases import release
from .._paddle.sizes import is_zero, sizes_of
from .._paddle.tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Map, Size, Windows


def _add_fills(x: Tensor, amounts: Amounts, value: Fill, tag: Map) -> Tensor:
    """By concat, since the derivatives of pad and pad3d stop at the second.

    Each of those is also wrong in some engine (onednn-pad.md,
    paddle2onnx-pad3d-fill.md).
    """
    # oneDNN's concat takes neither of these.
    out = onednn.avoid(x) if 0 in x.shape or x.ndim > MAX_RANK else x
    padded = {i // 2 for i, a in enumerate(amounts) if not is_zero(a)}
    axes = sorted(padded or {0}, reverse=True)
    pairs = [amounts[2 * axis : 2 * axis + 2] for axis in axes]
    sizes = empty_probe.probed_sizes(out, axes[0], pairs[0])
    for axis, pair in zip(axes, pairs):
        out = graph.concat_fill(out, sizes, axis, pair, value, tag=tag)
        sizes[axis] = graph.total(sizes[axis], *pair)
    empty_probe.mark_as_probed(out)
    return as_dtype(out, dtype_name(x))


def _positive_part(amount: Size) -> Size:
    if isinstance(amount, int):
        return max(amount, 0)
    return paddle.maximum(amount, paddle.zeros([], amount.dtype))


def _negative_part(amount: Size) -> Size:
    if isinstance(amount, int):
        return min(amount, 0)
    return paddle.minimum(amount, paddle.zeros([], amount.dtype))


def _windows(x: Tensor, amounts: Amounts, strict: bool) -> Windows:
    cropped = {
        i // 2
        for i, amount in enumerate(amounts)
        if not isinstance(amount, int) or amount < 0
    }
    sizes, windows = sizes_of(x) if cropped else [], {}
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
    x: Tensor, amounts: Amounts, value: Fill, channels_last: bool, strict: bool
) -> Tensor:
    out, tag = onednn.for_channels_last(x, channels_last)
    windows = _windows(out, amounts, strict)
    # The crops come last, so that no slice keeps nothing unless the result is
    # empty. Such a slice has no gradient (2.6).
    added = list(map(_positive_part, amounts))
    if not windows or not all(map(is_zero, added)):
        out = _add_fills(out, added, value, tag)
    for axis, (start, size) in windows.items():
        out = graph.window(out, axis, start, size)
    return tag(out) if windows else out


def pad(
    x: Tensor, amounts: Amounts, value: Fill, channels_last: bool, strict: bool
) -> Tensor:
    """If `strict`, the crops must fit in x."""
    by_concat = functools.partial(_by_concat, strict=strict)
    windows = functools.partial(_windows, strict=strict)
    out = release.pad(
        graph.operand(x), amounts, value, channels_last, by_concat, windows
    )
    return as_dtype(out, dtype_name(x))
