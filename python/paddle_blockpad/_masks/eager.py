"""Build masks and their indices with NumPy, for eager mode."""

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
    """Return a batch of masks, as an array of shape (len(rows), *sizes).

    rows[i] lists the heights of the blocks in mask i, and keys[i] lists their
    widths. The heights must add up to sizes[0], and the widths to sizes[1]. So
    each list must end with the length of the "filler", the unused positions
    after the last sequence, even if that length is 0.
    """
    shape = [len(rows), *sizes]
    additive = dtype != 'bool'
    allowed, hidden = np.array([0, -np.inf] if additive else [1, 0], dtype)
    masks = np.full(shape, hidden) if additive else np.zeros(shape, bool)
    pattern: Any = None
    from_right = causal == 'lower_right'
    if causal:
        # Build one causal mask, `pattern`, that is large enough for every
        # block. Each block is then cut from the top left corner of `pattern`,
        # or from the bottom right corner if `from_right` is true.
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
        # The last block covers the unused positions after the last sequence,
        # and has the size `height` x `width`. Only in this block can a row have
        # no allowed key. Count such rows, which are at the top of the block.
        keyless = height - width if from_right or not width else 0
        # Softmax gives NaN for a row with no allowed key, so allow the mask's
        # last key in each such row. The last block starts at row top - height.
        if keyless > 0:
            mask[top - height : top - height + keyless, -1:] = allowed
    return masks


def indices_on_host(lengths: list[int], causal: str | None) -> Array:
    """Return the indices of the mask's True entries, with shape (2, count)."""
    sizes = np.array(lengths, 'int64')
    # In row i of the mask, the True entries are adjacent, and the first of them
    # is in column lefts[i].
    lefts = (sizes.cumsum() - sizes).repeat(sizes)
    rows = np.arange(len(lefts))
    return run_positions(
        lefts, rows - lefts + 1 if causal else sizes.repeat(sizes)
    )
