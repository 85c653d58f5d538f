"""The form of a padding in a graph, chosen to be right in every engine.

The default predictor runs float32 on oneDNN, whose kernels have most of the
faults below (2.6 to 3.3). It has none for float64.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle
from paddle import _C_ops
from paddle.framework import in_pir_mode

from . import RELEASE, graph
from .eager import MAX_RANK
from .kernels import ops_for
from .tensors import as_dtype, dtype_name
from .tracing import purpose

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

# As it is before install(pad=True) replaces it.
stock_pad = paddle.nn.functional.pad

# By the number of spatial axes: channels first, and channels last.
FORMATS = {1: ('NCL', 'NLC'), 2: ('NCHW', 'NHWC'), 3: ('NCDHW', 'NDHWC')}


def _meets_onednn(x: Tensor) -> bool:
    return dtype_name(x) == 'float32' and purpose().served


def off_onednn(x: Tensor) -> Tensor:
    return x.astype('float64') if _meets_onednn(x) else x


def _may_follow_a_convolution() -> bool:
    ops = paddle.static.default_main_program().global_block().ops
    words = 'conv', 'pool', 'batch_norm', 'interp', '.if', '.while'
    return any(word in op.name() for op in ops for word in words)


def shielded(
    move: Callable[[Tensor], Tensor], x: Tensor, channels_last: bool
) -> Tensor:
    """move(x), in a dtype that the graph's ops take and get right."""
    wide = graph.operand(x, not x.stop_gradient)
    if not (channels_last and _meets_onednn(wide)):
        return as_dtype(move(wide), dtype_name(x))
    # Beside a channels-last convolution or pool, oneDNN permutes the axes.
    wide = wide.astype('float64')
    out, axes = move(wide), list(range(len(x.shape) - 1))
    if in_pir_mode() and len(axes) > 1 and _may_follow_a_convolution():
        # It goes by a tag on that op's output. A product passes the tag on.
        sums, place = wide.sum(axes, keepdim=True), paddle.base.core.Place()
        out = _C_ops.full_like(sums, 1.0, sums.dtype, place) * out
    return as_dtype(out, dtype_name(x))


def _sizes_or_error(x: Tensor) -> list[Any]:
    """The sizes of x. On oneDNN, an empty x raises instead.

    Its concat kills the process if all inputs are empty. Its scale raises.
    """
    if -1 not in x.shape or not _meets_onednn(x):
        return graph.sizes(x)
    axes = list(range(len(x.shape)))
    corner = paddle.slice(x, axes, [0] * len(axes), [1] * len(axes))
    probe = paddle.shape(paddle.scale(corner, 2.0))
    return graph.sizes(x, paddle.maximum(paddle.shape(x), probe))


def _by_pad3d(
    x: Tensor, amounts: list[int], value: float, channels_last: bool
) -> Tensor | None:
    """Stock's own ops, which pruners and other runtimes know, where right."""
    n_dim = len(x.shape) - 2
    inner = amounts[2:-2] if channels_last else amounts[4:]
    if (
        n_dim not in FORMATS
        or sum(inner) < sum(amounts)
        or 'pad3d' not in ops_for(x)
        or RELEASE >= (3, 3)  # Its fill is garbage in an ONNX export.
        or (channels_last and RELEASE >= (3, 0))  # paddle2onnx refuses it.
    ):
        return None
    pairs = [a for i in range(n_dim)[::-1] for a in inner[2 * i : 2 * i + 2]]
    layout = FORMATS[n_dim][channels_last]
    return stock_pad(x, pairs, value=value, data_format=layout)


def extend(
    x: Tensor,
    amounts: list[Any],
    value: float = 0.0,
    channels_last: bool = False,
) -> Tensor:
    """x with a pair of fills on each axis, in the best form that is right."""
    dtype, rank, (served, first_order) = dtype_name(x), len(x.shape), purpose()
    awkward = 0 in x.shape or rank > MAX_RANK
    if not awkward and all(isinstance(amount, int) for amount in amounts):
        # In a graph, the pad op's backward can give zeros, or abort (2.6).
        has_pad = first_order and RELEASE >= (3, 0) and 'pad' in ops_for(x)
        if has_pad and not served:
            return stock_pad(x, amounts, value=value)
        slow_concat = channels_last or graph.concat_may_crash([x.shape])
        if served or (first_order and slow_concat):
            out = _by_pad3d(x, amounts, value, channels_last)
            if out is not None:
                return out
        if has_pad and graph.concat_may_crash([x.shape]):
            # oneDNN's pad corrupts the heap.
            out = stock_pad(off_onednn(x), amounts, value=value)
            return as_dtype(out, dtype)
    if awkward:
        x = off_onednn(x)
    shape = _sizes_or_error(x)
    padded = {i // 2 for i, a in enumerate(amounts) if not graph.is_zero(a)}
    for axis in sorted(padded or {0}, reverse=True):
        pair = amounts[2 * axis : 2 * axis + 2]
        x = graph.concat_fill(x, shape, axis, pair, value)
        shape[axis] = shape[axis] + pair[0] + pair[1]
    return as_dtype(x, dtype)
