"""Attention masks for several sequences that are packed into one row.

A token may attend only to tokens of its own sequence, so the mask is a
block-diagonal matrix with one block for each sequence. docs/masks.md is the
tutorial.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Union

import paddle

from ._masks import dispatch

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy.typing as npt

    from paddle import Tensor

    Lengths = Union[Sequence[Any], npt.NDArray[Any], Tensor]
    Causal = Union[bool, Literal['lower_right']]


def block_diag_mask(
    lengths: Lengths,
    causal: Causal = False,
    *,
    key_lengths: Lengths | None = None,
    size: int | Tensor | Sequence[int | Tensor] | None = None,
    dtype: Any = 'bool',
) -> Tensor:
    """
    Return the attention mask for sequences that are packed into one row.

    Element ``[i, j]`` of the mask is True if query i may attend to key j, which
    requires that both belong to the same sequence. So the mask has one block of
    True on its diagonal for each sequence. Any positions after the last
    sequence are called the filler, and form one more block.

    Args:
        lengths (list|tuple|numpy.ndarray|Tensor): The length of each sequence,
            as non-negative integers. A tensor must be int32 or int64. For a
            batch of masks, pass a 2-D array or tensor, or a list of lists. The
            inner lists may differ in length.
        causal (bool|str, optional): If True, keep only the lower triangle of
            each block, so that no token attends to a later one. The triangle's
            diagonal starts at the block's top left corner. With
            ``'lower_right'`` it ends at the bottom right corner instead, which
            suits decoding with cached keys. Default: False.

    Keyword Args:
        key_lengths (list|tuple|numpy.ndarray|Tensor|None, optional): The number
            of keys of each sequence, in the same shape as ``lengths``, which
            then counts only the queries. Each query of a sequence must be left
            with at least one key. Default: None, which means ``lengths``.
        size (int|Tensor|list|tuple|None, optional): The height and width of the
            mask, as one number or as a pair (queries, keys). Default: None,
            which means the largest sum of the lengths in one row.
        dtype (str|paddle.dtype, optional): bool, float16, bfloat16, float32 or
            float64. A floating-point mask is meant to be added to the attention
            scores: it is 0 in place of True, and -inf in place of False.
            Default: 'bool'.

    Returns:
        Tensor, the mask, of shape ``[queries, keys]``. For a batch of lengths,
        its shape is ``[batch, queries, keys]``.

    Examples:
        .. code-block:: python

            >>> from paddle_blockpad import block_diag_mask

            >>> mask = block_diag_mask([[2, 1], [1]], causal=True)
            >>> print(mask[1].astype('int32').tolist())
            [[1, 0, 0], [0, 1, 0], [0, 1, 1]]
    """
    return dispatch.mask(lengths, causal, key_lengths, size, dtype)


def block_diag_indices(lengths: Lengths, causal: Causal = False) -> Tensor:
    """
    Return the positions at which ``block_diag_mask(lengths, causal)`` is True.

    The mask itself is never built, so memory grows only with the number of
    positions that are returned.

    Args:
        lengths (list|tuple|numpy.ndarray|Tensor): The length of each sequence,
            as non-negative integers. It must be 1-D, so a batch is not
            accepted. A tensor must be int32 or int64.
        causal (bool|str, optional): If True or ``'lower_right'``, keep only the
            lower triangle of each block. Default: False.

    Returns:
        Tensor, an int64 tensor of shape ``[2, count]``. Its first row holds the
        row indices and its second row the column indices, in row-major order.

    Examples:
        .. code-block:: python

            >>> from paddle_blockpad import block_diag_indices

            >>> where = block_diag_indices([2, 1], causal=True)
            >>> print(where.tolist())
            [[0, 1, 1, 2], [0, 0, 1, 2]]
    """
    return dispatch.indices(lengths, causal)


# Keep to_static from rewriting this function's source. On Paddle 3.0 and 3.1,
# the rewritten function loses the defaults of its keyword-only arguments.
paddle.jit.not_to_static(block_diag_mask)
