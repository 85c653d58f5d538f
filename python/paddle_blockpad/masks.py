"""The pattern of a block-diagonal matrix, from the lengths of its blocks."""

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
    The attention mask for packed sequences: a block of True for each length.

    Args:
        lengths: Integers from 0 up, in a list, an array or a tensor. Rows of
            them, which may differ in length, give a batch of masks.
        causal: Whether to keep just each block's lower triangle. That starts
            at the top left corner, or with 'lower_right' at the bottom right.
        key_lengths: The blocks' widths, one for each length. Every query
            must have a key.
        size: The number of queries and keys, or a pair of those. By default
            it is the largest total. What a row leaves over is one more block.
        dtype: A floating one gives 0 where allowed, and -inf elsewhere.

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
    Where the mask of one row is True: int64 rows and columns, shape (2, count).

    They are in row-major order, and memory is linear in their count.

    Examples:
        .. code-block:: python

            >>> from paddle_blockpad import block_diag_indices

            >>> where = block_diag_indices([2, 1], causal=True)
            >>> print(where.tolist())
            [[0, 1, 1, 2], [0, 0, 1, 2]]
    """
    return dispatch.indices(lengths, causal)


# Rewriting its source would lose the keyword defaults (3.0 and 3.1).
paddle.jit.not_to_static(block_diag_mask)
