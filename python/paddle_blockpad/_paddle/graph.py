"""Prepare tensors for a graph, and protect them from its optimisations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from . import private
from .kernels import ops_for
from .private import C_ops
from .releases import release
from .tensors import dtype_name, is_eager

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from paddle import Tensor


def taken_by(op: str, x: Tensor) -> Tensor:
    """Return x, cast to float32 if `op` has no kernel for its 16-bit floats."""
    lacking = 'float16' in dtype_name(x) and op not in ops_for(x)
    return x.astype('float32') if lacking else x


def variable(x: Tensor) -> Tensor:
    """Return x in a form that any op of the current mode accepts.

    In a graph, some ops fail or crash on an eager tensor such as a parameter.
    So an eager tensor is turned into a value of the graph.
    """
    if paddle.in_dynamic_mode():
        return x
    release.guard_freed_values()
    if not is_eager(x):
        return x
    if private.in_pir_mode():
        return C_ops.assign(x)
    return private.to_legacy_variable(x)


def variables(tensors: list[Tensor]) -> list[Tensor]:
    return tensors if paddle.in_dynamic_mode() else list(map(variable, tensors))


def open_to_gradients(build: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Return build(*inputs), built so that gradients can be requested later.

    A user may set stop_gradient to False on the input and the result after the
    graph has been built. That works for one of Paddle's ops. For a chain of
    ops, it only works if no tensor in between has stop_gradient set. So this
    clears the flag on the inputs while `build` runs.
    """
    inputs = tuple(map(variable, inputs))
    flags = [x.stop_gradient for x in inputs]
    for x in inputs:
        if dtype_name(x).startswith(('float', 'bfloat', 'complex')):
            x.stop_gradient = False
    try:
        out = build(*inputs)
    finally:
        for x, flag in zip(inputs, flags):
            x.stop_gradient = flag
    # Under no_grad, Paddle has set the flag already, and it must stay set.
    out.stop_gradient = out.stop_gradient or all(flags)
    return out


def operand(x: Tensor) -> Tensor:
    """Return the values of x in a dtype that concat and slice accept."""
    x = variable(x)
    # In a graph, Paddle's functions each refuse some of the small integer
    # types.
    if dtype_name(x) in ('uint8', 'int8', 'int16'):
        return x.astype('int32')
    return taken_by('concat_grad', x)


def known_value(x: Tensor) -> float | None:
    """Return the value of x if x comes from paddle.full and never changes.
    Otherwise return None.
    """
    op = private.in_pir_mode() and private.defining_op(x)
    if not op or op.name() != 'pd_op.full':
        return None
    in_place = any(user.name().endswith('_') for user in private.used_by(x))
    return None if in_place else op.attrs()['value']


def detached(x: Tensor) -> Tensor:
    """Return the values of x, with no gradient flowing back to x.

    In a graph this makes a copy. x.detach() would share memory with x, and the
    graph may then overwrite one through the other (2.6 to 3.3).
    """
    if paddle.in_dynamic_mode():
        return x.detach()
    out = paddle.assign(x)
    out.stop_gradient = True
    return out


def unfused(x: Tensor, makers: Collection[str] = ('transpose',)) -> Tensor:
    """Return x, or a copy of it if one of the ops in `makers` produced it.

    Call this before a reshape, an unsqueeze or a matmul. The predictor fuses
    those with a transpose before them, and the fused op gets the shape wrong or
    lacks the dtype (2.6 to 3.3). A copy in between prevents the fusion.
    """
    return x if is_eager(x) else release.copy_if_made_by(x, makers)
