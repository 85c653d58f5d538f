"""Check the arguments, and pick the kernel, eager mode or a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle
from paddle import in_dynamic_mode

from .._paddle import autocast
from .._paddle.eager import full
from .._paddle.graph_size import one_op
from .._paddle.to_static import one_call
from ..native import chosen
from . import eager, graph
from .arguments import SKIPPED_AXES, Layout, check_crops, read_call
from .fill import read_fill

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Padding


@one_call
def zero_pad(
    x: Tensor | None,
    input: Tensor | None,
    padding: Padding,
    data_format: str,
    n_dim: int,
    mode: str,
    value: Fill,
) -> Tensor:
    """The forward pass of the layers. A subclass may set `mode` or `value`."""
    if input is not None:
        if x is not None:
            raise ValueError("Pass 'x' or its alias 'input', but not both.")
        x = input
    if mode != 'constant':
        return paddle.nn.functional.pad(x, padding, mode, value, data_format)
    if (kernel := chosen.kernel) and in_dynamic_mode():
        # The usual call needs no check in Python; the kernel declines others.
        if (skipped := SKIPPED_AXES.get((n_dim, data_format))) is not None:
            out = kernel.pad_last_axes(x, padding, skipped, value)
            if out is not None:
                return out
    with one_op():
        amounts, layout = read_call(x, padding, data_format, n_dim)
        return pad_axes(x, amounts, layout, read_fill(value, x, 'pad3d'))


def pad_axes(
    x: Tensor,
    amounts: Amounts,
    layout: Layout,
    value: Fill | None = None,
    strict: bool = True,
    op: str | None = None,
) -> Tensor:
    """Pad each axis by a checked pair, with `value` or else with zeros.

    Only in a graph may the value be a tensor. Unless `strict`, a crop may reach
    into the fill opposite. auto_cast treats the call as stock's `op`.
    """
    if (kernel := chosen.kernel) and in_dynamic_mode():
        fill = None if value is None else full(x, [1], value)
        if (out := kernel.pad(x, amounts, fill)) is not None:
            return out
    if autocast.is_on():
        x = autocast.cast(x, op)
        with autocast.suspended():
            return pad_axes(x, amounts, layout, value, strict)
    value = 0.0 if value is None else value
    if in_dynamic_mode():
        if min(amounts) < 0:
            check_crops(x, amounts, strict)
        return eager.pad(x, amounts, value)
    check_crops(x, amounts, strict)
    return graph.pad(x, amounts, value, layout, strict)
