"""Sizes that are ints or, in a graph, tensors; and how they broadcast."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import paddle

from . import private
from .kernels import ops_for
from .tensors import dtype_name

if TYPE_CHECKING:
    from paddle import Tensor

    from .types import Shape, Size


def is_zero(size: Size) -> bool:
    return isinstance(size, int) and size == 0


def _shape_takes(x: Tensor) -> bool:
    # After a channels-last op, oneDNN's shape permutes the sizes of a tensor
    # that is not oneDNN's own (2.6; onednn-layout.md).
    misread = x.ndim > 2 and dtype_name(x) == 'float32'
    return 'shape' in ops_for(x) and (private.in_pir_mode() or not misread)


def sizes_of(x: Tensor, source: Tensor | None = None) -> list[Size]:
    """Each axis of x as an int, or as a 0-D tensor if it is not known yet.

    Those tensors are read off `source`, if one is given.
    """
    shape = list(x.shape)
    if -1 not in shape:
        return shape
    x = x if source is None else source
    found = paddle.shape(x if _shape_takes(x) else x.astype('bool'))
    found = found.astype('int64')
    return [found[i] if n == -1 else n for i, n in enumerate(shape)]


def are_ints(sizes: Shape) -> bool:
    return all(isinstance(size, int) for size in sizes)


def _broadcast(first: Size, second: Size) -> Size:
    known = {n for n in (first, second) if isinstance(n, int)} - {1, -1}
    if len(known) > 1:
        raise ValueError(f'The sizes {first} and {second} do not broadcast.')
    if known:
        return known.pop()
    if isinstance(first, int):
        return second if first == 1 else first
    if isinstance(second, int):
        return first
    return paddle.where(first == 1, second, first)


def broadcast_shapes(first: Shape, second: Shape) -> list[Size]:
    """A size may also be -1. Known sizes that differ are a ValueError."""
    pairs = itertools.zip_longest(first[::-1], second[::-1], fillvalue=1)
    return list(itertools.starmap(_broadcast, pairs))[::-1]
