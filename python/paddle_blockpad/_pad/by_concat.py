"""A pad in a graph, built as one concat with fills for each padded axis.

Paddle's own ops would be shorter, but the derivatives of pad and pad3d stop at
the second. Also, pad crashes the default predictor (onednn-pad.md), and pad3d
gets a wrong fill in ONNX (paddle2onnx-double-attribute.md).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from .._paddle import graph, onednn, private
from .._paddle.eager import MAX_RANK
from .._paddle.private import C_ops
from .._paddle.releases import release
from .._paddle.sizes import is_zero, run_time_shape
from .amounts import checked_length, may_crop, pair_of, shrinking_axes_first

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill


def build(x: Tensor, amounts: Amounts, value: Fill, strict: bool) -> Tensor:
    """Return the padded tensor, which may have a wider dtype than x."""
    if 0 in x.shape or x.ndim > MAX_RANK:  # oneDNN's concat takes neither.
        x = onednn.avoid(x)
    for axis in shrinking_axes_first(amounts):
        pair = pair_of(amounts, axis)
        added = list(map(graph.positive_part, pair))
        # Add the fills before cropping. Otherwise the crop could leave an empty
        # tensor, which has no gradient on Paddle 2.6.
        out = x
        if not all(map(is_zero, added)):
            shape = _shape_for_concat(x)
            sizes = [0 if i == axis else shape[i] for i in range(x.ndim)]
            out = graph.concat_fill(x, sizes, axis, added, value)
        if may_crop(pair):
            length = checked_length(x, axis, pair, strict)
            out = graph.window(out, axis, added[0] - pair[0], length)
        x = out
    return x


def _shape_for_concat(x: Tensor) -> Tensor:
    """Return the shape of x, and raise at run time where concat would crash.

    A concat whose inputs are all empty ends the process under oneDNN (2.6 to
    3.3; onednn-empty-concat.md), and on Paddle 2.6 and 3.0 also without oneDNN.
    An empty batch must not end a server.
    """
    shape = run_time_shape(x)
    if release.concat_crashes_if_empty and min(x.shape) > 0:
        # Those releases have a slow form for sizes that were left unknown.
        return shape + graph.zero_or_error(shape < paddle.ones([1], 'int64'))
    if private.in_pir_mode() and release.runs_on_onednn(x):
        # oneDNN's softmax raises on an empty input, and the plain softmax
        # accepts it. Each size of `corner` is 1, or 0 where x has size 0, so
        # the product below equals the shape of x.
        axes = list(range(x.ndim))
        corner = paddle.slice(x, axes, [0] * x.ndim, [1] * x.ndim)
        corner.stop_gradient = True
        return shape * run_time_shape(C_ops.softmax(corner, -1))
    return shape
