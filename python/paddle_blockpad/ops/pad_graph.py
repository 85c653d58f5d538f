"""Constant padding in a graph, where any size or amount may be a tensor."""

from __future__ import annotations

import traceback
from typing import TYPE_CHECKING, Any

import paddle

from ..compat import RELEASE, graph, onednn
from ..compat.eager import MAX_RANK
from ..compat.kernels import ops_for
from ..compat.tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from paddle import Tensor

# By the number of spatial axes: channels first, and channels last.
FORMATS = {1: ('NCL', 'NLC'), 2: ('NCHW', 'NHWC'), 3: ('NCDHW', 'NDHWC')}

# As it is before install(pad=True) replaces it.
stock_pad = paddle.nn.functional.common.pad


def _by_pad3d(
    x: Tensor, amounts: list[Any], value: float, channels_last: bool
) -> Tensor | None:
    """Stock's op, which the tools for Paddle 2.6 know, if it takes the call."""
    n_dim, start = x.ndim - 2, 2 if channels_last else 4
    inner = amounts[start : start + 2 * n_dim]
    outer = amounts[:start] + amounts[start + 2 * n_dim :]
    if n_dim not in FORMATS or 0 in x.shape or 'pad3d' not in ops_for(x):
        return None
    if not all(map(graph.is_zero, outer)) or (
        channels_last and x.shape[-1] < 0
    ):
        return None
    pairs = [a for i in range(n_dim)[::-1] for a in inner[2 * i : 2 * i + 2]]
    known = all(isinstance(amount, int) for amount in pairs)
    if not channels_last:
        # A fill would leak into a derivative (pad-second-derivative.md).
        layout, right = FORMATS[n_dim][0], known and value == 0
        return stock_pad(x, pairs, 'constant', value, layout) if right else None
    # Here concat is no way out: oneDNN permutes the axes of its transposes. So
    # it does for the squeeze in F.pad, hence reshape, in which 0 keeps a size.
    kept, channels = [0] * (n_dim + 1), x.shape[-1]
    volume = x.reshape([*kept, *[1] * (3 - n_dim), channels])
    pairs = [0, 0] * (3 - n_dim) + pairs
    if not known:
        pairs = paddle.concat([paddle.full([1], a, 'int32') for a in pairs])
    out = stock_pad(volume, pairs, value=value, data_format='NDHWC')
    out = out.reshape([*kept, channels])
    sides = zip(x.shape, amounts[::2], amounts[1::2])
    ends = (
        n + a + b if n >= 0 and type(a) is type(b) is int else -1
        for n, a, b in sides
    )
    out.desc.set_shape(list(ends))
    return out


def _is_being_saved() -> bool:
    return any(
        (frame.f_globals.get('__name__'), frame.f_code.co_name)
        == ('paddle.jit.api', 'save')
        for frame, _ in traceback.walk_stack(None)
    )


def _add_fills(
    x: Tensor, amounts: list[Any], value: float, channels_last: bool, tag: Any
) -> Tensor:
    """Paddle 3 gets concat.

    The derivatives of pad and pad3d stop at the second, and each is wrong in
    some engine (onednn-pad.md, paddle2onnx-pad3d-fill.md).
    """
    # With an unknown size, 3.0's concat needs transposes that double the
    # predictor's time, and its pad3d is right. Only speed rests on this hint.
    slow = graph.concat_may_crash([x.shape]) and not channels_last
    if RELEASE < (3, 0) or (slow and _is_being_saved()):
        if (out := _by_pad3d(x, amounts, value, channels_last)) is not None:
            return out
    # oneDNN's concat takes neither of these.
    out = onednn.avoid(x) if 0 in x.shape or x.ndim > MAX_RANK else x
    sizes = onednn.sizes_unless_empty(out)
    padded = {i // 2 for i, a in enumerate(amounts) if not graph.is_zero(a)}
    for axis in sorted(padded or {0}, reverse=True):
        pair = amounts[2 * axis : 2 * axis + 2]
        out = graph.concat_fill(out, sizes, axis, pair, value, tag=tag)
        sizes[axis] = sizes[axis] + pair[0] + pair[1]
    return as_dtype(out, dtype_name(x))


def _positive_part(amount: Any) -> Any:
    if isinstance(amount, int):
        return max(amount, 0)
    return paddle.maximum(amount, paddle.zeros([], amount.dtype))


def pad(
    x: Tensor,
    amounts: list[Any],
    value: float,
    channels_last: bool,
    strict: bool,
) -> Tensor:
    """If `strict`, the crops must fit in x."""
    added = list(map(_positive_part, amounts))
    cropped = {
        i // 2
        for i, amount in enumerate(amounts)
        if not isinstance(amount, int) or amount < 0
    }
    out, tag = graph.operand(x), lambda part: part
    if channels_last:
        out, tag = onednn.off_onednn_with_tag(out)
    sizes = graph.sizes(out) if cropped else []
    # Crop last: slice has no gradient if it keeps nothing (2.6).
    if not cropped or not all(map(graph.is_zero, added)):
        out = _add_fills(out, added, value, channels_last, tag)
    for axis in sorted(cropped):
        pair = slice(2 * axis, 2 * axis + 2)
        front, back = (_positive_part(0 - a) for a in amounts[pair])
        kept = sizes[axis] - front - back
        if strict:
            kept = graph.not_negative(kept)
        out = graph.window(out, axis, front, kept + sum(added[pair]))
    return as_dtype(tag(out) if cropped else out, dtype_name(x))
