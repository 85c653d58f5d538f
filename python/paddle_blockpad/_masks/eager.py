"""Masks and indices in NumPy, for eager mode on the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._block_diag.sparse import run_positions

if TYPE_CHECKING:
    from .._paddle.types import Array


def mask_on_host(
    rows: list[list[int]],
    keys: list[list[int]],
    sizes: list[int],
    causal: str | None,
    dtype: str,
) -> Array:
    """Each row of lengths ends with the block that fills the mask."""
    shape = [len(rows), *sizes]
    additive = dtype != 'bool'
    allowed, hidden = np.array([0, -np.inf] if additive else [1, 0], dtype)
    masks = np.full(shape, hidden) if additive else np.zeros(shape, bool)
    pattern: Any = None
    from_right = causal == 'lower_right'
    if causal:
        height, width = (max(map(max, x), default=0) for x in (rows, keys))
        offset = width - height if from_right else 0
        triangle = np.tri(height, width, offset, np.bool_)
        pattern = np.where(triangle, allowed, hidden) if additive else triangle
    for mask, heights, widths in zip(masks, rows, keys):
        top = left = 0
        for height, width in zip(heights, widths):
            if not from_right:
                block = pattern[:height, :width] if causal else allowed
            else:
                block = pattern[::-1, ::-1][:height, :width][::-1, ::-1]
            mask[top : top + height, left : left + width] = block
            top, left = top + height, left + width
        # The filler's queries that have no key see the last one.
        keyless = height - width if from_right or not width else 0
        if keyless > 0:
            mask[top - height : top - height + keyless, -1:] = allowed
    return masks


def indices_on_host(lengths: list[int], causal: str | None) -> Array:
    sizes = np.array(lengths, 'int64')
    lefts = (sizes.cumsum() - sizes).repeat(sizes)
    rows = np.arange(len(lefts))
    return run_positions(
        lefts, rows - lefts + 1 if causal else sizes.repeat(sizes)
    )
