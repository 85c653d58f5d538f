"""Constant padding in a graph: which of the two forms a call takes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._paddle import graph, private
from .._paddle.releases import release
from .._paddle.sizes import are_ints
from .._paddle.tensors import as_dtype, dtype_name
from . import by_concat, by_pad3d
from .arguments import Layout

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill


def _prefers_pad3d(
    x: Tensor, amounts: Amounts, value: Fill, layout: Layout
) -> bool:
    if isinstance(value, float) and str(value) == '-0.0':
        return False  # No arithmetic on a border of zeros gives that.
    if not private.in_pir_mode():  # The tools for that IR know stock's op.
        return True
    if 'float' not in dtype_name(x):  # ONNX's Pad needs opset 11 for others.
        return False
    # Such a concat would need transposes, which take longer than the pad.
    slow = release.concat_crashes_if_empty and -1 in x.shape
    if not (slow and are_ints(amounts) and graph.is_plain(value)):
        return False
    # oneDNN cannot add a border to a channels-last tensor, or crop it.
    return layout is Layout.CHANNELS_FIRST or (value == 0 and min(amounts) >= 0)


def pad(
    x: Tensor, amounts: Amounts, value: Fill, layout: Layout, strict: bool
) -> Tensor:
    """If `strict`, the crops must fit in x."""

    def build(x: Tensor) -> Tensor:
        wide, form = graph.operand(x), by_concat.pad
        prefers = _prefers_pad3d(x, amounts, value, layout)
        if prefers and by_pad3d.takes(wide, amounts, layout):
            form = by_pad3d.pad
        out = form(wide, amounts, value, layout, strict)
        return as_dtype(out, dtype_name(x))

    return graph.open_to_gradients(build, x)
