"""Zeros and concatenation that take every dtype, eagerly and in a graph."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import paddle
from paddle import _C_ops
from paddle.base.data_feeder import convert_dtype
from paddle.framework import LayerHelper, in_dynamic_mode, in_pir_mode

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from paddle import Tensor


def _dtype_name(x: Tensor) -> str:
    name = convert_dtype(x.dtype)
    return 'bfloat16' if name == 'uint16' else name


def _tensor_kind(x: object) -> str | None:
    """'dense', 'sparse' or 'array' for any mode's tensor, otherwise None."""
    if isinstance(x, paddle.base.core.eager.Tensor):
        return 'sparse' if x.is_sparse() else 'dense'
    if isinstance(x, paddle.pir.Value):
        if x.is_dense_tensor_type():
            return 'dense'
        return 'array' if x.is_dense_tensor_array_type() else 'sparse'
    if isinstance(x, paddle.static.Variable):
        if x.type.name.endswith('_TENSOR'):
            return 'dense'
        return 'array' if x.type.name.endswith('_ARRAY') else 'sparse'
    return None


def _describe_type(x: object) -> str:
    kind = _tensor_kind(x)
    return f'a tensor of {kind} type' if kind else type(x).__name__


def _graph_operand(x: Tensor, trainable: bool) -> Tensor:
    """Widen x, without loss, to a dtype that the graph ops below accept."""
    if isinstance(x, paddle.base.core.eager.Tensor) and not in_pir_mode():
        # SOT hands over a ParameterList as it is, and ops crash on it (2.6).
        x = paddle.base.dygraph.base._convert_into_variable(x)
    name = _dtype_name(x)
    # The static wrappers refuse small integers, each a different few.
    if name in ('uint8', 'int8', 'int16'):
        return x.astype('int32')
    # concat_grad has no bfloat16 kernel on CPU (2.6 to 3.3).
    if name == 'bfloat16' and trainable:
        return x.astype('float32')
    return x


def _astype_if_other(x: Tensor, dtype: str) -> Tensor:
    return x if _dtype_name(x) == dtype else x.astype(dtype)


def _axis_sizes(x: Tensor) -> list[Any]:
    """Each axis of x as an int, or as a 0-D tensor if it is not known yet."""
    shape = list(x.shape)
    if -1 not in shape:
        return shape
    # shape has no 16-bit kernels on CPU (2.6 to 3.3).
    if _dtype_name(x) in ('float16', 'bfloat16'):
        x = x.astype('bool')
    sizes = paddle.shape(x).astype('int64')
    return [sizes[i] if n == -1 else n for i, n in enumerate(shape)]


def _zeros_beside(x: Tensor, shape: Sequence[Any]) -> Tensor:
    if in_dynamic_mode():
        if 0 not in shape:
            return _C_ops.full(shape, 0, x.dtype, x.place)
        # Autograd drops a gradient that has no storage behind it (2.6).
        zeros = _C_ops.full([1], 0, x.dtype, x.place)
        zeros.get_tensor()._set_dims(list(shape))
        return zeros
    zeros = paddle.zeros(list(shape), x.dtype)
    # The second derivative of concat crashes on a constant input (3.0 to 3.3).
    zeros.stop_gradient = x.stop_gradient
    return zeros


@functools.cache
def _concat_takes_empty_inputs() -> bool:
    with paddle.base.dygraph.guard():
        try:
            paddle.concat([paddle.zeros([0, 1])] * 2, axis=1)
        except ValueError:
            return False
    return True


def _concat_op(parts: Sequence[Tensor], axis: int) -> Tensor:
    if in_dynamic_mode() or in_pir_mode():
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


def _concat_may_crash(shapes: Iterable[Sequence[int]]) -> bool:
    # If every part turns out to be empty, concat crashes (2.6 and 3.0), unless
    # it joins fewer than ten parts along the first axis.
    has_data = any(min(shape) > 0 for shape in shapes)
    return not has_data and not _concat_takes_empty_inputs()


def _swap_with_first(x: Tensor, axis: int) -> Tensor:
    if axis == 0:
        return x
    order = list(range(len(x.shape)))
    order[0], order[axis] = axis, 0
    return paddle.transpose(x, order)


def _concat_parts(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Concatenate into a new tensor; any or all of the parts may be empty."""
    if not _concat_may_crash(part.shape for part in parts):
        return _concat_op(parts, axis)
    parts = [_swap_with_first(part, axis) for part in parts]
    while len(parts) > 9:
        groups = range(0, len(parts), 9)
        parts = [_concat_op(parts[i : i + 9], 0) for i in groups]
    return _swap_with_first(_concat_op(parts, 0), axis)


def _concat_zeros(
    x: Tensor, sizes: Sequence[Any], axis: int, before: Any, after: Any
) -> Tensor:
    """Put zeros on both sides of one axis of x, whose axes are `sizes`."""
    sizes, known = list(sizes), list(x.shape)
    known[axis] = max(
        n for n in (known[axis], before, after) if isinstance(n, int)
    )
    # The zeros are made swapped: oneDNN cannot transpose empty ones (3.0).
    swap = axis if _concat_may_crash([known]) else 0
    sizes[0], sizes[swap] = sizes[swap], sizes[0]
    axis -= swap

    def zeros(amount: Any) -> list[Tensor]:
        if isinstance(amount, int) and amount == 0:
            return []
        return [_zeros_beside(x, [*sizes[:axis], amount, *sizes[axis + 1 :]])]

    parts = [*zeros(before), _swap_with_first(x, swap), *zeros(after)]
    return _swap_with_first(_concat_op(parts, axis), swap)


def _has_pad_kernel(x: Tensor) -> bool:
    return x.element_size() >= 4


def _has_crop_kernel(x: Tensor) -> bool:
    size = x.element_size()  # Far cheaper to ask than the dtype.
    return size == 4 or (size == 8 and not x.is_complex())
