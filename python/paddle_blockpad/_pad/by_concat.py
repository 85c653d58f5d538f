"""A pad in a graph, as a concat with fills.

The derivatives of the pad and pad3d ops stop at the second, and each op is
wrong in some engine (onednn-pad.md, paddle2onnx-double-attribute.md).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from .._paddle import graph, old_ir, onednn, private
from .._paddle.eager import MAX_RANK
from .._paddle.private import C_ops
from .._paddle.releases import release
from .._paddle.sizes import are_ints, is_zero, sizes_of
from .._paddle.tensors import as_dtype, dtype_name
from .arguments import Layout
from .crops import windows_of

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Map, Size


def _start_of(x: Tensor, axis: int, size: int) -> Tensor:
    """The first elements along an axis, of which only the shape counts."""
    start = paddle.slice(x, [axis], [0], [size])
    start.stop_gradient = True
    return start


def _probed(start: Tensor) -> Tensor:
    """A tensor of the same shape, or under oneDNN an error if it is empty.

    oneDNN's concat ends the process if all its inputs are empty (2.6 to 3.3;
    onednn-empty-concat.md). Its softmax raises, the plain softmax does
    neither, and ONNX has it as one node.
    """
    return C_ops.softmax(start, -1)


def _fills_like_slices(
    x: Tensor, sides: dict[int, Amounts], value: float
) -> Tensor:
    """Pad axes of known size, each by no more than that size.

    The graph computes no size, and so exports as few nodes.
    """
    # Each constant is an ONNX node too, so the ops share them.
    place, probe = paddle.CPUPlace(), True
    element = C_ops.full([1], value, x.dtype, place)
    limits = {
        n: C_ops.full_int_array([n], paddle.int64, place)
        for n in {0}.union(*sides.values())
    }

    def first(n: int, of: Tensor, axis: int) -> Tensor:
        start = C_ops.slice(of, [axis], limits[0], limits[n], [1], [])
        start.stop_gradient = True
        return start

    for axis, pair in sides.items():
        widest = max(pair)
        like = first(widest, x, axis)
        like, probe = _probed(like) if probe else like, False
        fill = paddle.full_like(like, element)
        parts = [
            fill if n == widest else first(n, fill, axis) for n in pair if n
        ]
        for part in parts:
            part.stop_gradient = x.stop_gradient  # As in graph.full.
        parts.insert(1 if pair[0] else 0, x)
        x = release.concat_op(parts, axis)
    return x


def _probed_sizes(x: Tensor, axis: int) -> list[Size]:
    """The sizes that a fill on this axis takes from x."""
    doubtful = any(size == -1 for i, size in enumerate(x.shape) if i != axis)
    return sizes_of(x, _probed(_start_of(x, axis, 1)) if doubtful else None)


def _refusing_sizes(x: Tensor, axis: int) -> list[Size]:
    """A fill's sizes, read off an empty tensor, on which oneDNN raises."""
    empty = paddle.scale(_start_of(x, axis, 0), bias=onednn.REFUSAL_MARK)
    found = paddle.shape(empty).astype('int64')
    return [
        found[i] if size == -1 or i == x.ndim - 1 else size
        for i, size in enumerate(x.shape)
    ]


def _add_fills(
    x: Tensor, amounts: Amounts, value: Fill, refuses: bool, tag: Map
) -> Tensor:
    # oneDNN's concat takes neither of these.
    out = onednn.avoid(x) if 0 in x.shape or x.ndim > MAX_RANK else x
    pairs = {i: amounts[2 * i : 2 * i + 2] for i in reversed(range(x.ndim))}
    sides = {
        i: pair for i, pair in pairs.items() if not all(map(is_zero, pair))
    }
    at_risk = private.in_pir_mode() and release.runs_on_onednn(out)
    if (
        at_risk
        and not (refuses or release.concat_crashes_if_empty)
        and -1 in x.shape
        and are_ints(amounts)
        and all(max(pair) <= x.shape[axis] for axis, pair in sides.items())
        and graph.is_plain(value)
    ):
        return _fills_like_slices(out, sides, value)
    for axis, pair in sides.items():
        if at_risk and axis == max(sides):
            sizes = (_refusing_sizes if refuses else _probed_sizes)(out, axis)
        else:
            sizes = sizes_of(out)
        out = graph.concat_fill(out, sizes, axis, pair, value, tag=tag)
    return as_dtype(out, dtype_name(x))


def _copy(x: Tensor) -> Tensor:
    """A cast to the same dtype.

    In the predictor, assign drops oneDNN's layout tag (onednn-layout.md), and
    on Paddle 3 a write into its result may change x too.
    """
    if private.in_pir_mode():
        return C_ops.cast(x, x.dtype)
    dtypes = {'in_dtype': x.dtype, 'out_dtype': x.dtype}
    return old_ir.append_op('cast', x, {'X': x}, dtypes)


def _refuses_onednn(x: Tensor, amounts: Amounts, layout: Layout) -> bool:
    """Whether stock's pad raises under oneDNN: NLC, NHWC, and a crop of NDHWC.

    oneDNN permutes the axes of channels-last tensors, often in silence
    (onednn-layout.md), and that error keeps the rest of the network from going
    wrong. So this pad raises too.
    """
    crops = any(isinstance(n, int) and n < 0 for n in amounts)
    return (
        layout is Layout.CHANNELS_LAST
        and x.ndim in ((3, 4, 5) if crops else (3, 4))
        and release.runs_on_onednn(x)
        and 0 not in x.shape
    )


def pad(
    x: Tensor, amounts: Amounts, value: Fill, layout: Layout, strict: bool
) -> Tensor:
    if layout is not Layout.CHANNELS_LAST and all(map(is_zero, amounts)):
        return _copy(x)
    tag: Map = onednn.untagged
    out, refuses = x, False
    if layout is not Layout.CHANNELS_FIRST and private.in_pir_mode():
        refuses = _refuses_onednn(x, amounts, layout)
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
            return as_dtype(_copy(tag(out)), dtype_name(x))
    out = _add_fills(out, added, value, refuses, tag)
    for axis, (start, size) in windows.items():
        out = graph.window(out, axis, start, size)
    return as_dtype(tag(out) if windows else out, dtype_name(x))
