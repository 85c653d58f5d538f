"""Build ops in the older IR, the graph format of Paddle 2.6 and .pdmodel files.

"IR" means intermediate representation. This module adds most ops to the graph
directly, because functions such as paddle.concat refuse some inputs that the
ops accept.

It also keeps concat, slice and split off oneDNN, a CPU library whose float32
kernels have bugs. An op has named inputs, such as 'X' and 'AxisTensor', and
Paddle's inference engine picks a kernel by the dtype of the input whose name
comes first in the alphabet. 'AxisTensor' comes before 'X', so passing the axis
as an int32 tensor avoids oneDNN's float32 kernel. For slice, an int32 tensor
for the end position has the same effect.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from . import private
from .tensors import dtype_name

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .types import Shape, Size


def append_op(
    name: str, like: Tensor, inputs: dict[str, Any], attrs: dict[str, Any]
) -> Tensor:
    """Add an op to the graph, and return its result, in the dtype of `like`."""
    helper = private.LayerHelper(name)
    out = helper.create_variable_for_type_inference(like.dtype)
    helper.append_op(
        type=name, inputs=inputs, outputs={'Out': out}, attrs=attrs
    )
    return out


def as_vector(sizes: Shape) -> Tensor:
    """Join ints and 0-D tensors into a 1-D int32 tensor.

    The rest of this module is only for the older IR. This function also works
    in PIR, the graph format of Paddle 3.
    """
    return paddle.concat(
        [
            paddle.full([1], n, 'int32')
            if isinstance(n, int)
            else n.reshape([1]).astype('int32')
            for n in sizes
        ]
    )


def concat_op(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Concatenate like paddle.concat, but also accept complex tensors."""
    if parts[0].persistable:
        # The predictor crashes while optimising a concat whose first input is a
        # parameter. So replace the parameter with a copy.
        parts = [paddle.assign(parts[0]), *parts[1:]]
    inputs = {'X': parts}
    shape = [max(sizes) for sizes in zip(*(part.shape for part in parts))]
    lengths = [part.shape[axis] for part in parts]
    shape[axis] = -1 if -1 in lengths else sum(lengths)
    if dtype_name(parts[0]) == 'float32':
        # Pass the axis as a tensor, because the predictor then does not run
        # this op on oneDNN. oneDNN's concat crashes on empty inputs
        # (onednn-empty-concat.md).
        inputs['AxisTensor'] = [paddle.full([1], axis, 'int32')]
    out = append_op('concat', parts[0], inputs, {'axis': axis})
    private.set_shape(out.desc, shape)
    return out


def pad3d_op(x: Tensor, paddings: Any, data_format: str) -> Tensor:
    """Pad x with zeros. `paddings` is a list of 6 ints, or an int32 tensor."""
    inputs = {'X': x}
    attrs = {'mode': 'constant', 'value': 0.0, 'data_format': data_format}
    if not isinstance(paddings, list):
        inputs['Paddings'], paddings = paddings, []
    return append_op('pad3d', x, inputs, {'paddings': paddings, **attrs})


def slice_op(x: Tensor, axis: int, start: Size, end: Size) -> Tensor:
    """Return x sliced from `start` to `end` along one axis.

    For float32, pass `end` as a tensor, which keeps the op off the CPU library
    oneDNN at inference. oneDNN's slice mixes up the axes of a channels-last
    tensor (Paddle 2.6; onednn-layout.md).
    """
    if dtype_name(x) != 'float32' or not isinstance(end, int):
        return paddle.slice(x, [axis], [start], [end])
    out = paddle.slice(x, [axis], [start], [paddle.full([1], end, 'int32')])
    shape = [*x.shape[:axis], end - start, *x.shape[axis + 1 :]]
    private.set_shape(out.desc, shape)
    return out


def split_op(x: Tensor, sections: Shape, axis: int) -> list[Tensor]:
    """Return x split along one axis into parts of the lengths `sections`.

    Pass `axis` as a tensor, which keeps the op off the CPU library oneDNN at
    inference. oneDNN's split cuts a channels-last tensor along the wrong axis
    (Paddle 2.6; onednn-layout.md).
    """
    helper = private.LayerHelper('split')
    parts = [
        helper.create_variable_for_type_inference(x.dtype) for _ in sections
    ]
    inputs = {
        'X': x,
        'AxisTensor': as_vector([axis]),
        'SectionsTensorList': [as_vector([n]) for n in sections],
    }
    known = [n if isinstance(n, int) else -1 for n in sections]
    # The sections and the axis are already in `inputs`, as tensors. Give them
    # as attributes too, because Paddle Lite reads them from the attributes.
    attrs = {'sections': known, 'axis': axis}
    helper.append_op(
        type='split', inputs=inputs, outputs={'Out': parts}, attrs=attrs
    )
    for part, size in zip(parts, known):
        shape = [*x.shape[:axis], size, *x.shape[axis + 1 :]]
        private.set_shape(part.desc, shape)
    return parts


def named(x: Tensor, name: str) -> Tensor:
    """Return x renamed to match the `name` argument of a Paddle function.

    For example, with name='pad', Paddle calls the first output 'pad.tmp_0'.
    """
    unique = paddle.utils.unique_name.generate(f'{name}.tmp')
    return private.rename_variable(x.block, x.name, unique)
