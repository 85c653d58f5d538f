"""Constant padding in a graph, where any size or amount may be a tensor."""

from __future__ import annotations

import traceback
from typing import TYPE_CHECKING, Any

import paddle

from ..arguments.padding import FORMATS
from ..compat import RELEASE, graph, onednn, private
from ..compat.eager import MAX_RANK
from ..compat.kernels import ops_for
from ..compat.tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from paddle import Tensor


def _by_pad3d(
    x: Tensor, amounts: list[Any], value: float, channels_last: bool
) -> Tensor | None:
    """Stock's op, which the tools for Paddle 2.6 know, if it takes the call."""
    n_dim, start = x.ndim - 2, 2 if channels_last else 4
    inner = amounts[start : start + 2 * n_dim]
    outer = amounts[:start] + amounts[start + 2 * n_dim :]
    if n_dim not in FORMATS or 0 in x.shape or 'pad3d' not in ops_for(x):
        return None
    if not all(map(graph.is_zero, outer)):
        return None
    pairs = [a for i in range(n_dim)[::-1] for a in inner[2 * i : 2 * i + 2]]
    if channels_last:
        return _by_pad3d_last(x, pairs, value) if x.shape[-1] > 0 else None
    # A fill would leak into a derivative (pad-second-derivative.md).
    if value != 0 or not all(isinstance(amount, int) for amount in pairs):
        return None
    return private.stock_pad(x, pairs, 'constant', value, FORMATS[n_dim][0])


def _by_pad3d_last(x: Tensor, pairs: list[Any], value: float) -> Tensor:
    """Channels-last, oneDNN permutes the axes in squeeze and transpose (2.6).

    F.pad needs the one and concat the other, so this gets to five axes and back
    by reshape, in which 0 keeps a size.
    """
    shape, kept, lacking = list(x.shape), [0] * (x.ndim - 1), 5 - x.ndim
    for axis, pair in enumerate(zip(pairs[-2::-2], pairs[::-2]), 1):
        known = shape[axis] > 0 and all(isinstance(a, int) for a in pair)
        shape[axis] = shape[axis] + sum(pair) if known else -1
    pairs = [0, 0] * lacking + pairs
    if not all(isinstance(amount, int) for amount in pairs):
        pairs = paddle.concat([paddle.full([1], a, 'int32') for a in pairs])
    volume = x.reshape([*kept, *[1] * lacking, shape[-1]])
    out = private.stock_pad(volume, pairs, 'constant', value, 'NDHWC')
    out = out.reshape([*kept, shape[-1]])
    private.set_shape(out.desc, shape)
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
    out, tag = onednn.for_layout(graph.operand(x), channels_last)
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
