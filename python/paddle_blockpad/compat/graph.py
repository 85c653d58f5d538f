"""Graph ops that take every dtype and rank, and sizes that are tensors."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

import paddle

from . import RELEASE, freed_values, private
from .eager import MAX_RANK
from .kernels import ops_for
from .private import C_ops
from .tensors import as_dtype, dtype_name, is_eager

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from paddle import Tensor


def _taken_by(op: str, x: Tensor) -> Tensor:
    """x, in float32 if the op has no kernel for its 16-bit floats."""
    lacking = 'float16' in dtype_name(x) and op not in ops_for(x)
    return x.astype('float32') if lacking else x


def _is_legacy_float32(x: Tensor) -> bool:
    """Whether concat and slice of x need one argument as an int32 tensor.

    That keeps them off oneDNN in the predictor of 2.6, which goes by the dtype
    of an op's first input in alphabetical order. oneDNN's concat crashes on
    empty inputs (onednn-empty-concat.md), and both permute channels-last axes.
    """
    return RELEASE < (3, 0) and dtype_name(x) == 'float32'


def variable(x: Tensor) -> Tensor:
    """x for any op. In a graph, some fail or crash on an eager tensor."""
    if paddle.in_dynamic_mode():
        return x
    freed_values.guard()
    if not is_eager(x):
        return x
    if private.in_pir_mode():
        return C_ops.assign(x)
    return private.to_legacy_variable(x)


def variables(tensors: list[Any]) -> list[Any]:
    return tensors if paddle.in_dynamic_mode() else list(map(variable, tensors))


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


def is_zero(size: Any) -> bool:
    return isinstance(size, int) and size == 0


def sizes(x: Tensor, found: Tensor | None = None) -> list[Any]:
    """Each axis of x as an int, or as a 0-D tensor if it is not known yet."""
    shape = list(x.shape)
    if -1 not in shape:
        return shape
    if found is None:
        found = paddle.shape(x if 'shape' in ops_for(x) else x.astype('bool'))
    found = found.astype('int64')
    return [found[i] if n == -1 else n for i, n in enumerate(shape)]


def _combine(how: Any, neutral: int, sizes: Iterable[Any]) -> Any:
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
        # Paddle Lite, which reads the models of 2.6, has no 0-D constants.
        old = RELEASE < (3, 0)
        terms.append(known if old else paddle.full([], known, 'int64'))
    return functools.reduce(how, terms)


def total(*sizes: Any) -> Any:
    """The sum of ints and 0-D int64 tensors."""
    return _combine(operator.add, 0, sizes)


def product(*sizes: Any) -> Any:
    return _combine(operator.mul, 1, sizes)


def detached(x: Tensor) -> Tensor:
    """x.detach() shares x's memory, which a graph may then overwrite through
    either name (2.6 to 3.3)."""
    if paddle.in_dynamic_mode():
        return x.detach()
    if paddle.is_complex(x):  # paddle.assign refuses it (2.6).
        return paddle.complex(detached(x.real()), detached(x.imag()))
    out = paddle.assign(x)
    out.stop_gradient = True
    return out


def unfused(x: Tensor) -> Tensor:
    """x for a reshape, an unsqueeze or a matmul.

    The predictor fuses each with a transpose before it, and then gets the shape
    wrong, or has no kernel for the dtype (2.6 to 3.3).
    """
    if is_eager(x):
        return x
    if not private.in_pir_mode():
        after = x.op and x.op.type == 'transpose2' and not paddle.is_complex(x)
        return paddle.assign(x) if after else x
    op = private.defining_op(x)
    return C_ops.assign(x) if op and op.name() == 'pd_op.transpose' else x


def not_negative(size: Any) -> Any:
    """`size`, or an error at run time. slice would clamp it in silence."""
    if isinstance(size, int):
        return size
    # A graph has no assert that exports, but one element cannot become two.
    # ONNX Runtime would merge that reshape with the next, but for the gather.
    # These are 1-D, since Paddle Lite has no 0-D constants.
    size = size.reshape([1])
    fault = (size < paddle.zeros([1], size.dtype)).astype('int32')
    return paddle.gather(size.reshape(fault + 1), fault)[0]


def as_vector(sizes: Sequence[Any]) -> Tensor:
    """Ints and 0-D tensors as one int32 tensor."""
    return paddle.concat(
        [
            paddle.full([1], n, 'int32')
            if isinstance(n, int)
            else n.reshape([1]).astype('int32')
            for n in sizes
        ]
    )


def fill(like: Tensor, shape: Sequence[Any], value: Any = 0.0) -> Tensor:
    """`value` is a number, or a tensor of one element that has no gradient."""
    known = [n if isinstance(n, int) else -1 for n in shape]
    if not isinstance(value, (int, float)):
        value = as_dtype(value, dtype_name(like))
    elif -1 in known and value and dtype_name(like) != 'float32':
        # Beside a computed shape, a number is rounded to float32 (3.0 to 3.3).
        value = paddle.full([1], value, like.dtype)
    if RELEASE < (3, 0) and -1 in known:
        # Paddle Lite aborts on a shape that is a list of tensors (2.6).
        out = paddle.full(as_vector(shape), value, like.dtype)
        private.set_shape(out.desc, known)
    else:
        out = paddle.full(list(shape), value, like.dtype)
    # The second derivative of concat crashes on a constant input (3.0 to 3.3).
    out.stop_gradient = like.stop_gradient
    return out


def legacy_op(name: str, like: Tensor, inputs: Any, attrs: Any) -> Tensor:
    """Append an op to a program of 2.6. Its result has the dtype of `like`."""
    helper = private.LayerHelper(name)
    out = helper.create_variable_for_type_inference(like.dtype)
    helper.append_op(
        type=name, inputs=inputs, outputs={'Out': out}, attrs=attrs
    )
    return out


def _concat_op(parts: Sequence[Tensor], axis: int) -> Tensor:
    if private.in_pir_mode():
        return C_ops.concat(list(parts), axis)
    if parts[0].persistable:
        # A predictor pass crashes if no op produces the first input (2.6).
        parts = [paddle.assign(parts[0]), *parts[1:]]
    inputs = {'X': parts}
    shape = [max(sizes) for sizes in zip(*(part.shape for part in parts))]
    lengths = [part.shape[axis] for part in parts]
    shape[axis] = -1 if -1 in lengths else sum(lengths)
    if _is_legacy_float32(parts[0]):
        inputs['AxisTensor'] = [paddle.full([1], axis, 'int32')]
    # paddle.concat refuses the complex inputs that its kernel takes (2.6).
    out = legacy_op('concat', parts[0], inputs, {'axis': axis})
    private.set_shape(out.desc, shape)
    return out


def concat_may_crash(shapes: Iterable[Sequence[int]]) -> bool:
    """The CPU's concat crashes if all its inputs are empty (2.6 and 3.0).

    It survives along the first axis, with fewer than ten inputs. So where no
    input is sure to have an element, the functions below keep to that.
    """
    return RELEASE < (3, 1) and not any(min(shape) > 0 for shape in shapes)


def _swap_with_first(x: Tensor, axis: int) -> Tensor:
    if axis == 0:
        return x
    order = list(range(len(x.shape)))
    order[0], order[axis] = axis, 0
    return paddle.transpose(x, order)


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    if not concat_may_crash(part.shape for part in parts):
        return _concat_op(parts, axis)
    parts = [_swap_with_first(part, axis) for part in parts]
    while len(parts) > 9:
        groups = range(0, len(parts), 9)
        parts = [_concat_op(parts[i : i + 9], 0) for i in groups]
    return _swap_with_first(_concat_op(parts, 0), axis)


def concat_fill(
    x: Tensor,
    shape: Sequence[Any],
    axis: int,
    pair: Any,
    value: Any = 0.0,
    may_be_empty: bool = True,
    tag: Callable[[Tensor], Tensor] = lambda part: part,
) -> Tensor:
    """Put a pair of fills around one axis of x, whose `sizes` are `shape`.

    `tag` keeps x's layout tag on the result; see onednn.py.
    """
    shape, known = list(shape), list(x.shape)
    known[axis] = max(n for n in (known[axis], *pair) if isinstance(n, int))
    # Where concat needs the axis first, x is transposed. The fills are made in
    # that order instead, since oneDNN cannot transpose an empty one (3.0).
    swap = axis if may_be_empty and concat_may_crash([known]) else 0
    shape[0], shape[swap] = shape[swap], shape[0]
    axis -= swap
    before, after = (
        []
        if is_zero(n)
        else [fill(x, [*shape[:axis], n, *shape[axis + 1 :]], value)]
        for n in pair
    )
    if not swap:
        return _concat_op([*map(tag, before), x, *after], axis)
    out = _concat_op([*before, _swap_with_first(x, swap), *after], 0)
    return tag(_swap_with_first(out, swap))


def window(x: Tensor, axis: int, start: Any, size: Any) -> Tensor:
    """`size` elements of x along one axis, from `start` on."""
    if len(x.shape) <= MAX_RANK:
        end = total(start, size)
        if not (_is_legacy_float32(x) and isinstance(end, int)):
            return paddle.slice(x, [axis], [start], [end])
        out = paddle.slice(x, [axis], [start], [paddle.full([1], end, 'int32')])
        private.set_shape(
            out.desc, [*x.shape[:axis], size, *x.shape[axis + 1 :]]
        )
        return out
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
    wide = _taken_by('unsqueeze2', unfused(x))
    return as_dtype(wide.unsqueeze(axes), dtype_name(x))


def expand(x: Tensor, shape: list[Any]) -> Tensor:
    if RELEASE < (3, 0) and paddle.is_complex(x):  # The wrapper refuses it.
        parts = paddle.real(x), paddle.imag(x)
        return paddle.complex(*(paddle.expand(part, shape) for part in parts))
    return paddle.expand(x, shape)
