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
    return _taken_by('concat_grad', x)


def known_value(x: Tensor) -> float | None:
    """Return the value of x if x comes from paddle.full and never changes.
    Otherwise return None.
    """
    op = private.in_pir_mode() and private.defining_op(x)
    if not op or op.name() != 'pd_op.full':
        return None
    in_place = any(user.name().endswith('_') for user in private.used_by(x))
    return None if in_place else op.attrs()['value']


def _combine(
    how: Callable[[Size, Size], Size], neutral: int, sizes: Shape
) -> Size:
    """Add or multiply sizes, which may be ints or tensors.

    The ints are combined first, and the result is made a tensor. Arithmetic
    between a tensor and an int would use the scale op. paddle2onnx exports that
    op in float32, which rounds above 2**24, and the predictor may drop it (3.0
    to 3.3; onednn-lost-scale.md).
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
    """Return the sum of ints and 0-D int64 tensors."""
    return _combine(operator.add, 0, sizes)


def product(*sizes: Size) -> Size:
    return _combine(operator.mul, 1, sizes)


def positive_part(n: Size) -> Size:
    """Return max(n, 0).

    This avoids paddle.maximum, because ONNX's Max only takes integers from
    opset 12 on.
    """
    if isinstance(n, int):
        return max(n, 0)
    return n * (n > paddle.zeros([], n.dtype)).astype(n.dtype)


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


def not_negative(size: Size) -> Size:
    """Return `size`, and raise at run time if it is negative.

    Without this check, slice would silently clamp the size.
    """
    if isinstance(size, int):
        return size
    # Paddle has no assert op that exports to ONNX. Instead, reshape one element
    # to two if the size is negative, which fails in every engine. The gather
    # keeps ONNX Runtime from optimising that reshape away. All these tensors
    # are 1-D, because Paddle Lite has no 0-D constants.
    size = size.reshape([1])
    fault = (size < paddle.zeros([1], size.dtype)).astype('int32')
    return paddle.gather(size.reshape(fault + 1), fault)[0]


def zero_or_error(faults: Tensor) -> Tensor:
    """Return a 0-D zero, and raise at run time if any of `faults` is true.

    Add the zero to a size that the graph uses, or Paddle drops the check.
    """
    # Paddle 3.3 cannot build a sum in the older IR, so add them one by one.
    counts = faults.astype('int64')
    return not_negative(0 - total(*(counts[i] for i in range(counts.shape[0]))))


def is_plain(value: Fill) -> bool:
    """Return whether the value can be stored in an op's attribute.

    A tensor cannot. Nor can NaN in PIR, because the saved model would not load
    (3.0 to 3.3). Nor can -0.0, because Paddle confuses that attribute with 0.0
    (2.6 to 3.3).
    """
    if not isinstance(value, (int, float)) or str(value) == '-0.0':
        return False
    return not (math.isnan(value) and private.in_pir_mode())


def fits_float32(value: float) -> bool:
    """Return whether rounding to float32 leaves the number as it is."""
    with np.errstate(over='ignore'):
        return math.isnan(value) or float(np.float32(value)) == value


def _element(value: float) -> Tensor:
    """Return a tensor of shape [1] that holds exactly this number."""
    if isinstance(value, int):
        return constant(np.array([value], 'int64'), None)
    if is_plain(value):
        return release.constant(np.array([value], 'float64'))
    factor = math.inf if math.isnan(value) else -1
    out = paddle.zeros([1], 'float32') * paddle.full([1], factor, 'float32')
    return paddle.abs(out) if math.isnan(value) else out


def full(like: Tensor, shape: Shape, value: Fill = 0.0) -> Tensor:
    """Return a tensor of this shape, filled with `value`, in the dtype of
    `like`.

    If `value` is a tensor, it gets no gradient.
    """
    if isinstance(value, (int, float)):
        # Paddle may round a number to float32 before the op gets it (2.6 to
        # 3.3). Pass a tensor if that would change the value.
        if not (is_plain(value) and fits_float32(value)):
            value = _element(value)
    if not isinstance(value, (int, float)):
        value = as_dtype(value, dtype_name(like))
    out = release.full(shape, value, like.dtype)
    # Mark the result as trainable if `like` is, because the second derivative
    # of concat crashes on a constant input (3.0 to 3.3).
    out.stop_gradient = like.stop_gradient
    return out


def fill_shapes(shape: Shape, axis: int, pair: Shape) -> list[Shape | None]:
    """Return the shapes of two fills whose lengths along `axis` are `pair`.

    A fill that is known to have no length gets None instead of a shape.
    """
    return [
        None if is_zero(n) else [*shape[:axis], n, *shape[axis + 1 :]]
        for n in pair
    ]


def concat_fill(
    x: Tensor,
    shape: Shape,
    axis: int,
    pair: Shape,
    value: Fill = 0.0,
    may_be_empty: bool = True,
) -> Tensor:
    """Return x with fills added before and after it along one axis.

    `shape` is the shape of x, and `pair` has the lengths of the two fills. Pass
    may_be_empty=False if x is sure to have elements, which is faster on Paddle
    2.6 and 3.0.
    """
    shapes = fill_shapes(shape, axis, pair)
    make = functools.partial(full, x, value=value)
    return release.concat_fills(x, shapes, axis, make, may_be_empty)


def window(x: Tensor, axis: int, start: Size, size: Size) -> Tensor:
    """Return `size` elements of x along one axis, beginning at `start`."""
    if len(x.shape) <= MAX_RANK:
        return release.slice(x, axis, start, total(start, size))
    index = paddle.cumsum(paddle.ones([size], 'int64')) + (start - 1)
    # In a graph, paddle.index_select refuses bool tensors.
    wide = x.astype('int32') if dtype_name(x) == 'bool' else x
    out = paddle.index_select(_taken_by('index_select', wide), index, axis)
    return as_dtype(out, dtype_name(x))


def lift(x: Tensor, rank: int) -> Tensor:
    """Return x with leading axes of size 1 added, so that it has this rank."""
    axes = list(range(rank - len(x.shape)))
    if not axes:
        return x
    # Reshape a 0-D tensor instead of unsqueezing it, because paddle2onnx 2.1
    # may export it with shape [1].
    if len(x.shape) == 0:
        return x.reshape([1] * rank)
    # The predictor loses an unsqueeze that follows a multiply (3.0 to 3.3;
    # onednn-lost-unsqueeze.md).
    wide = _taken_by('unsqueeze2', unfused(x, ('transpose', 'multiply')))
    return as_dtype(wide.unsqueeze(axes), dtype_name(x))


def expand(x: Tensor, shape: Shape) -> Tensor:
    return release.expand(x, list(shape))
