"""A pad in a graph, built as one concat with fills for each padded axis.

Paddle's own ops would be shorter, but the derivatives of pad and pad3d stop at
the second. Also, pad crashes the default predictor (onednn-pad.md), and pad3d
gets a wrong fill in ONNX (paddle2onnx-double-attribute.md).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from .._paddle import axes, fills, onednn, size_math
from .._paddle.eager import MAX_RANK
from .._paddle.releases import release
from .._paddle.sizes import is_zero, run_time_shape
from .amounts import checked_length, may_crop, pair_of, shrinking_axes_first

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Shape


def build(x: Tensor, amounts: Amounts, value: Fill, strict: bool) -> Tensor:
    """Return the padded tensor, which may have a wider dtype than x."""
    if 0 in x.shape or x.ndim > MAX_RANK:  # oneDNN's concat takes neither.
        x = onednn.avoid(x)
    for axis in shrinking_axes_first(amounts):
        pair = pair_of(amounts, axis)
        # A computed amount may be 0, but a fill must not be empty unless x is.
        # So add one more element, which the crop below removes again.
        added = [
            max(n, 0)
            if isinstance(n, int)
            else size_math.add_sizes(size_math.positive_part(n), 1)
            for n in pair
        ]
        # Add the fills before cropping. Otherwise the crop could leave an empty
        # tensor, which has no gradient on Paddle 2.6.
        out = (
            x if all(map(is_zero, added)) else _add_fills(x, axis, added, value)
        )
        if may_crop(pair):
            length = checked_length(x, axis, pair, strict)
            out = axes.slice_axis(out, axis, added[0] - pair[0], length)
        x = out
    return x


def _add_fills(x: Tensor, axis: int, lengths: Amounts, value: Fill) -> Tensor:
    """Return x between fills of these lengths, or raise if concat would crash.

    A concat whose inputs are all empty ends the process under oneDNN (2.6 to
    3.3; onednn-empty-concat.md), and on Paddle 2.6 and 3.0 also without oneDNN.
    An empty batch must not end a server.
    """
    shape = run_time_shape(x)
    if release.concat_crashes_if_empty and min(x.shape) > 0:
        # Those releases only get their slow, safe concat for unknown sizes.
        shape = shape + size_math.zero_or_error(
            shape < paddle.ones([1], 'int64')
        )

    def make_fill(sizes: Shape) -> Tensor:
        fill = fills.full(x, sizes, value)
        if release.runs_on_onednn(x):
            # This transpose moves no axis. It is here because oneDNN's
            # transpose raises for an empty tensor, before concat can crash.
            return paddle.transpose(fill, list(range(x.ndim)))
        return fill

    sizes = [0 if i == axis else shape[i] for i in range(x.ndim)]
    shapes = fills.fill_shapes(sizes, axis, lengths)
    return release.concat_fills(x, shapes, axis, make_fill, may_be_empty=True)
