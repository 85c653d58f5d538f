"""Pad with a constant in a graph, using either concat or pad3d.

Usually the input is concatenated with constant tensors (by_concat.py). Paddle's
pad3d op (by_pad3d.py) is used where concat would be wrong or slow.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from .._paddle import fills, graph, old_ir, onednn, private
from .._paddle.private import C_ops
from .._paddle.releases import release
from .._paddle.sizes import are_ints, declare_shape, is_zero
from .._paddle.tensors import as_dtype, dtype_name
from . import by_concat, by_pad3d
from .amounts import padded_axes, padded_shape

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill


def pad_in_graph(
    x: Tensor, amounts: Amounts, value: Fill, strict: bool, channels_last: bool
) -> Tensor:
    """Return x padded by a (before, after) pair for each axis.

    The declared sizes of x are not built into the graph as constants, because
    Paddle lets a model run on inputs of other sizes.

    If `strict` is true, the graph raises at run time when negative amounts
    remove more elements than an axis has.
    """

    def build(x: Tensor) -> Tensor:
        wide = graph.operand(x)
        if all(map(is_zero, amounts)):
            out = _copy(wide)
        elif data_format := _pad3d_format(wide, amounts, value, channels_last):
            out = by_pad3d.build(wide, amounts, value, strict, data_format)
        else:
            out = by_concat.build(wide, amounts, value, strict)
            if channels_last and release.needs_onednn_guards(out):
                # A channels-last convolution misreads a tensor that comes
                # straight from oneDNN's concat (Paddle 3.0 to 3.3;
                # onednn-layout.md). So copy it with assign. oneDNN does not
                # implement assign, so the copy has Paddle's ordinary layout.
                out = paddle.assign(out)
        declare_shape(out, padded_shape(x.shape, amounts))
        return as_dtype(out, dtype_name(x))

    return graph.open_to_gradients(build, x)


def _pad3d_format(
    x: Tensor, amounts: Amounts, value: Fill, channels_last: bool
) -> str | None:
    """Return the data format to run pad3d in, or None to use concat."""
    if not by_pad3d.supports(x, value):
        return None
    # After a channels-last op, such as an NHWC convolution, oneDNN may read the
    # axes of a concat in the wrong order (Paddle 2.6 to 3.3; onednn-layout.md).
    # So in such a graph use pad3d, as Paddle's own layers do. The network then
    # behaves as it does without this package.
    if by_pad3d.fits(amounts, 'NDHWC') and onednn.graph_is_channels_last():
        return 'NDHWC'
    if private.in_pir_mode():
        prefers_pad3d = _is_faster_than_concat(x, amounts, value)
    else:
        prefers_pad3d = _suits_the_older_ir(x, amounts, channels_last)
    if not prefers_pad3d:
        return None
    formats = ['NCDHW'] if release.onednn_misreads_pad3d else ['NCDHW', 'NDHWC']
    return next((f for f in formats if by_pad3d.fits(amounts, f)), None)


def _is_faster_than_concat(x: Tensor, amounts: Amounts, value: Fill) -> bool:
    """Return whether to use pad3d in PIR, Paddle 3's graph format.

    pad3d is faster only on Paddle 3.0, and only if x has an unknown size. x may
    then be empty, and that release's concat crashes on empty inputs except
    along axis 0. So concat would need a slow transpose of the padded axis to
    the front.
    """
    if not (release.concat_crashes_if_empty and -1 in x.shape):
        return False
    # Keep concat for integers. In an ONNX export, pad3d becomes the Pad op,
    # which accepts integer tensors only from opset 11 on.
    is_float = 'float' in dtype_name(x)
    return is_float and are_ints(amounts) and fills.is_plain(value)


def _suits_the_older_ir(
    x: Tensor, amounts: Amounts, channels_last: bool
) -> bool:
    """Return whether to use pad3d in Paddle 2.6's graph format.

    pad3d is preferred there for the sake of PaddleSlim, the model compression
    tool. PaddleSlim can prune the channels of a tensor that passes through
    pad3d, but not of a tensor that passes through concat.
    """
    if channels_last:
        return True
    if -1 in x.shape:
        # Use pad3d only if every amount is an int. An amount that is a tensor
        # may be negative at run time, and pad3d gets negative amounts wrong in
        # oneDNN and in Paddle Lite.
        return are_ints(amounts)
    # If the channel axis (axis 1) is padded, PaddleSlim cannot prune with
    # either op. So use concat, which is faster.
    return 1 not in padded_axes(amounts)


def _copy(x: Tensor) -> Tensor:
    """Return a copy of x, made by a cast to the dtype that x already has.

    paddle.assign has two problems in the predictor, Paddle's inference engine.
    Its output may share memory with x. It also drops the tag that marks x as
    channels-last, so the next oneDNN op reads the axes in the wrong order
    (onednn-layout.md).
    """
    if private.in_pir_mode():
        return C_ops.cast(x, x.dtype)
    dtypes = {'in_dtype': x.dtype, 'out_dtype': x.dtype}
    return old_ir.append_op('cast', x, {'X': x}, dtypes)
