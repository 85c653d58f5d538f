"""A backward of our own, in Python.

A PyLayer would crash in a second backward pass with retain_graph, and fail when
paddle.grad asks for only some of its inputs (2.6 to 3.3). A hook does neither.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from . import RELEASE, private
from .eager import MAX_RANK, full
from .kernels import ops_for
from .private import C_ops
from .tensors import as_dtype, unsharded

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    Map = Callable[[Tensor], Tensor]


def with_backward(value: Tensor, x: Tensor, backward: Map) -> Tensor:
    """`value`, whose gradient g gives x the gradient backward(g)."""
    # The result is x -> link -> output, by two ops that change nothing: they
    # are free, and have a backward of any order. Then the link's data is
    # swapped for `value`, and a hook on the link turns its gradient into x's.
    # The user's hooks go on the output, and so run before that one.
    shape = value.shape
    # Autograd drops an empty gradient, and transpose's backward crashes without
    # one (2.6). That of split fills in zeros, so there the link is a split.
    lost = RELEASE < (3, 0) and 0 in shape
    if lost:
        link = C_ops.split(_zeros_of(x, [2]), [1, 1], 0)[0]
    else:
        link = C_ops.transpose(x, list(range(len(x.shape))))

    def hook(grad: Tensor) -> Tensor:
        # The backward of transpose fails on a distributed gradient.
        grad = unsharded(grad)
        # Under create_graph the gradient has a history, which backward extends.
        # Otherwise it is a leaf, and nothing needs to be recorded.
        if not grad.is_leaf and not lost:
            return backward(grad)
        grad = full(grad, [1]) if lost else backward(grad.detach())
        grad.stop_gradient = False
        return grad

    private.register_grad_hook(link, hook)
    private.share_data_with(value, link)
    # Unlike transpose, unsqueeze takes a distributed gradient.
    if len(shape) <= MAX_RANK and 'unsqueeze2' in ops_for(value):
        return C_ops.unsqueeze(link, [])
    return C_ops.transpose(link, list(range(len(shape))))


def _zeros_of(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Zeros of this shape, through which x gets a gradient of zeros."""
    zeros, own_shape = full(x, shape), x.shape
    if x.stop_gradient or not paddle.is_grad_enabled():
        return zeros
    return with_backward(zeros, x, lambda grad: full(grad, own_shape))


def cast(x: Tensor, dtype: str) -> Tensor:
    # Through astype, an empty tensor gets no gradient (2.6).
    if RELEASE < (3, 0) and 0 in x.shape:
        return _zeros_of(_zeros_of(x, [1]).astype(dtype), x.shape)
    return as_dtype(x, dtype)
