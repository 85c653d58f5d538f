"""A backward through a hook, and zeros that have a history."""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from ..._paddle import autocast, autograd
from ..._paddle.eager import concat_tracked
from ..._paddle.private import C_ops
from ..._paddle.releases import release
from ..._paddle.sizes import is_zero
from ..._paddle.tensors import as_dtype, dtype_name
from .any_mode import full
from .linalg import where

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    from ..._paddle.types import Shape


@autocast.suspended()
def with_gradients(
    value: Tensor,
    inputs: Sequence[Tensor],
    backward: Callable[[list[Tensor], bool], list[Tensor]],
) -> Tensor:
    """`value`, for a map that need not be linear.

    backward([grad], create_graph) gives each input's gradient. No input is
    empty, and some are trainable.
    """
    wanted = [i for i, x in enumerate(inputs) if not x.stop_gradient]
    dtype = dtype_name(value)

    def pack(tensors: Sequence[Tensor]) -> Tensor:
        return concat_tracked(
            [release.reshape(tensors[i], [-1]) for i in wanted]
        )

    @autocast.suspended()
    def packed_backward(grad: Tensor) -> Tensor:
        return pack(backward([as_dtype(grad, dtype)], not grad.is_leaf))

    packed = pack(inputs)
    # A hook must keep the dtype, and a complex input may have a real value.
    wide = as_dtype(value, dtype_name(packed))
    out = as_dtype(release.with_backward(wide, packed, packed_backward), dtype)
    # A hook sees create_graph only by the gradient's history, which a constant
    # gradient lacks. The backward of this op makes that one trainable first.
    return C_ops.transpose(out, list(range(out.ndim)))


def zeros_from(inputs: Sequence[Tensor], shape: Shape) -> Tensor:
    """Zeros, through which inputs of one dtype get gradients of zeros."""
    if paddle.in_dynamic_mode():
        return autograd.zeros_from(inputs, shape)
    out = full(inputs[0], shape)
    if any(map(is_zero, shape)):
        return out
    for x in inputs:
        if not x.stop_gradient and 0 not in x.shape:
            always = paddle.ones([1], 'bool')
            out = out + where(always, paddle.zeros([1]), x).sum()
    return out
