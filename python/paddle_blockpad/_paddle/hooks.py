"""A backward of our own, in Python.

A PyLayer would crash in a second backward pass with retain_graph, and fail when
paddle.grad asks for only some of its inputs (2.6 to 3.3). A hook does neither.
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
    """`value`, with a history that runs through `link` and the hook.

    The link's data is swapped for `value`, and an op that changes nothing makes
    the output of it. The user's hooks go on that, and so run before this one.
    """
    private.register_grad_hook(link, hook)
    private.share_data_with(value, link)
    # Unlike transpose, unsqueeze takes a distributed gradient.
    if value.ndim <= MAX_RANK and 'unsqueeze2' in ops_for(value):
        return C_ops.unsqueeze(link, [])
    return C_ops.transpose(link, list(range(value.ndim)))


def with_backward(value: Tensor, x: Tensor, backward: Map) -> Tensor:
    """`value`, whose gradient g gives x the gradient backward(g)."""

    def hook(grad: Tensor) -> Tensor:
        # The backward of transpose fails on a distributed gradient.
        grad = unsharded(grad)
        # Under create_graph the gradient has a history, which backward extends.
        # Otherwise it is a leaf, and nothing needs to be recorded.
        if not grad.is_leaf:
            return backward(grad)
        grad = backward(grad.detach())
        grad.stop_gradient = False
        return grad

    # A transpose that moves no axis is free, and has a backward of any order.
    return attach(C_ops.transpose(x, list(range(x.ndim))), value, hook)
