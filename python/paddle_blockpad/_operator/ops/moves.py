"""Functions that rearrange elements, and can be differentiated repeatedly.

They are built from concat, split and reshape, because Paddle's stack and
flatten have no higher derivatives.

Paddle's concat, split and reshape crash or raise on an empty tensor (Paddle 2.6
and 3.0). So the functions here create an empty result directly, with `zeros`.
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
    """Return zeros of `shape` that autograd treats as computed from `inputs`.

    Each input then gets a zero gradient instead of None. All inputs must have
    the same dtype.
    """
    if paddle.in_dynamic_mode():
        return autograd.zeros_from(inputs, shape)
    out = zeros(inputs[0], shape)
    for x in [] if any(map(is_zero, shape)) else inputs:
        if not x.stop_gradient and 0 not in x.shape:
            # Connect x to `out` with `where` and not with `x * 0`, because a
            # NaN in x would make that product NaN.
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
    """Return x reshaped. Unlike Paddle's reshape, this is safe for empty x."""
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
        parts = list(map(tracked.made_trainable, parts))
    if paddle.in_dynamic_mode():
        return C_ops.concat(parts, axis)
    return release.concat(parts, axis % parts[0].ndim)


def split(x: Tensor, sections: list[int], axis: int) -> list[Any]:
    """Split x along `axis` into parts with the lengths in `sections`.

    The returned list has None in place of each part of length 0.
    """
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
    """Call `function` once on all vectors in the batch of matrices x.

    One large matrix product is faster than a small product for each matrix.

    The vectors are the rows of x if `on_rows`, and its columns otherwise. For
    example, with `on_rows` and x of shape (8, 3, 5), `function` receives shape
    (24, 5). If it returns shape (24, k), the result has shape (8, 3, k).
    """
    x = x if on_rows else swap(x)
    *lead, width = sizes_of(x)
    out = function(reshape(x, [size_math.multiply_sizes(*lead), width]))
    out = reshape(out, [*lead, out.shape[-1]])
    return out if on_rows else swap(out)


def diagonal(a: Tensor) -> Tensor:
    """Return the diagonal of each matrix. The result may be a view."""
    # In a static graph, paddle.diagonal rejects complex tensors.
    if paddle.is_complex(a):
        return paddle.complex(diagonal(a.real()), diagonal(a.imag()))
    return paddle.diagonal(a, axis1=-2, axis2=-1)


def diagonal_matrices(x: Tensor) -> Tensor:
    """Turn x of shape (..., n) into diagonal matrices of shape (..., n, n)."""
    *lead, n = sizes_of(x)
    # In a flattened diagonal matrix, n zeros separate the diagonal elements. So
    # put n zeros after each element of x, and drop the last n zeros. For
    # example, [1, 2] becomes [1, 0, 0, 2, 0, 0] and then [[1, 0], [0, 2]].
    rows = concat([reshape(x, [*lead, n, 1]), zeros(x, [*lead, n, n])], -1)
    flat, _ = split(reshape(rows, [*lead, n * n + n]), [n * n, n], -1)
    return reshape(flat, [*lead, n, n])


class Permutation:
    """Reorders one axis of a tensor, with derivatives of any order."""

    def __init__(self, order: Array) -> None:
        self._orders = {False: order, True: order.argsort()}
        self._on_device: dict[Any, Tensor] = {}

    def apply(self, x: Tensor, axis: int, inverse: bool = False) -> Tensor:
        """Permute x along `axis` by `order`, or by the inverse of `order`."""
        if paddle.in_dynamic_mode():
            # Supply our own backward, which gathers with the inverse order,
            # because Paddle's gather has no second derivative.
            there, back = (
                functools.partial(self._gather, axis % x.ndim, way)
                for way in (inverse, not inverse)
            )
            return autograd.linear(x, there, back)
        # In a static graph, permute with split and concat. Consecutive indices
        # move as one slice: the order [2, 3, 0, 1] joins x[2:4] and x[0:2].
        order = self._orders[inverse]
        runs = np.split(order, np.flatnonzero(np.diff(order) != 1) + 1)
        sources = np.argsort([run[0] for run in runs])
        parts = split(x, [len(runs[i]) for i in sources], axis)
        return concat([parts[i] for i in sources.argsort()], axis)

    def _gather(self, axis: int, inverse: bool, x: Tensor) -> Tensor:
        key = inverse, str(x.place)
        if key not in self._on_device:
            self._on_device[key] = constant(self._orders[inverse], x)
        # gather is several times faster than index_select. Use index_select
        # only if gather does not support the dtype, as with complex on Paddle
        # 2.6.
        take = paddle.gather if 'gather' in ops_for(x) else paddle.index_select
        return take(x, self._on_device[key], axis)
