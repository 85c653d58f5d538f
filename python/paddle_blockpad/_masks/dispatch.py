"""Check a mask function's arguments, and choose how to compute the result.

- In a graph, masks and indices are built with Paddle's ops (graph.py).
- In eager mode, they are built with NumPy (eager.py). The exception is a mask
  for a device other than the CPU, which Paddle's ops build on that device.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle.constants import constant
from .._paddle.eager import check_fits_in_memory, from_numpy
from .._paddle.tensors import as_dtype, is_eager
from .._paddle.to_static import as_paddle_function
from . import arguments, eager, graph

if TYPE_CHECKING:
    from paddle import Tensor


def _tensor_on_device_of(lengths: object) -> Tensor:
    """Return a tensor on the device where the mask should be created.

    If `lengths` is a tensor, return `lengths`. If it is a list that starts with
    a tensor, return that tensor. Otherwise return a dummy tensor on Paddle's
    default device.
    """
    while isinstance(lengths, (list, tuple)) and lengths:
        lengths = lengths[0]
    return lengths if is_eager(lengths) else paddle.empty([1])


def _append_filler_lengths(
    rows: list[list[int]], size: int | None, name: str
) -> tuple[list[list[int]], int]:
    """Extend each list in `rows` by one number, to bring its sum up to `size`.

    Each list holds the sequence lengths of one mask. The appended number counts
    the unused positions (the "filler") after the last sequence. For example,
    [[2, 1], [4]] with size 5 gives [[2, 1, 2], [4, 1]].

    Return the new lists and `size`, which defaults to the largest sum of a
    list. `name` is the argument's name for the error message.
    """
    totals = list(map(sum, rows))
    largest = max(totals, default=0)
    if size is not None and largest > size:
        raise ValueError(
            f'{name} must add up to at most the size, {size}, but row '
            f'{totals.index(largest)} adds up to {largest}.'
        )
    size = largest if size is None else size
    return [[*row, size - total] for row, total in zip(rows, totals)], size


@as_paddle_function
def mask(
    lengths: object,
    causal: object,
    key_lengths: object,
    size: object,
    dtype: object,
) -> Tensor:
    """Implement block_diag_mask, which is documented in masks.py."""
    corner = arguments.read_causal(causal)
    rows, batched = arguments.read_lengths(lengths, 'lengths', 2)
    keys, name = rows, 'lengths' if key_lengths is None else 'key_lengths'
    if key_lengths is not None:
        keys, keys_batched = arguments.read_lengths(key_lengths, name, 2)
        arguments.check_key_lengths(keys, rows, keys_batched == batched)
        arguments.check_each_query_has_a_key(rows, keys, corner, batched)
    sizes, dtype = arguments.read_size(size), arguments.read_dtype(dtype)
    if paddle.in_dynamic_mode():
        rows, sizes[0] = _append_filler_lengths(rows, sizes[0], 'lengths')
        keys, sizes[1] = _append_filler_lengths(keys, sizes[1], name)
        like = _tensor_on_device_of(lengths)
        if like.place.is_cpu_place() or 0 in (len(rows), *sizes):
            # NumPy has no bfloat16, so build that mask in float16 and cast it.
            # Both dtypes hold 0 and -inf exactly.
            numpy_dtype = 'float16' if dtype == 'bfloat16' else dtype
            array = eager.mask_on_host(rows, keys, sizes, corner, numpy_dtype)
            out = from_numpy(array if batched else array[0], like.place)
            return as_dtype(out, dtype)
        # _append_filler_lengths appended the number of unused positions to each
        # list of lengths. Remove that number again, because graph.mask_by_ops
        # expects only the lengths of real sequences.
        rows, keys = (
            constant(graph.rectangular([row[:-1] for row in x]), like)
            for x in (rows, keys)
        )
        positions = [constant(np.arange(n, dtype='int64'), like) for n in sizes]
    else:
        rows, keys = graph.as_tensor(rows), graph.as_tensor(keys)
        faults = graph.key_faults(rows, keys, corner)
        positions = [
            graph.positions(x, n, faults) for x, n in zip((rows, keys), sizes)
        ]
    out = graph.mask_by_ops(rows, keys, positions[0], positions[1], corner)
    out = out if batched else out.squeeze(0)
    # A float mask is added to attention scores, so it needs 0 for True and -inf
    # for False. The logarithm gives exactly those.
    return out if dtype == 'bool' else out.astype('float32').log().astype(dtype)


@as_paddle_function
def indices(lengths: object, causal: object) -> Tensor:
    """Implement block_diag_indices, which is documented in masks.py."""
    corner = arguments.read_causal(causal)
    rows, _ = arguments.read_lengths(lengths, 'lengths', 1)
    if not paddle.in_dynamic_mode():
        return graph.indices_by_ops(graph.as_tensor(rows), corner)
    like = _tensor_on_device_of(lengths)
    count = sum(n * (n + 1) // 2 if corner else n * n for n in rows[0])
    # Raise now if the result cannot fit in memory. It holds two int64 indices
    # for each True entry of the mask.
    check_fits_in_memory(2 * count, like, 8)
    return from_numpy(eager.indices_on_host(rows[0], corner), like.place)
