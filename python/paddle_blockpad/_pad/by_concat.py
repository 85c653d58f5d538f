"""A pad in a graph, as a concat with fills.

The derivatives of the pad and pad3d ops stop at the second, and each op is
wrong in some engine (onednn-pad.md, paddle2onnx-pad3d-fill.md).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle import graph, onednn, private
from .._paddle.eager import MAX_RANK
from .._paddle.releases import release
from .._paddle.sizes import are_ints, is_zero, sizes_of
from .._paddle.tensors import as_dtype, dtype_name
from .arguments import Layout
from .crops import windows_of

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Map


def _start_of(x: Tensor, axis: int, size: int) -> Tensor:
    """The first elements of an axis, of which only the shape counts."""
    start = paddle.slice(x, [axis], [0], [size])
    start.stop_gradient = True
    return start


def _probe(start: Tensor) -> Tensor:
    """A tensor of the same shape, but an error under oneDNN if it is empty.

    oneDNN's concat ends the process if all its inputs are empty (2.6 to 3.3;
    onednn-empty-concat.md). Its scale raises, and the plain scale does neither.
    """
    return paddle.scale(start, 2.0) if release.runs_on_onednn(start) else start


def _slices_will_do(x: Tensor, axis: int, pair: Amounts, value: Fill) -> bool:
    """Whether each fill can be full_like of a slice, which takes fewest ops."""
    return (
        private.in_pir_mode()
        and not release.concat_crashes_if_empty
        and dtype_name(x) == 'float32'
        and -1 in x.shape
        and are_ints(pair)
        and max(pair) <= x.shape[axis]
        and isinstance(value, float)
        and bool(np.isfinite(value))
    )


def _between_fills(
    x: Tensor, axis: int, pair: Amounts, value: Fill, probed: bool
) -> Tensor:
    """Unless x is `probed` already, the fills come from a probe of it."""
    if _slices_will_do(x, axis, pair, value):
        fills: dict[int, Tensor] = {}
        for size in filter(None, dict.fromkeys(pair)):
            start = _start_of(x, axis, size)
            like = start if probed or fills else _probe(start)
            fills[size] = paddle.full_like(like, value)
            fills[size].stop_gradient = x.stop_gradient  # As in graph.full.
        before, after = ([fills[size]] if size else [] for size in pair)
        return release.concat_op([*before, x, *after], axis)
    others = [size for i, size in enumerate(x.shape) if i != axis]
    if -1 not in others and are_ints(pair):
        sizes = list(x.shape)
    elif probed or not release.runs_on_onednn(x):
        sizes = sizes_of(x)
    else:
        sizes = sizes_of(x, _probe(_start_of(x, axis, 1)))
    return graph.concat_fill(x, sizes, axis, pair, value)


def _refusing_onednn(
    x: Tensor, axis: int, pair: Amounts, value: Fill
) -> Tensor:
    """Fills whose shape comes from an empty probe, on which oneDNN raises."""
    probe = paddle.scale(_start_of(x, axis, 0), bias=onednn.REFUSAL_MARK)
    found = paddle.shape(probe).astype('int64')
    sizes = [
        found[i] if size == -1 or i == x.ndim - 1 else size
        for i, size in enumerate(x.shape)
    ]
    return graph.concat_fill(x, sizes, axis, pair, value, -1 in x.shape)


def _add_fills(
    x: Tensor, amounts: Amounts, value: Fill, refuses: bool, tag: Map | None
) -> Tensor:
    # oneDNN's concat takes neither of these.
    out = onednn.avoid(x) if 0 in x.shape or x.ndim > MAX_RANK else x
    padded = {i // 2 for i, a in enumerate(amounts) if not is_zero(a)}
    for axis in sorted(padded, reverse=True):
        pair, probed = amounts[2 * axis : 2 * axis + 2], axis < max(padded)
        if tag:
            out = graph.concat_fill(
                out, sizes_of(out), axis, pair, value, tag=tag
            )
        elif refuses and not probed:
            out = _refusing_onednn(out, axis, pair, value)
        else:
            out = _between_fills(out, axis, pair, value, probed)
    return as_dtype(out, dtype_name(x))


def pad(
    x: Tensor, amounts: Amounts, value: Fill, layout: Layout, strict: bool
) -> Tensor:
    # oneDNN permutes the axes of channels-last tensors, often in silence
    # (onednn-layout.md). With NLC and NHWC stock's pad raises there, and so
    # keeps the rest of the network from going wrong. This one does the same.
    out, tag, refuses = x, None, False
    if layout is not Layout.CHANNELS_FIRST and private.in_pir_mode():
        named = layout is Layout.CHANNELS_LAST and x.ndim in (3, 4)
        refuses = named and release.runs_on_onednn(x) and 0 not in x.shape
        if not refuses:
            out, tag = onednn.for_channels_last(x)
    windows = windows_of(out, amounts, strict)
    # The crops come last, so that no slice keeps nothing unless the result is
    # empty. Such a slice has no gradient (2.6).
    added = list(map(graph.positive_part, amounts))
    if all(map(is_zero, added)):
        if refuses:  # That takes a fill, which is cut off again.
            axis = min(windows, default=1)
            windows = windows or {axis: (0, sizes_of(x)[axis])}
            added[2 * axis + 1] = 1
        elif not windows:
            return paddle.assign(x)
    out = _add_fills(out, added, value, refuses, tag)
    for axis, (start, size) in windows.items():
        out = graph.window(out, axis, start, size)
    return as_dtype(tag(out) if tag and windows else out, dtype_name(x))
