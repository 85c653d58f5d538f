"""Keeping a graph right in the default predictor.

That runs float32 ops on oneDNN. Any graph may be saved, so every graph gets
these forms.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from .releases import release

if TYPE_CHECKING:
    from paddle import Tensor

    from .types import Map

# The bias of the scale op on which a channels-last pad makes oneDNN raise. No
# op of such a model need name its layout, so this tells it from others.
REFUSAL_MARK = 78125.25


def avoid(x: Tensor) -> Tensor:
    """x in float64, for which oneDNN has no kernels."""
    return release.to_float64(x) if release.runs_on_onednn(x) else x


def untagged(x: Tensor) -> Tensor:
    return x


def for_channels_last(x: Tensor) -> tuple[Tensor, Map]:
    """x for a pad, and a function that gives another tensor x's layout tag.

    Beside a channels-last convolution, oneDNN's ops take the axes for permuted
    (3.0 to 3.3; onednn-layout.md). So a pad runs off oneDNN, and its result
    must carry the tag of the convolution's output, or the next op goes wrong.
    sum and full_like pass the tag on, as do arithmetic and a concat from their
    first input.
    """
    wide = avoid(x)
    if wide is x or x.ndim < 3:
        return wide, untagged
    # Adding -0.0 changes no value, and only a product keeps that sign.
    total = wide.sum()
    zero = paddle.zeros_like(total) * paddle.full_like(total, -1)
    return wide, lambda other: zero + other
