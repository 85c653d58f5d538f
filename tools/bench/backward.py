"""The one way in which the benchmark times a backward pass."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

import paddle

if TYPE_CHECKING:
    from collections.abc import Callable


def with_backward(forward: Callable[[], Any], grad: Any) -> Callable[[], None]:
    """forward(), and then a free scalar loss hands `grad` to its result.

    That is how a gradient arrives in a network. Paddle copies the one that
    backward() is given, and PyTorch does not.
    """
    in_torch = isinstance(grad, torch.Tensor)
    base: Any = torch.autograd.Function if in_torch else paddle.autograd.PyLayer
    loss = grad.sum()

    class HandOver(base):
        forward = staticmethod(lambda ctx, out: loss.clone())
        backward = staticmethod(lambda ctx, _: grad)

    return lambda: HandOver.apply(forward()).backward()
