"""Functions that only move data, and have higher derivatives.

They are built from concat, split and reshape, because stack and flatten have no
higher derivatives. Those three ops crash or raise on an empty tensor (2.6 and
3.0), so an empty result is made with `zeros` instead.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from ..._paddle import autograd, eager, graph, size_math, tracked
from ..._paddle.constants import constant
from ..._paddle.kernels import ops_for
from ..._paddle.private import C_ops
from ..._paddle.releases import release
from ..._paddle.sizes import is_zero, sizes_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from ..._paddle.types import Array, Map, Shape


def zeros(like: Tensor, shape: Shape) -> Tensor:
    """Return zeros with the dtype and the device of `like`."""
    if paddle.in_dynamic_mode():
        return eager.full(like, shape)
    return paddle.zeros(list(shape), like.dtype)


def zeros_from(inputs: Sequence[Tensor], shape: Shape) -> Tensor:
    """Return zeros through which each input gets a gradient of zeros.

    The inputs must have one dtype.
    """
    if paddle.in_dynamic_mode():
        return autograd.zeros_from(inputs, shape)
    out = zeros(inputs[0], shape)
    for x in [] if any(map(is_zero, shape)) else inputs:
        if not x.stop_gradient and 0 not in x.shape:
            # Multiplying x by 0 would let a NaN through, and `where` does not.
            always = paddle.ones([1], 'bool')
            out = out + where(always, paddle.zeros([1]), x).sum()
    return out


def where(condition: Tensor, value: Tensor, x: Tensor) -> Tensor:
    """Return x with `value` in the places where `condition` is true.

    `condition` and `value` are broadcast to x. If x is complex, both its real
    and its imaginary part get the value.
    """
    if paddle.is_complex(x):
        parts = (where(condition, value, y) for y in (x.real(), x.imag()))
        return paddle.complex(*parts)
    value = value.astype(x.dtype) + paddle.zeros_like(x)
    return paddle.where(condition.expand(sizes_of(x)), value, x)


def reshape(x: Tensor, shape: Shape) -> Tensor:
    """Return x in `shape`. An empty x gives zeros of that shape."""
    if 0 in x.shape:
        return zeros(x, shape)
    if paddle.in_dynamic_mode():
        return release.reshape(x, list(shape))
    return paddle.reshape(graph.unfused(x), list(shape))


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Return the parts joined along an axis. No part may be empty."""
    if len(parts) == 1:
        return parts[0]
    if len({part.stop_gradient for part in parts}) > 1:
        parts = list(map(tracked.trainable, parts))
    if paddle.in_dynamic_mode():
        return C_ops.concat(parts, axis)
    return release.concat(parts, axis % parts[0].ndim)


def split(x: Tensor, sections: list[int], axis: int) -> list[Any]:
    """Return a part of x for each section, or None if its length is 0."""
    if 0 in sections:
        filled = list(filter(None, sections))
        parts = iter(split(x, filled, axis) if filled else ())
        return [next(parts) if length else None for length in sections]
    if len(sections) == 1 and x.shape[axis] != -1:
        return [x]
    if paddle.in_dynamic_mode():
        return C_ops.split(x, sections, axis % x.ndim)
    return release.split(x, sections, axis % x.ndim)


@functools.cache
def swapped_axes(rank: int, axis: int) -> list[int]:
    """Return the order of axes that exchanges `axis` and the one before it."""
    order = list(range(rank))
    order[axis], order[axis - 1] = order[axis - 1], order[axis]
    return order


def swap(x: Tensor, axis: int = -1) -> Tensor:
    """Return x with `axis` and the axis before it exchanged."""
    order = swapped_axes(x.ndim, axis)
    if 0 in x.shape:
        return zeros(x, [sizes_of(x)[i] for i in order])
    out = x.transpose(order)
    return out if paddle.in_dynamic_mode() else release.after_transpose(out)


def as_one_matrix(function: Map, x: Tensor, on_rows: bool) -> Tensor:
    """Return the result of a function on every vector of a batch of matrices.

    The vectors are the rows of x if `on_rows`, and its columns otherwise.
    `function` gets all of them as the rows of one matrix. One large product is
    faster than a small one for each matrix of the batch.
    """
    x = x if on_rows else swap(x)
    *lead, width = sizes_of(x)
    out = function(reshape(x, [size_math.multiply_sizes(*lead), width]))
    out = reshape(out, [*lead, out.shape[-1]])
    return out if on_rows else swap(out)


def diagonal(a: Tensor) -> Tensor:
    """Return the diagonal of each matrix. The result may be a view."""
    if paddle.is_complex(a):  # paddle.diagonal refuses those in a graph.
        return paddle.complex(diagonal(a.real()), diagonal(a.imag()))
    return paddle.diagonal(a, axis1=-2, axis2=-1)


def diagonal_matrices(x: Tensor) -> Tensor:
    """Return matrices that have the last axis of x on their diagonals."""
    *lead, n = sizes_of(x)
    # Read with rows of n + 1 elements, a matrix has its diagonal in column 0.
    rows = concat([reshape(x, [*lead, n, 1]), zeros(x, [*lead, n, n])], -1)
    flat, _ = split(reshape(rows, [*lead, n * n + n]), [n * n, n], -1)
    return reshape(flat, [*lead, n, n])


class Permutation:
    """Reorders one axis of a tensor, with derivatives of any order."""

    def __init__(self, order: Array) -> None:
        self._orders = {False: order, True: order.argsort()}
        self._on_device: dict[Any, Tensor] = {}

    def apply(self, x: Tensor, axis: int, inverse: bool = False) -> Tensor:
        """Return x with the axis reordered, or put back if `inverse`."""
        if paddle.in_dynamic_mode():
            # The backward of gather has no derivative, so use the inverse
            # permutation as the backward.
            there, back = (
                functools.partial(self._gather, axis % x.ndim, way)
                for way in (inverse, not inverse)
            )
            return autograd.linear(x, there, back)
        # A graph cuts x into the runs that stay together, and joins them again.
        order = self._orders[inverse]
        runs = np.split(order, np.flatnonzero(np.diff(order) != 1) + 1)
        sources = np.argsort([run[0] for run in runs])
        parts = split(x, [len(runs[i]) for i in sources], axis)
        return concat([parts[i] for i in sources.argsort()], axis)

    def _gather(self, axis: int, inverse: bool, x: Tensor) -> Tensor:
        key = inverse, str(x.place)
        if key not in self._on_device:
            self._on_device[key] = constant(self._orders[inverse], x)
        # gather is several times faster, but lacks complex numbers on 2.6.
        take = paddle.gather if 'gather' in ops_for(x) else paddle.index_select
        return take(x, self._on_device[key], axis)
