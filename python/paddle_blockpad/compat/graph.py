"""Graph ops that take every dtype and rank, and sizes that are tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle
from paddle import _C_ops
from paddle.framework import LayerHelper, in_pir_mode

from . import RELEASE
from .eager import MAX_RANK
from .kernels import ops_for
from .tensors import as_dtype, dtype_name, is_eager

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from paddle import Tensor

# Once a program with a concat is freed, building the backward of a later one
# can crash (3.0 to 3.3). So these live as long as the process.
_programs_with_concat: dict[int, Any] = {}


def _taken_by(op: str, x: Tensor) -> Tensor:
    lacking = 'float16' in dtype_name(x) and op not in ops_for(x)
    return x.astype('float32') if lacking else x


def variable(x: Tensor) -> Tensor:
    """x for any op. In a graph, some fail or crash on an eager tensor."""
    if paddle.in_dynamic_mode() or not is_eager(x):
        return x
    if in_pir_mode():
        return _C_ops.assign(x)
    return paddle.base.dygraph.base._convert_into_variable(x)


def operand(x: Tensor, trainable: bool) -> Tensor:
    """Widen x, without loss, to a dtype that the ops below accept."""
    x = variable(x)
    name = dtype_name(x)
    # The static wrappers refuse small integers, each a different few.
    if name in ('uint8', 'int8', 'int16'):
        return x.astype('int32')
    return _taken_by('concat_grad', x) if trainable else x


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


def not_negative(size: Any) -> Any:
    """`size`, or an error at run time. slice would clamp it in silence."""
    if isinstance(size, int):
        return size
    return size.reshape([1 + (size < 0).astype('int64')]).reshape([])


def full(like: Tensor, shape: Sequence[Any], value: float = 0.0) -> Tensor:
    out = paddle.full(list(shape), value, like.dtype)
    # The second derivative of concat crashes on a constant input (3.0 to 3.3).
    out.stop_gradient = like.stop_gradient
    return out


def _concat_op(parts: Sequence[Tensor], axis: int) -> Tensor:
    if in_pir_mode():
        program = paddle.static.default_main_program()
        _programs_with_concat[id(program)] = program
        return _C_ops.concat(list(parts), axis)
    if parts[0].persistable:
        # A predictor pass crashes if no op produces the first input (2.6).
        parts = [paddle.assign(parts[0]), *parts[1:]]
    # The legacy wrapper refuses the complex inputs that its kernel takes (2.6).
    helper = LayerHelper('concat')
    out = helper.create_variable_for_type_inference(parts[0].dtype)
    helper.append_op(
        type='concat',
        inputs={'X': parts},
        outputs={'Out': [out]},
        attrs={'axis': axis},
    )
    return out


def concat_may_crash(shapes: Iterable[Sequence[int]]) -> bool:
    # It does if every part turns out to be empty, unless it joins fewer than
    # ten parts along the first axis.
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
    value: float = 0.0,
    may_be_empty: bool = True,
) -> Tensor:
    """Put a pair of fills around one axis of x, whose `sizes` are `shape`."""
    shape, known = list(shape), list(x.shape)
    known[axis] = max(n for n in (known[axis], *pair) if isinstance(n, int))
    # The fills are made swapped: oneDNN cannot transpose empty ones (3.0).
    swap = axis if may_be_empty and concat_may_crash([known]) else 0
    shape[0], shape[swap] = shape[swap], shape[0]
    axis -= swap
    before, after = (
        []
        if is_zero(n)
        else [full(x, [*shape[:axis], n, *shape[axis + 1 :]], value)]
        for n in pair
    )
    parts = [*before, _swap_with_first(x, swap), *after]
    return _swap_with_first(_concat_op(parts, axis), swap)


def crop(x: Tensor, axis: int, start: Any, size: Any) -> Tensor:
    if len(x.shape) <= MAX_RANK:
        return paddle.slice(x, [axis], [start], [start + size])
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
    return as_dtype(_taken_by('unsqueeze2', x).unsqueeze(axes), dtype_name(x))


def expand(x: Tensor, shape: list[Any]) -> Tensor:
    if RELEASE < (3, 0) and paddle.is_complex(x):  # The wrapper refuses it.
        parts = paddle.real(x), paddle.imag(x)
        return paddle.complex(*(paddle.expand(part, shape) for part in parts))
    return paddle.expand(x, shape)
