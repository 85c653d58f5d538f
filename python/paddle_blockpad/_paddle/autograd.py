"""Derivatives of any order for a linear function, in eager mode.

The backward of a linear function is its adjoint (for a matrix, the transpose).
The backward of the adjoint is the original function again. So these two
functions are enough to compute derivatives of every order.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import paddle

from . import tracked
from .eager import full
from .private import C_ops
from .releases import release

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    from .types import Map


def linear(
    x: Tensor, forward: Map, adjoint: Map, affine: Map | None = None
) -> Tensor:
    """Return forward(x), with `adjoint` as its backward.

    `forward` must be linear.

    If `affine` is given, return affine(x) instead, which must equal forward(x)
    plus a constant. `forward` then serves only for higher derivatives. For
    example, to pad with 5, `affine` pads with 5 and `forward` pads with 0.
    """
    compute = affine or forward
    if x.stop_gradient or not paddle.is_grad_enabled():
        return compute(x)
    value = compute(x.detach())
    return release.with_backward(
        value, x, lambda grad: linear(grad, adjoint, forward)
    )


def _flat(x: Tensor) -> Tensor:
    """Return x as a vector, or a vector of one zero if x is empty.

    An empty vector is avoided because autograd would drop its gradient.
    """
    return full(x, [1]) if 0 in x.shape else C_ops.reshape(x, [-1])


def _shaped(shape: Sequence[int], run: Tensor) -> Tensor:
    """Undo `_flat`: return the vector `run` as a tensor of `shape`."""
    return full(run, shape) if 0 in shape else C_ops.reshape(run, shape)


class _Bundle:
    """Packs several tensors into one tensor, and unpacks them again.

    A custom backward is attached as a gradient hook, and a hook handles only
    one tensor. So a function of several inputs must pack them first.
    """

    def __init__(self, shapes: Sequence[Sequence[int]]) -> None:
        self.shapes = shapes
        # Group the indices of tensors whose shapes differ only on the first
        # axis, such as [2, 4] and [3, 4], because one concat can join them. A
        # 0-D or empty tensor gets a group of its own.
        self.groups: dict[Any, list[int]] = {}
        for i, shape in enumerate(shapes):
            key = tuple(shape)[1:] if shape and 0 not in shape else i
            self.groups.setdefault(key, []).append(i)

    def pack(self, tensors: Sequence[Tensor]) -> Tensor:
        # Use concat even for a group of one tensor, so that the user can list
        # that tensor in paddle.grad's `no_grad_vars`. The packed tensor goes
        # to a transpose op in `with_backward`, and paddle.grad raises if a
        # direct input of that op is in `no_grad_vars` (Paddle 2.6 to 3.3).
        parts = [
            tracked.concat([tensors[i] for i in group])
            if isinstance(key, tuple)
            else tensors[key]
            for key, group in self.groups.items()
        ]
        if len(parts) == 1:
            return parts[0]
        return tracked.concat(
            [
                linear(p, _flat, functools.partial(_shaped, p.shape))
                for p in parts
            ]
        )

    def unpack(self, packed: Tensor) -> list[Tensor]:
        order = [i for group in self.groups.values() for i in group]
        sizes = [math.prod(self.shapes[i]) or 1 for i in order]
        runs = dict(zip(order, C_ops.split(_flat(packed), sizes, 0)))
        return [_shaped(shape, runs[i]) for i, shape in enumerate(self.shapes)]


def linear_in_all(
    inputs: Sequence[Tensor],
    forward: Callable[[Sequence[Tensor]], Tensor],
    adjoint: Callable[[Tensor, list[int]], list[Tensor]],
) -> Tensor:
    """Return forward(inputs), with `adjoint` as its backward.

    This is `linear` for a list of tensors. `forward` must be linear in the list
    as a whole. For example, concat and a + b qualify, but a * b does not.

    adjoint(grad, wanted) must return the gradient of inputs[i] for each i in
    `wanted`.
    """
    wanted = [i for i, x in enumerate(inputs) if not x.stop_gradient]
    if not wanted or not paddle.is_grad_enabled():
        return forward(inputs)
    with paddle.set_grad_enabled(False):
        value = forward(inputs)
    shapes = [x.shape for x in inputs]
    bundle = _Bundle([shapes[i] for i in wanted])

    def packed_forward(packed: Tensor) -> Tensor:
        parts = dict(zip(wanted, bundle.unpack(packed)))
        return forward(
            [
                parts[i] if i in parts else full(packed, shape)
                for i, shape in enumerate(shapes)
            ]
        )

    def packed_adjoint(grad: Tensor) -> Tensor:
        return bundle.pack(adjoint(grad, wanted))

    return release.with_backward(
        value,
        bundle.pack([inputs[i] for i in wanted]),
        lambda grad: linear(grad, packed_adjoint, packed_forward),
    )


def zeros_from(inputs: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    """Return zeros of `shape` that autograd treats as depending on `inputs`.

    In the backward pass, each input thus gets a gradient of zeros instead of
    None. The inputs must all have the same dtype.
    """
    shapes = [x.shape for x in inputs]
    return linear_in_all(
        inputs,
        lambda xs: full(xs[0], shape),
        lambda grad, wanted: [full(grad, shapes[i]) for i in wanted],
    )
