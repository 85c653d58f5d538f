"""Padding with zeros, and cropping, for the ZeroPad layers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import paddle
from paddle import _C_ops
from paddle.autograd import PyLayer
from paddle.framework import in_dynamic_mode

from .pad_args import _amounts_by_axis, _int_amounts_by_axis
from .primitives import (
    _astype_if_other,
    _axis_sizes,
    _concat_zeros,
    _describe_type,
    _dtype_name,
    _graph_operand,
    _has_crop_kernel,
    _has_pad_kernel,
    _tensor_kind,
    _zeros_beside,
)

if TYPE_CHECKING:
    from paddle import Tensor


def _cropped_size(size: Any, axis: int, front: Any, back: Any) -> Any:
    kept = size - front - back
    if not isinstance(kept, int):
        # slice would clamp a crop that exceeds the axis. This reshape fails.
        return kept.reshape([1 + (kept < 0).astype('int64')]).reshape([])
    if kept < 0:
        raise ValueError(
            f'padding crops {front} + {back} elements from axis {axis} of x, '
            f'but it can crop at most the {size} that the axis has.'
        )
    return kept


def _crop_eager(x: Tensor, shape: list[int], offsets: list[int]) -> Tensor:
    if len(shape) <= 6 and _has_crop_kernel(x):
        return _C_ops.crop(x, shape, offsets)
    for axis, (size, kept, front) in enumerate(zip(x.shape, shape, offsets)):
        if kept < size:
            sections = [n for n in (front, kept, size - front - kept) if n]
            x = _C_ops.split(x, sections, axis)[1 if front else 0]
    return x


def _pad_eager(x: Tensor, amounts: list[int]) -> Tensor:
    """Pad or crop each axis of x into a new tensor."""
    shape = x.shape
    if min(amounts) < 0 or 0 in shape:
        crops = [-a if a < 0 else 0 for a in amounts]
        amounts = [a if a > 0 else 0 for a in amounts]
        shape = [
            _cropped_size(size, axis, crops[2 * axis], crops[2 * axis + 1])
            for axis, size in enumerate(shape)
        ]
        # Several kernels crash on an empty tensor (2.6 and 3.0).
        if 0 in shape:
            sides = zip(shape, amounts[::2], amounts[1::2])
            return _zeros_beside(x, [n + a + b for n, a, b in sides])
        x = _crop_eager(x, shape, crops[::2])
        if not any(amounts):
            return x
    if len(amounts) <= 12 and _has_pad_kernel(x):
        return _C_ops.pad(x, amounts, 0.0)
    padded = [i // 2 for i, amount in enumerate(amounts) if amount]
    for axis in sorted(set(padded) or {0}, reverse=True):
        x = _concat_zeros(x, x.shape, axis, *amounts[2 * axis : 2 * axis + 2])
    return x


class _ZeroPadFunction(PyLayer):
    # The pad op's derivatives stop at the second order. Negating the amounts
    # gives the adjoint, so this function is its own backward, at every order.

    @staticmethod
    def forward(ctx: Any, x: Tensor, amounts: list[int]) -> Tensor:
        ctx.amounts = amounts
        return _pad_eager(x, amounts)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return _pad_tracked(grad, [-a for a in ctx.amounts])


def _pad_tracked(x: Tensor, amounts: list[int]) -> Tensor:
    if x.stop_gradient or not paddle.is_grad_enabled():
        return _pad_eager(x, amounts)
    return _ZeroPadFunction.apply(x, amounts)


def _positive_part(amount: Any) -> Any:
    if isinstance(amount, int):
        return max(amount, 0)
    return paddle.maximum(amount, paddle.zeros_like(amount))


def _crop_graph(x: Tensor, sizes: list[Any], axis: int, front: Any) -> Tensor:
    """Slice one axis of x from `front` on, so that x has these sizes."""
    kept = sizes[axis]
    if len(sizes) <= 6:
        return paddle.slice(x, [axis], [front], [front + kept])
    # slice stops at rank 6, so fold the axes on either side.
    outer, inner = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
    x = paddle.slice(x.reshape([outer, -1, inner]), [1], [front], [front + kept])
    return x.reshape(sizes)


def _pad_graph(x: Tensor, amounts: list[Any]) -> Tensor:
    # No pad or pad3d op here: they corrupt memory or shapes in the oneDNN
    # predictor, and pad3d exports a garbage fill value to ONNX (3.3).
    out = _graph_operand(x, not x.stop_gradient)
    sizes = _axis_sizes(out)
    if all(isinstance(a, int) and a == 0 for a in amounts):
        out = _concat_zeros(out, sizes, 0, 0, 0)
    crops = []
    for axis in reversed(range(len(sizes))):
        pair = amounts[2 * axis : 2 * axis + 2]
        size, added = sizes[axis], 0
        if not all(isinstance(a, int) and a <= 0 for a in pair):
            before, after = (_positive_part(a) for a in pair)
            out = _concat_zeros(out, sizes, axis, before, after)
            added = before + after
            sizes[axis] = size + added
        if not all(isinstance(a, int) and a >= 0 for a in pair):
            front, back = (_positive_part(0 - a) for a in pair)
            kept = _cropped_size(size, axis, front, back) + added
            crops.append((axis, front, kept))
    # Crop last: slice has no gradient if it keeps nothing (2.6).
    for axis, front, kept in crops:
        sizes[axis] = kept
        out = _crop_graph(out, sizes, axis, front)
    return _astype_if_other(out, _dtype_name(x))


def _zero_pad(
    x: Any, input: Any, padding: Any, data_format: str, n_dim: int
) -> Tensor:
    """The forward pass of a ZeroPad layer; `input` is an alias of `x`."""
    if input is not None:
        if x is not None:
            raise ValueError("Pass 'x' or its alias 'input', but not both.")
        x = input
    if _tensor_kind(x) != 'dense':
        raise TypeError(
            f'x must be a dense Tensor, but got {_describe_type(x)}.'
        )
    rank = len(x.shape)
    if type(padding) in (list, tuple) and set(map(type, padding)) == {int}:
        amounts = _int_amounts_by_axis(rank, data_format, n_dim, *padding)
    else:
        amounts = _amounts_by_axis(rank, data_format, n_dim, padding)
    if in_dynamic_mode():
        return _pad_tracked(x, amounts)
    return _pad_graph(x, amounts)


# to_static records a function of this module as one call. It would otherwise
# step into the eager branch, and break the graph, when it traces a layer that
# has hooks or is a subclass.
_zero_pad.__module__ = 'paddle.nn.functional'
