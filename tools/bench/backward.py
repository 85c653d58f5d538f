"""Run a backward pass so that its time is comparable in Paddle and PyTorch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

import paddle

if TYPE_CHECKING:
    from collections.abc import Callable


def with_backward(forward: Callable[[], Any], grad: Any) -> Callable[[], None]:
    """Return a function that runs forward() and then backpropagates `grad`.

    Calling out.backward(grad) would be unfair, because Paddle copies `grad`
    there and PyTorch does not. So the output goes into a dummy scalar loss,
    whose backward simply returns `grad`. A gradient arrives in the same way
    inside a real network.
    """
    in_torch = isinstance(grad, torch.Tensor)
    base: Any = torch.autograd.Function if in_torch else paddle.autograd.PyLayer
    loss = grad.sum()

    class HandOver(base):
        forward = staticmethod(lambda ctx, out: loss.clone())
        backward = staticmethod(lambda ctx, _: grad)

    return lambda: HandOver.apply(forward()).backward()
