"""Padding and cropping in a graph, where any axis may be unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from .pad_args import _cropped_size
from .primitives import (
    _astype_if_other,
    _axis_sizes,
    _concat_zeros,
    _dtype_name,
    _graph_operand,
)

if TYPE_CHECKING:
    from paddle import Tensor


def _positive_part(amount: Any) -> Any:
    if isinstance(amount, int):
        return max(amount, 0)
    return paddle.maximum(amount, paddle.zeros_like(amount))


def _crop_graph(x: Tensor, axis: int, front: Any, kept: Any) -> Tensor:
    if len(x.shape) <= 6:
        return paddle.slice(x, [axis], [front], [front + kept])
    # slice stops at rank 6. index_select does not, but lacks two dtypes.
    dtype = _dtype_name(x)
    if dtype in ('bool', 'float16'):
        x = x.astype('float32')
    index = paddle.cumsum(paddle.ones([kept], 'int64')) + (front - 1)
    return _astype_if_other(paddle.index_select(x, index, axis), dtype)


def _pad_graph(x: Tensor, amounts: list[Any], channels_last: bool) -> Tensor:
    # No pad or pad3d op here: they corrupt memory or shapes in the oneDNN
    # predictor, and pad3d exports a garbage fill value to ONNX (3.3).
    out = _graph_operand(x, not x.stop_gradient)
    if channels_last and _dtype_name(x) == 'float32':
        # Beside a channels-last convolution, the predictor's oneDNN kernels
        # permute the axes (2.6 to 3.3). None of them takes float64.
        out = out.astype('float64')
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
        out = _crop_graph(out, axis, front, kept)
    return _astype_if_other(out, _dtype_name(x))
