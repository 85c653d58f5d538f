"""Ops of the older IR, where Paddle's own functions do not serve."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from . import private
from .tensors import dtype_name

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .types import Shape, Size

# The largest int32 that float32 holds. SOT rounds a constant to that (2.6).
_TO_THE_END = 2**31 - 128


def append_op(
    name: str, like: Tensor, inputs: dict[str, Any], attrs: dict[str, Any]
) -> Tensor:
    """Its result has the dtype of `like`."""
    helper = private.LayerHelper(name)
    out = helper.create_variable_for_type_inference(like.dtype)
    helper.append_op(
        type=name, inputs=inputs, outputs={'Out': out}, attrs=attrs
    )
    return out


def as_vector(sizes: Shape) -> Tensor:
    """Ints and 0-D tensors as one int32 tensor."""
    return paddle.concat(
        [
            paddle.full([1], n, 'int32')
            if isinstance(n, int)
            else n.reshape([1]).astype('int32')
            for n in sizes
        ]
    )


def concat_op(parts: Sequence[Tensor], axis: int) -> Tensor:
    """paddle.concat refuses the complex inputs that its kernel takes."""
    if parts[0].persistable:
        # A pass of the predictor crashes if no op produces the first input.
        parts = [paddle.assign(parts[0]), *parts[1:]]
    inputs = {'X': parts}
    shape = [max(sizes) for sizes in zip(*(part.shape for part in parts))]
    lengths = [part.shape[axis] for part in parts]
    shape[axis] = -1 if -1 in lengths else sum(lengths)
    if dtype_name(parts[0]) == 'float32':
        # oneDNN's concat crashes on empty inputs (onednn-empty-concat.md).
        inputs['AxisTensor'] = [paddle.full([1], axis, 'int32')]
    out = append_op('concat', parts[0], inputs, {'axis': axis})
    private.set_shape(out.desc, shape)
    return out


def slice_op(x: Tensor, axis: int, start: Size, end: Size) -> Tensor:
    if dtype_name(x) != 'float32' or not isinstance(end, int):
        return paddle.slice(x, [axis], [start], [end])
    # oneDNN's slice permutes the axes of a channels-last tensor. If an earlier
    # op did, an end that counts from the front would hide the wrong size.
    stop = end if x.shape[axis] == -1 else (end - x.shape[axis] or _TO_THE_END)
    out = paddle.slice(x, [axis], [start], [paddle.full([1], stop, 'int32')])
    shape = [*x.shape[:axis], end - start, *x.shape[axis + 1 :]]
    private.set_shape(out.desc, shape)
    return out


def split_op(x: Tensor, sections: list[int], axis: int) -> list[Tensor]:
    """A split that stays off oneDNN, by taking its axis as a tensor.

    oneDNN's would cut a channels-last tensor along the wrong axis (2.6;
    onednn-layout.md).
    """
    helper = private.LayerHelper('split')
    parts = [
        helper.create_variable_for_type_inference(x.dtype) for _ in sections
    ]
    helper.append_op(
        type='split',
        inputs={'X': x, 'AxisTensor': paddle.full([1], axis, 'int32')},
        outputs={'Out': parts},
        attrs={'sections': sections, 'axis': axis},
    )
    for part, size in zip(parts, sections):
        private.set_shape(
            part.desc, [*x.shape[:axis], size, *x.shape[axis + 1 :]]
        )
    return parts
