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


def cast_for_op(op: str, x: Tensor) -> Tensor:
    """Return x in a dtype that `op` accepts.

    A float16 or bfloat16 tensor is cast to float32 if `op` has no kernel for
    its dtype. Any other tensor is returned as it is.
    """
    lacking = 'float16' in dtype_name(x) and op not in ops_for(x)
    return x.astype('float32') if lacking else x


def variable(x: Tensor) -> Tensor:
    """Return x, converted to a graph value if a graph is being built.

    The conversion is needed because some ops fail or crash in a graph when they
    get an eager tensor, such as a layer's parameter.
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

    A user may build the graph first, and only then set stop_gradient to False
    on an input and on the result. The user cannot reach the intermediate
    tensors that `build` creates. If those had inherited stop_gradient=True,
    they would block the gradient. So the inputs have stop_gradient=False while
    `build` runs, and get their own setting back afterwards.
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
    # The result needs no gradient if no input does. Under no_grad,
    # out.stop_gradient is already True, and must stay True.
    out.stop_gradient = out.stop_gradient or all(flags)
    return out


def operand(x: Tensor) -> Tensor:
    """Return x as a graph value, in a dtype that concat and slice accept."""
    x = variable(x)
    # In a graph, functions such as concat and slice reject some of these small
    # integer dtypes, but accept int32.
    if dtype_name(x) in ('uint8', 'int8', 'int16'):
        return x.astype('int32')
    return cast_for_op('concat_grad', x)


def known_value(x: Tensor) -> float | None:
    """Return the value of x if it is a known constant, and otherwise None.

    x is a known constant if paddle.full made it and no op changes it in place.
    """
    op = private.in_pir_mode() and private.defining_op(x)
    if not op or op.name() != 'pd_op.full':
        return None
    in_place = any(user.name().endswith('_') for user in private.used_by(x))
    return None if in_place else op.attrs()['value']


def detached(x: Tensor) -> Tensor:
    """Return the values of x, with no gradient flowing back to x.

    In a graph this makes a copy. x.detach() would share memory with x, so an op
    that Paddle runs in place on either tensor would overwrite both (Paddle 2.6
    to 3.3).
    """
    if paddle.in_dynamic_mode():
        return x.detach()
    out = paddle.assign(x)
    out.stop_gradient = True
    return out


def unfused(x: Tensor, makers: Collection[str] = ('transpose',)) -> Tensor:
    """Return x, or a copy of x if an op named in `makers` produced it.

    Call this on the input of a reshape, an unsqueeze or a matmul. Paddle's
    predictor fuses such an op with a transpose that comes right before it. The
    fused op may compute a wrong shape, or have no kernel for the dtype (Paddle
    2.6 to 3.3). A copy between the two ops prevents the fusion.
    """
    return x if is_eager(x) else release.copy_if_made_by(x, makers)
