"""Copy, slice and broadcast trainable tensors, with derivatives of any order.

These functions are built on concat and split, because the ops made for such
jobs lack higher derivatives. The pad and pad3d ops have no third derivative,
and crop and scatter have no second.

A backward function written in Python would also work, but Paddle turns a Ctrl-C
inside such a function into an OSError. With concat and split, the backward pass
is Paddle's own, and runs no Python code.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from . import graph
from .eager import MAX_RANK
from .kernels import ops_for
from .private import C_ops
from .releases import release

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


def made_trainable(x: Tensor) -> Tensor:
    """Return x if it is trainable, and otherwise a trainable view of it.

    Use this on the inputs of a concat, because the second derivative of concat
    fails if one input has stop_gradient=True (Paddle 2.6 to 3.3;
    concat-second-derivative.md).
    """
    if x.stop_gradient:
        if paddle.in_dynamic_mode():
            x = x.detach()
        else:
            # This reshape changes nothing, because a size of 0 means "keep this
            # axis". It only gives a new tensor on which to set the flag.
            x = paddle.reshape(graph.unfused(x), [0] * x.ndim)
        x.stop_gradient = False
    return x


def concat_input(x: Tensor) -> Tensor:
    """Return x as a trainable tensor that concat can pass a gradient to.

    The result is float32 if the backward of concat has no kernel for the dtype
    of x.
    """
    x = made_trainable(x)
    return x if 'concat_grad' in ops_for(x) else release.cast(x, 'float32')


def concat(parts: Sequence[Tensor]) -> Tensor:
    """Return the parts joined along the first axis, in eager mode.

    If the backward of concat has no kernel for their dtype, trainable parts are
    joined in float32, and the result is cast back.
    """
    first = parts[0]
    if first.stop_gradient or 'concat_grad' in ops_for(first):
        return C_ops.concat(list(parts), 0)
    wide = [part.astype('float32') for part in parts]
    return C_ops.concat(wide, 0).astype(first.dtype)


def copy(x: Tensor) -> Tensor:
    """Return a contiguous copy of x, through which x gets its gradient.

    Pass this copy, and not a user's own tensor, to split, scale or reshape. The
    user may call paddle.grad(..., no_grad_vars=[x]), which fails or crashes if
    x is a direct input of one of those ops (Paddle 2.6 to 3.3). The copy is
    made with concat, which has no such fault.
    """
    # A graph does not need the copy. A distributed tensor must go without the
    # copy, because concat cannot differentiate a distributed tensor.
    if not paddle.in_dynamic_mode() or x.is_dist():
        return x
    # On Paddle 2.6 and 3.0, concat cannot differentiate an empty tensor.
    if not release.trains_empty_tensors and 0 in x.shape:
        return x
    return concat([x]) if x.ndim else x.clone()


def without_ends(x: Tensor, axis: int, front: int, back: int) -> Tensor:
    """Return a view of x that is shorter at both ends of one axis.

    The first `front` and the last `back` elements are left out.
    """
    sections = [front] * (front > 0) + [x.shape[axis] - front - back]
    parts = C_ops.split(x, sections + [back] * (back > 0), axis)
    return parts[len(sections) - 1]


def _repeated(x: Tensor, axis: int, count: int) -> Tensor:
    """Return x repeated `count` times along an axis whose size is 1."""
    if count < 2:
        return x if count else without_ends(x, axis, 0, 1)
    half = _repeated(x, axis, count // 2)
    return C_ops.concat([half, half, *[x] * (count % 2)], axis)


def expand(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Return x broadcast to `shape`, for any dtype and any rank."""
    if list(x.shape) == list(shape):
        return x
    x, new = copy(x) if x.ndim else x, len(shape) - x.ndim
    if new and len(shape) > MAX_RANK:
        x = release.reshape(x, [*[1] * new, *x.shape])
    elif new:
        # Prefer unsqueeze to reshape, because on Paddle 2.6 only unsqueeze has
        # a third derivative.
        x = C_ops.unsqueeze(x, list(range(new)))
    for axis, (size, goal) in enumerate(zip(x.shape, shape)):
        if size != goal:
            x = _repeated(x, axis, goal)
    return x
