"""Pad a tensor in a graph, by concatenating constant tensors to each axis.

Paddle's pad and pad3d ops would need less code, but they have three faults.
Neither has a third derivative. The pad op crashes the default predictor
(onednn-pad.md). And pad3d pads with a wrong value once it is exported to ONNX
(paddle2onnx-double-attribute.md).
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
    """Return x padded with `value`.

    If `strict` is true, the graph raises at run time when negative amounts
    remove more elements than an axis has.

    For a float32 x, the result may be float64. The caller must cast it back.
    """
    if 0 in x.shape or x.ndim > MAX_RANK:
        # Cast float32 to float64, so that the predictor does not run concat on
        # oneDNN, its CPU library. oneDNN fails on empty tensors and on more
        # than MAX_RANK axes.
        x = onednn.avoid(x)
    for axis in shrinking_axes_first(amounts):
        pair = pair_of(amounts, axis)
        # `added` is how many elements to concatenate on each side. If an amount
        # n is a tensor, add max(n, 0) + 1 elements, because `_add_fills` may
        # raise on empty padding. The slice below removes the extra element.
        added = [
            max(n, 0)
            if isinstance(n, int)
            else size_math.add_sizes(size_math.positive_part(n), 1)
            for n in pair
        ]
        # Add the padding first, and remove elements for negative amounts
        # afterwards. In the other order the tensor could be empty in between,
        # and an empty tensor gets no gradient on Paddle 2.6.
        out = (
            x if all(map(is_zero, added)) else _add_fills(x, axis, added, value)
        )
        if may_crop(pair):
            length = checked_length(x, axis, pair, strict)
            out = axes.slice_axis(out, axis, added[0] - pair[0], length)
        x = out
    return x


def _add_fills(x: Tensor, axis: int, lengths: Amounts, value: Fill) -> Tensor:
    """Return x with `value` added at both ends of one axis.

    `lengths` says how many elements to add before and after x.

    The graph may raise at run time for an empty input, such as an empty batch.
    That is deliberate. A concat of empty tensors can crash the process, whereas
    a server can catch an exception and carry on.
    """
    shape = run_time_shape(x)
    if release.concat_crashes_if_empty and min(x.shape) > 0:
        # Raise at run time if x is empty although its declared shape, x.shape,
        # is all positive. For such a declared shape, `concat_fills` below uses
        # a plain concat, which crashes on empty inputs (Paddle 2.6 and 3.0).
        shape = shape + size_math.zero_or_error(
            shape < paddle.ones([1], 'int64')
        )

    def make_fill(sizes: Shape) -> Tensor:
        fill = fills.full(x, sizes, value)
        if release.needs_onednn_guards(x):
            # This transpose moves no axis. Its only job is to raise if `fill`
            # is empty and the graph runs on oneDNN, the predictor's CPU
            # library. Without it, oneDNN's concat would crash on empty inputs
            # (Paddle 2.6 to 3.3; onednn-empty-concat.md).
            return paddle.transpose(fill, list(range(x.ndim)))
        return fill

    sizes = [0 if i == axis else shape[i] for i in range(x.ndim)]
    shapes = fills.fill_shapes(sizes, axis, lengths)
    return release.concat_fills(x, shapes, axis, make_fill, may_be_empty=True)
