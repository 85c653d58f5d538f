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
    """Return a tensor that equals `value` and sends its gradient to `hook`.

    `link` connects the returned tensor to the autograd graph, and must not be a
    leaf. This function overwrites the data of `link` with `value`. When the
    returned tensor receives a gradient g, the op that made `link` receives
    hook(g).
    """
    private.register_grad_hook(link, hook)
    private.share_data_with(value, link)
    # Return the output of a no-op on `link`, not `link` itself, so that any
    # hook that the user adds to the returned tensor runs before `hook`.
    #
    # The no-op is an unsqueeze of no axes where possible, because the backward
    # of the other choice, an identity transpose, rejects distributed gradients.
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
        # `grad` has an autograd history (is not a leaf) only if the user has
        # passed create_graph=True. In that case do not detach it, so that
        # autograd records `backward` too and higher derivatives work.
        if not grad.is_leaf:
            return backward(grad)
        grad = backward(grad.detach())
        grad.stop_gradient = False
        return grad

    # `attach` overwrites the data of its first argument, so do not pass x
    # itself. An identity transpose gives a separate tensor whose gradient flows
    # to x. The transpose costs nothing and has derivatives of any order.
    return attach(C_ops.transpose(x, list(range(x.ndim))), value, hook)
