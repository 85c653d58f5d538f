"""Autograd, of any order, for a linear map whose adjoint is known."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import paddle
from paddle import _C_ops

from .primitives import _zeros_beside

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor


def _attach_gradient(
    value: Tensor,
    x: Tensor,
    forward: Callable[[Tensor], Tensor],
    adjoint: Callable[[Tensor], Tensor],
) -> Tensor:
    """`value`, with the derivatives of forward(x), for a linear map.

    A PyLayer would crash in a second backward pass with retain_graph, and fail
    when paddle.grad asks for only some of its inputs (2.6 to 3.3).
    """
    # A transpose that moves nothing is a free view, with a backward that takes
    # any order. The first one gets the value, and a hook that turns its
    # gradient into x's. The second keeps the user's hooks ahead of that one.
    shape = value.shape
    if 0 not in shape:
        link = _C_ops.transpose(x, list(range(len(x.shape))))
    else:
        # An empty gradient gets lost on the way, and then the hook's node would
        # crash (2.6). The backward of split fills in zeros for it instead.
        link = _C_ops.split(_zero_map(x, [2]), [1, 1], 0)[0]
        forward = functools.partial(_zeros_beside, shape=shape)
        adjoint = functools.partial(_zeros_beside, shape=[1])
        value = forward(value)

    def hook(grad: Tensor) -> Tensor:
        # Every gradient has stop_gradient=False, but only under create_graph
        # does it have a history to extend.
        if not grad.is_leaf:
            return _apply_linear(grad, adjoint, forward)
        grad = adjoint(grad.detach())
        grad.stop_gradient = False
        return grad

    link._register_grad_hook(hook)
    value._share_underline_tensor_to(link)
    return _C_ops.transpose(link, list(range(len(shape))))


def _apply_linear(
    x: Tensor,
    forward: Callable[[Tensor], Tensor],
    adjoint: Callable[[Tensor], Tensor],
) -> Tensor:
    """forward(x), with derivatives of every order, for a linear map."""
    if x.stop_gradient:
        return forward(x)
    value = forward(x.detach())
    if not paddle.is_grad_enabled():
        return value
    return _attach_gradient(value, x, forward, adjoint)


def _zero_map(x: Tensor, shape: list[int]) -> Tensor:
    forward = functools.partial(_zeros_beside, shape=shape)
    adjoint = functools.partial(_zeros_beside, shape=x.shape)
    return _apply_linear(x, forward, adjoint)
