"""Read, declare and broadcast the sizes of tensors.

A size is an int, or in a graph a 0-D tensor if it is only known at run time.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import paddle

from . import private
from .kernels import ops_for
from .tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .types import Shape, Size


def is_zero(size: Size) -> bool:
    return isinstance(size, int) and size == 0


def run_time_shape(x: Tensor) -> Tensor:
    """Return the shape that x has when the graph runs, as an int64 tensor."""
    # Keep paddle.shape off oneDNN, the CPU library that runs float32 ops at
    # inference. After a channels-last op, oneDNN can return the sizes in the
    # wrong order (Paddle 2.6; onednn-layout.md). PIR, the newer graph format,
    # is not affected.
    may_permute = x.ndim > 2 and dtype_name(x) == 'float32'
    if 'shape' not in ops_for(x) or (may_permute and not private.in_pir_mode()):
        # Cast to bool, which Paddle's own shape op supports and oneDNN's does
        # not. The cast leaves the shape unchanged.
        x = x.astype('bool')
    return as_dtype(paddle.shape(x), 'int64')


def sizes_of(x: Tensor) -> list[Size]:
    """Return the shape of x as a list, for use in a graph.

    A known size is an int. An unknown size (-1) is replaced by a 0-D tensor
    that holds the size at run time.
    """
    shape = list(x.shape)
    if -1 not in shape:
        return shape
    found = run_time_shape(x)
    return [found[i] if n == -1 else n for i, n in enumerate(shape)]


def declare_shape(x: Tensor, shape: Sequence[int]) -> None:
    """Set the shape that `x.shape` reports while the graph is being built.

    Paddle reports -1 for a size that is computed at run time, but a later layer
    may need the actual number. A caller that can work the number out declares
    it here. The declared shape is not enforced when the graph runs, so inputs
    of other sizes still work.
    """
    if list(x.shape) == list(shape):
        return
    if private.in_pir_mode():
        private.set_type(x, private.shaped_type(private.type_of(x), shape))
    else:
        private.set_shape(x.desc, list(shape))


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
    """Return the shape that two shapes broadcast to.

    A size may be -1, which means unknown. Raise a ValueError if two known sizes
    do not broadcast.
    """
    pairs = itertools.zip_longest(first[::-1], second[::-1], fillvalue=1)
    return list(itertools.starmap(_broadcast, pairs))[::-1]
