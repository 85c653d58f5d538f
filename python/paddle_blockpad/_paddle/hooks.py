"""Giving a tensor a backward function that is written in Python.

Paddle offers PyLayer for this. But a PyLayer crashes in a second backward pass
with retain_graph, and fails when paddle.grad asks for only some of its inputs
(2.6 to 3.3). A gradient hook has neither fault, so this module uses one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import private
from .eager import MAX_RANK
from .kernels import ops_for
from .private import C_ops
from .tensors import unsharded

if TYPE_CHECKING:
    from paddle import Tensor

    from .types import Map


def attach(link: Tensor, value: Tensor, hook: Map) -> Tensor:
    """Return `value` as a tensor whose gradient goes through `hook` to `link`.

    `link` keeps its place in the autograd graph, but its data is replaced by
    `value`. The result is made from `link` by an op that changes nothing, so
    that any hook that the user puts on the result runs before `hook`.
    """
    private.register_grad_hook(link, hook)
    private.share_data_with(value, link)
    # Prefer unsqueeze, because its backward takes a distributed gradient.
    if value.ndim <= MAX_RANK and 'unsqueeze2' in ops_for(value):
        return C_ops.unsqueeze(link, [])
    return C_ops.transpose(link, list(range(value.ndim)))


def with_backward(value: Tensor, x: Tensor, backward: Map) -> Tensor:
    """Return `value` as a tensor whose gradient g gives x backward(g)."""

    def hook(grad: Tensor) -> Tensor:
        # The backward of transpose fails on a distributed gradient.
        grad = unsharded(grad)
        # With create_graph=True, the gradient was computed by recorded ops, and
        # `backward` must be recorded too. Otherwise the gradient is a leaf.
        if not grad.is_leaf:
            return backward(grad)
        grad = backward(grad.detach())
        grad.stop_gradient = False
        return grad

    # A transpose that moves no axis is free, and has a backward of any order.
    return attach(C_ops.transpose(x, list(range(x.ndim))), value, hook)
