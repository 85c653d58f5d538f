"""Graph ops that take every dtype and rank, and sizes that are tensors."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING

import numpy as np

import paddle

from . import private
from .constants import constant
from .eager import MAX_RANK
from .kernels import ops_for
from .private import C_ops
from .releases import release
from .sizes import is_zero
from .tensors import as_dtype, dtype_name, is_eager

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from paddle import Tensor

    from .types import Fill, Shape, Size


def _taken_by(op: str, x: Tensor) -> Tensor:
    """x, in float32 if the op has no kernel for its 16-bit floats."""
    lacking = 'float16' in dtype_name(x) and op not in ops_for(x)
    return x.astype('float32') if lacking else x


def variable(x: Tensor) -> Tensor:
    """x for any op. In a graph, some fail or crash on an eager tensor."""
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
    """build(*inputs), through which a gradient passes as through one op.

    A user may clear stop_gradient on an input and on the result afterwards.
    So no value between the two may have that flag.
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
    """Widen x, without loss, to a dtype that the ops below accept."""
    x = variable(x)
    # The static wrappers refuse small integers, each a different few.
    if dtype_name(x) in ('uint8', 'int8', 'int16'):
        return x.astype('int32')
    return _taken_by('concat_grad', x)


def known_value(x: Tensor) -> float | None:
    """The value of all elements of x, if the graph knows it."""
    op = private.in_pir_mode() and private.defining_op(x)
    if not op or op.name() != 'pd_op.full':
        return None
    in_place = any(user.name().endswith('_') for user in private.used_by(x))
    return None if in_place else op.attrs()['value']


def _combine(
    how: Callable[[Size, Size], Size], neutral: int, sizes: Shape
) -> Size:
    """No number meets a tensor here, since that takes the scale op.

    paddle2onnx exports it in float32, which rounds above 2**24, and the
    predictor may drop it (3.0 to 3.3; onednn-lost-scale.md).
    """
    known, terms = neutral, []
    for size in sizes:
        if isinstance(size, int):
            known = how(known, size)
        else:
            terms.append(size)
    if not terms:
        return known
    if known != neutral:
        terms.append(release.size_constant(known))
    return functools.reduce(how, terms)


def total(*sizes: Size) -> Size:
    """The sum of ints and 0-D int64 tensors."""
    return _combine(operator.add, 0, sizes)


def product(*sizes: Size) -> Size:
    return _combine(operator.mul, 1, sizes)


def positive_part(n: Size) -> Size:
    """max(n, 0). Below opset 12, ONNX's Max and Min take no integers."""
    if isinstance(n, int):
        return max(n, 0)
    return n * (n > paddle.zeros([], n.dtype)).astype(n.dtype)


def detached(x: Tensor) -> Tensor:
    """A real tensor without its gradient.

    x.detach() shares x's memory, which a graph may then overwrite through
    either name (2.6 to 3.3).
    """
    if paddle.in_dynamic_mode():
        return x.detach()
    out = paddle.assign(x)
    out.stop_gradient = True
    return out


def unfused(x: Tensor, makers: Collection[str] = ('transpose',)) -> Tensor:
    """x for a reshape, an unsqueeze or a matmul.

    The predictor fuses each with a transpose before it, and then gets the shape
    wrong, or has no kernel for the dtype (2.6 to 3.3). It does so with other
    `makers` of x too.
    """
    return x if is_eager(x) else release.copy_if_made_by(x, makers)


def not_negative(size: Size) -> Size:
    """`size`, or an error at run time. slice would clamp it in silence."""
    if isinstance(size, int):
        return size
    # A graph has no assert that exports, but one element cannot become two.
    # ONNX Runtime would merge that reshape with the next, but for the gather.
    # These are 1-D, since Paddle Lite has no 0-D constants.
    size = size.reshape([1])
    fault = (size < paddle.zeros([1], size.dtype)).astype('int32')
    return paddle.gather(size.reshape(fault + 1), fault)[0]


def zero_or_error(faults: Tensor) -> Tensor:
    """Return a 0-D zero, and raise at run time if any of `faults` is true.

    Add the zero to a size that the graph uses, or Paddle drops the check.
    """
    return not_negative(0 - faults.astype('int64').sum())


def is_plain(value: Fill) -> bool:
    """Whether the value is a number that an op's attribute can hold.

    A saved PIR model with a NaN there does not load (3.0 to 3.3). And 0.0 and
    -0.0 are one attribute, so the first one made stands for both (2.6 to 3.3).
    """
    if not isinstance(value, (int, float)) or str(value) == '-0.0':
        return False
    return not (math.isnan(value) and private.in_pir_mode())


def fits_float32(value: float) -> bool:
    """Return whether rounding to float32 leaves the number as it is."""
    with np.errstate(over='ignore'):
        return math.isnan(value) or float(np.float32(value)) == value


def _element(value: float) -> Tensor:
    if isinstance(value, int):
        return constant(np.array([value], 'int64'), None)
    if is_plain(value):
        return release.constant(np.array([value], 'float64'))
    factor = math.inf if math.isnan(value) else -1
    out = paddle.zeros([1], 'float32') * paddle.full([1], factor, 'float32')
    return paddle.abs(out) if math.isnan(value) else out


def full(like: Tensor, shape: Shape, value: Fill = 0.0) -> Tensor:
    """A `value` that is a tensor has no gradient."""
    if isinstance(value, (int, float)):
        # On its way to the op, a number may be rounded to float32 (2.6 to 3.3).
        if not (is_plain(value) and fits_float32(value)):
            value = _element(value)
    if not isinstance(value, (int, float)):
        value = as_dtype(value, dtype_name(like))
    out = release.full(shape, value, like.dtype)
    # The second derivative of concat crashes on a constant input (3.0 to 3.3).
    out.stop_gradient = like.stop_gradient
    return out


def concat_fill(
    x: Tensor,
    shape: Shape,
    axis: int,
    pair: Shape,
    value: Fill = 0.0,
    may_be_empty: bool = True,
) -> Tensor:
    """Put a pair of fills around one axis of x, which has this shape."""
    shapes = [
        None if is_zero(n) else [*shape[:axis], n, *shape[axis + 1 :]]
        for n in pair
    ]
    make = functools.partial(full, x, value=value)
    return release.concat_fills(x, shapes, axis, make, may_be_empty)


def window(x: Tensor, axis: int, start: Size, size: Size) -> Tensor:
    """`size` elements of x along one axis, from `start` on."""
    if len(x.shape) <= MAX_RANK:
        return release.slice(x, axis, start, total(start, size))
    index = paddle.cumsum(paddle.ones([size], 'int64')) + (start - 1)
    # The static wrapper refuses bool, even where the kernel takes it.
    wide = x.astype('int32') if dtype_name(x) == 'bool' else x
    out = paddle.index_select(_taken_by('index_select', wide), index, axis)
    return as_dtype(out, dtype_name(x))


def lift(x: Tensor, rank: int) -> Tensor:
    """x with leading axes of size 1, up to this rank."""
    axes = list(range(rank - len(x.shape)))
    if not axes:
        return x
    # paddle2onnx exports a full reduction with shape [1], not as 0-D (2.1).
    if len(x.shape) == 0:
        return x.reshape([1] * rank)
    # For multiply, on 3.0 to 3.3, see onednn-lost-unsqueeze.md.
    wide = _taken_by('unsqueeze2', unfused(x, ('transpose', 'multiply')))
    return as_dtype(wide.unsqueeze(axes), dtype_name(x))


def expand(x: Tensor, shape: Shape) -> Tensor:
    return release.expand(x, list(shape))
