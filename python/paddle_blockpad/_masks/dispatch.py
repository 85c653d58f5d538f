"""Check the arguments, and pick NumPy or Paddle's ops."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle.constants import constant
from .._paddle.eager import from_numpy, reserve
from .._paddle.tensors import as_dtype, is_eager
from .._paddle.to_static import one_call
from . import arguments, eager, graph

if TYPE_CHECKING:
    from paddle import Tensor


def _beside(lengths: object) -> Tensor:
    """A tensor on the device of the lengths, or else on the default one."""
    while isinstance(lengths, (list, tuple)) and lengths:
        lengths = lengths[0]
    return lengths if is_eager(lengths) else paddle.empty([1])


def _with_tails(
    rows: list[list[int]], size: int | None, name: str
) -> tuple[list[list[int]], int]:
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
def mask(
    lengths: object,
    causal: object,
    key_lengths: object,
    size: object,
    dtype: object,
) -> Tensor:
    corner = arguments.read_causal(causal)
    rows, batched = arguments.read_lengths(lengths, 'lengths', 2)
    keys, name = rows, 'lengths' if key_lengths is None else 'key_lengths'
    if key_lengths is not None:
        keys, keys_batched = arguments.read_lengths(key_lengths, name, 2)
        arguments.check_key_lengths(keys, rows, keys_batched == batched)
        arguments.check_each_query_has_a_key(rows, keys, corner, batched)
    sizes, dtype = arguments.read_size(size), arguments.read_dtype(dtype)
    if paddle.in_dynamic_mode():
        rows, sizes[0] = _with_tails(rows, sizes[0], 'lengths')
        keys, sizes[1] = _with_tails(keys, sizes[1], name)
        like = _beside(lengths)
        if like.place.is_cpu_place() or 0 in (len(rows), *sizes):
            # NumPy has no bfloat16, and float16 holds 0 and -inf as well.
            held = 'float16' if dtype == 'bfloat16' else dtype
            array = eager.mask_on_host(rows, keys, sizes, corner, held)
            out = from_numpy(array if batched else array[0], like.place)
            return as_dtype(out, dtype)
        rows, keys = (
            constant(graph.rectangular([row[:-1] for row in x]), like)
            for x in (rows, keys)
        )
        places = [constant(np.arange(n, dtype='int64'), like) for n in sizes]
    else:
        rows, keys = graph.as_tensor(rows), graph.as_tensor(keys)
        faults = graph.key_faults(rows, keys, corner)
        places = [
            graph.positions(x, n, faults) for x, n in zip((rows, keys), sizes)
        ]
    out = graph.mask_by_ops(rows, keys, places[0], places[1], corner)
    out = out if batched else out.squeeze(0)
    return out if dtype == 'bool' else out.astype('float32').log().astype(dtype)


@one_call
def indices(lengths: object, causal: object) -> Tensor:
    corner = arguments.read_causal(causal)
    rows, _ = arguments.read_lengths(lengths, 'lengths', 1)
    if not paddle.in_dynamic_mode():
        return graph.indices_by_ops(graph.as_tensor(rows), corner)
    like = _beside(lengths)
    count = sum(n * (n + 1) // 2 if corner else n * n for n in rows[0])
    reserve(2 * count, like, 8)
    return from_numpy(eager.indices_on_host(rows[0], corner), like.place)
