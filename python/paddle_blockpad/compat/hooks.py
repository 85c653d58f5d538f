"""A backward of our own, in Python.

A PyLayer would crash in a second backward pass with retain_graph, and fail when
paddle.grad asks for only some of its inputs (2.6 to 3.3). A hook does neither.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle
from paddle import _C_ops

from . import RELEASE
from .eager import MAX_RANK, full
from .kernels import ops_for
from .tensors import as_dtype, unsharded

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    Map = Callable[[Tensor], Tensor]


def with_backward(value: Tensor, x: Tensor, backward: Map) -> Tensor:
    """`value`, whose gradient g gives x the gradient backward(g)."""
    # Two ops that change nothing are free views, with a backward of any order.
    # The first gets the value, and a hook that turns its gradient into x's.
    # The second keeps the user's hooks ahead of that one.
    shape = value.shape
    lost = RELEASE < (3, 0) and 0 in shape
    if lost:
        # An empty gradient gets lost on the way, and then the hook's node would
        # crash. The backward of split fills in zeros for it instead.
        link = _C_ops.split(_zeros_of(x, [2]), [1, 1], 0)[0]
    else:
        link = _C_ops.transpose(x, list(range(len(x.shape))))

    def hook(grad: Tensor) -> Tensor:
        # The backward of transpose fails on a distributed gradient.
        grad = unsharded(grad)
        # Every gradient has stop_gradient=False, but only under create_graph
        # does it have a history to extend.
        if not grad.is_leaf and not lost:
            return backward(grad)
        grad = full(grad, [1]) if lost else backward(grad.detach())
        grad.stop_gradient = False
        return grad

    link._register_grad_hook(hook)
    value._share_underline_tensor_to(link)
    if len(shape) <= MAX_RANK and 'unsqueeze2' in ops_for(value):
        return _C_ops.unsqueeze(link, [])  # It takes a distributed gradient.
    return _C_ops.transpose(link, list(range(len(shape))))


def _zeros_of(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Zeros of this shape, through which x gets a gradient of zeros."""
    zeros, own_shape = full(x, shape), x.shape
    if x.stop_gradient or not paddle.is_grad_enabled():
        return zeros
    return with_backward(zeros, x, lambda grad: full(grad, own_shape))


def cast(x: Tensor, dtype: str) -> Tensor:
    if RELEASE < (3, 0) and 0 in x.shape:  # It would get no gradient.
        return _zeros_of(_zeros_of(x, [1]).astype(dtype), x.shape)
    return as_dtype(x, dtype)
