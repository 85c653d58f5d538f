"""Keeping a graph right in the default predictor.

That runs float32 ops on oneDNN. Any graph may be saved, so every graph gets
these forms. Paddle 2.6 gets none in float64, which Paddle Lite cannot cast to;
graph.py keeps its concat off oneDNN in another way.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from . import RELEASE
from .tensors import dtype_name

if TYPE_CHECKING:
    from paddle import Tensor


def is_exposed(x: Tensor) -> bool:
    return RELEASE >= (3, 0) and dtype_name(x) == 'float32'


def avoid(x: Tensor) -> Tensor:
    """x in float64, for which oneDNN has no kernels."""
    if not is_exposed(x):
        return x
    if RELEASE < (3, 1) and x.shape[-1] == 0 and -1 not in x.shape:
        return paddle.zeros(x.shape, 'float64')  # cast's backward would raise.
    return x.astype('float64')


def for_layout(x: Tensor, channels_last: bool) -> tuple[Tensor, Any]:
    """x for a pad, and a function that gives another tensor x's layout tag.

    Beside a channels-last convolution, oneDNN's ops take the axes for permuted
    (3.0 to 3.3; onednn-layout.md). So a pad runs off oneDNN, and its result
    must carry the tag of the convolution's output, or the next op goes wrong.
    sum and full_like pass the tag on, as do arithmetic and a concat from their
    first input.
    """
    wide = avoid(x) if channels_last else x
    if wide is x or x.ndim < 3:
        return wide, lambda other: other
    # Adding -0.0 changes no value, and only a product keeps that sign.
    total = wide.sum()
    zero = paddle.zeros_like(total) * paddle.full_like(total, -1)
    return wide, lambda other: zero + other
