"""The pattern of a block-diagonal matrix, from the lengths of its blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Union

import numpy as np

import paddle

from .arguments import lengths as arguments
from .compat import eager
from .compat.any_mode import constant
from .compat.tensors import as_dtype, is_eager
from .compat.to_static import one_call
from .ops import masks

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
    return _mask(lengths, causal, key_lengths, size, dtype)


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
    return _indices(lengths, causal)


# Rewriting its source would lose the keyword defaults (3.0 and 3.1).
paddle.jit.not_to_static(block_diag_mask)


def _beside(lengths: Any) -> Tensor:
    """A tensor on the device of the lengths, or else on the default one."""
    while isinstance(lengths, (list, tuple)) and lengths:
        lengths = lengths[0]
    return lengths if is_eager(lengths) else paddle.empty([1])


def _with_tails(rows: list[Any], size: int | None, name: str) -> Any:
    """The rows, each with the length that it leaves over; and the size."""
    totals = list(map(sum, rows))
    largest = max(totals, default=0)
    if size is not None and largest > size:
        raise ValueError(
            f'{name} must add up to at most the size, {size}, but row '
            f'{totals.index(largest)} adds up to {largest}.'
        )
    size = largest if size is None else size
    return [[*row, size - total] for row, total in zip(rows, totals)], size


@one_call
def _mask(
    lengths: Any, causal: Any, key_lengths: Any, size: Any, dtype: Any
) -> Tensor:
    causal = arguments.read_causal(causal)
    rows, batched = arguments.read_lengths(lengths, 'lengths', 2)
    keys, name = rows, 'lengths' if key_lengths is None else 'key_lengths'
    if key_lengths is not None:
        keys, keys_batched = arguments.read_lengths(key_lengths, name, 2)
        arguments.check_key_lengths(keys, rows, keys_batched == batched)
        arguments.check_each_query_has_a_key(rows, keys, causal, batched)
    sizes, dtype = arguments.read_size(size), arguments.read_dtype(dtype)
    if paddle.in_dynamic_mode():
        rows, sizes[0] = _with_tails(rows, sizes[0], 'lengths')
        keys, sizes[1] = _with_tails(keys, sizes[1], name)
        like = _beside(lengths)
        if like.place.is_cpu_place() or 0 in (len(rows), *sizes):
            held = 'float16' if dtype == 'bfloat16' else dtype  # By NumPy.
            array = masks.mask_on_host(rows, keys, sizes, causal, held)
            out = eager.from_numpy(array if batched else array[0], like.place)
            return as_dtype(out, dtype)
        rows, keys = (
            constant(masks.filled([row[:-1] for row in x]), like)
            for x in (rows, keys)
        )
        places = [constant(np.arange(n, dtype='int64'), like) for n in sizes]
    else:
        rows, keys = masks.as_tensor(rows), masks.as_tensor(keys)
        faults = masks.key_faults(rows, keys, causal)
        places = [
            masks.positions(x, n, faults) for x, n in zip((rows, keys), sizes)
        ]
    out = masks.mask_by_ops(rows, keys, places[0], places[1], causal)
    out = out if batched else out.squeeze(0)
    return out if dtype == 'bool' else out.astype('float32').log().astype(dtype)


@one_call
def _indices(lengths: Any, causal: Any) -> Tensor:
    causal = arguments.read_causal(causal)
    rows, _ = arguments.read_lengths(lengths, 'lengths', 1)
    if not paddle.in_dynamic_mode():
        return masks.indices_by_ops(masks.as_tensor(rows), causal)
    like = _beside(lengths)
    count = sum(n * (n + 1) // 2 if causal else n * n for n in rows[0])
    eager.reserve(2 * count, like, 8)
    return eager.from_numpy(masks.indices_on_host(rows[0], causal), like.place)
