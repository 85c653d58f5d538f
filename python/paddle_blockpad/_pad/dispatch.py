"""Send a pad to the C++ extension, to eager mode or to a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle
from paddle import in_dynamic_mode

from .._paddle import autocast, old_ir, private
from .._paddle.eager import full
from .._paddle.graph_size import counted_as_one_op
from .._paddle.to_static import as_paddle_function
from ..native import chosen
from .arguments import SKIPPED_AXES, check_crops, read_call
from .eager import pad_eagerly
from .fill import read_fill
from .graph import pad_in_graph

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Padding


@as_paddle_function
def zero_pad(
    x: Tensor | None,
    input: Tensor | None,
    padding: Padding,
    data_format: str,
    n_dim: int,
    mode: str,
    value: Fill,
    name: str | None,
) -> Tensor:
    """Run the forward pass of a ZeroPad layer.

    `mode` and `value` are normally 'constant' and 0. They are parameters
    because a subclass of the layer may set them to something else.
    """
    if input is not None:
        if x is not None:
            raise ValueError("Pass 'x' or its alias 'input', but not both.")
        x = input
    if mode != 'constant':
        options = mode, value, data_format
        return paddle.nn.functional.pad(x, padding, *options, name=name)
    if (extension := chosen.extension) and in_dynamic_mode():
        # Try the C++ extension before checking the arguments in Python, to save
        # time. It does its own checks, and returns None for a call that it does
        # not handle. The Python code below then takes over.
        if (skipped := SKIPPED_AXES.get((n_dim, data_format))) is not None:
            out = extension.pad_last_axes(x, padding, skipped, value)
            if out is not None:
                return out
    with counted_as_one_op():
        amounts, pad3d_format = read_call(x, padding, data_format, n_dim)
        fill = read_fill(value, x, 'pad3d')
        return pad_axes(x, amounts, fill, pad3d_format, name)


def pad_axes(
    x: Tensor,
    amounts: Amounts,
    value: Fill | None,
    pad3d_format: str | None,
    name: str | None,
    strict: bool = True,
    stock_op: str | None = None,
) -> Tensor:
    """Return x padded by a (before, after) pair for each axis.

    Args:
        value: The padding value, or None for 0. It may be a tensor only in a
            graph.
        pad3d_format: The data format if Paddle's own code would run its pad3d
            op for this call, and otherwise None.
        name: The name for the result. It is used only in the older graph
            format, that of Paddle 2.6.
        strict: Whether to raise if negative amounts remove more elements than x
            has. If false, the excess is removed from the padding on the other
            side. For example, (before=-5, after=4) on an axis of size 3 removes
            all 3 elements and 2 of the 4 padding values.
        stock_op: The op that Paddle's own code would run, 'pad' or 'pad3d'.
            Under auto_cast, x is cast as the input of that op would be.
    """
    if (extension := chosen.extension) and in_dynamic_mode():
        fill = None if value is None else full(x, [1], value)
        if (out := extension.pad(x, amounts, fill)) is not None:
            return out
    if autocast.is_on():
        x = autocast.cast(x, stock_op)
        with autocast.suspended():
            return pad_axes(x, amounts, value, pad3d_format, name, strict)
    value = 0.0 if value is None else value
    if in_dynamic_mode():
        if min(amounts) < 0:
            check_crops(x, amounts, strict)
        return pad_eagerly(x, amounts, value, pad3d_format)
    check_crops(x, amounts, strict)
    channels_last = pad3d_format in ('NLC', 'NHWC', 'NDHWC')
    out = pad_in_graph(x, amounts, value, strict, channels_last)
    if name and not private.in_pir_mode():
        return old_ir.named(out, name)
    return out
