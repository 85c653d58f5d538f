"""Give a tensor a backward function that is written in Python.

Paddle offers PyLayer for this. But a PyLayer crashes in a second backward pass
with retain_graph, and fails when paddle.grad asks for only some of its inputs
(Paddle 2.6 to 3.3). A gradient hook has neither fault, so this module uses one.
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
    """Return a tensor with the data of `value` and the history of `link`.

    When the returned tensor receives a gradient g, the op that made `link`
    receives hook(g). So `link` must be the output of an op, not a leaf.

    The data of `link` is replaced with the data of `value`.
    """
    private.register_grad_hook(link, hook)
    private.share_data_with(value, link)
    # Do not return `link` itself, because a hook that the user adds to the
    # result must run before `hook`. Return the output of a no-op on `link`.
    #
    # Both ops below are no-ops. Prefer unsqueeze, because the backward of
    # transpose rejects distributed gradients.
    if value.ndim <= MAX_RANK and 'unsqueeze2' in ops_for(value):
        return C_ops.unsqueeze(link, [])
    return C_ops.transpose(link, list(range(value.ndim)))


def with_backward(value: Tensor, x: Tensor, backward: Map) -> Tensor:
    """Return a tensor with the data of `value`, and a custom gradient for x.

    When the returned tensor receives a gradient `g`, x receives backward(g).
    """

    def hook(grad: Tensor) -> Tensor:
        # Turn a distributed gradient into an ordinary tensor, because the
        # backward of the transpose below fails on a distributed one.
        grad = unsharded(grad)
        # Let autograd record `backward` if the user passed create_graph=True,
        # so that higher derivatives work. Without create_graph, `grad` is
        # always a leaf.
        if not grad.is_leaf:
            return backward(grad)
        grad = backward(grad.detach())
        grad.stop_gradient = False
        return grad

    # Pass an identity transpose of x, because `attach` would overwrite the data
    # of x itself. The transpose costs nothing, passes its gradient on to x, and
    # has derivatives of any order.
    return attach(C_ops.transpose(x, list(range(x.ndim))), value, hook)
