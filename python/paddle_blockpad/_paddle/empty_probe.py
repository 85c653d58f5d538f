"""An error, instead of a crash, if a served pad gets an empty input.

oneDNN's concat ends the process if all its inputs are empty (2.6 to 3.3;
onednn-empty-concat.md). Its scale raises instead, and the plain scale does
neither. So the fills' sizes are made to depend on scaling one element of x.

That probe takes as long as a small convolution. A pad does without it if only
the batch is in doubt, and an earlier pad has probed the same batch.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import paddle

from . import private
from .releases import release
from .sizes import sizes_of

if TYPE_CHECKING:
    from paddle import Tensor

    from .types import Shape, Size


# Ops whose result has the batch of their first input, or of their first two.
# Any other op just costs another probe.
_UNARY = (
    'conv2d conv3d depthwise_conv2d conv2d_transpose pool2d pool3d batch_norm '
    'batch_norm_ group_norm layer_norm dropout relu relu6 leaky_relu prelu elu '
    'gelu silu swish hardswish sigmoid tanh scale squeeze unsqueeze'
).split()
_BATCH_INPUTS = {
    **{f'pd_op.{name}': 1 for name in _UNARY},
    **{f'pd_op.{name}': 2 for name in ('add', 'subtract', 'multiply')},
}

# By program: the ids of the ops that end a pad, and so have a probed batch.
_probed: Any = weakref.WeakKeyDictionary()


def _probed_ops() -> set[int]:
    return _probed.setdefault(paddle.static.default_main_program(), set())


def mark_as_probed(padded: Tensor) -> None:
    """For the result of concat_fill, if its sizes came from probed_sizes."""
    if release.runs_on_onednn(padded) and private.in_pir_mode():
        _probed_ops().add(private.op_id(private.defining_op(padded)))


def _has_probed_batch(x: Tensor) -> bool:
    unknown = list(x.shape).count(-1)
    pending, seen = [x], set(_probed_ops())
    while pending:
        y = pending.pop()
        if min(y.shape, default=1) > 0:
            continue
        op = private.defining_op(y)
        if not op or y.shape[0] != -1 or list(y.shape).count(-1) != unknown:
            return False
        if private.op_id(op) not in seen:
            if op.name() not in _BATCH_INPUTS:
                return False
            seen.add(private.op_id(op))
            pending += private.operands(op)[: _BATCH_INPUTS[op.name()]]
    return True


def probed_sizes(x: Tensor, axis: int, pair: Shape) -> list[Size]:
    """sizes_of(x), for a pad that starts with this pair on this axis."""
    doubtful = {i for i, size in enumerate(x.shape) if size == -1}
    if axis and any(isinstance(n, int) and n > 0 for n in pair):
        doubtful.discard(axis)  # The fill has elements, even if x has none.
    if not doubtful or not release.runs_on_onednn(x):
        return sizes_of(x)
    if doubtful == {0} and private.in_pir_mode() and _has_probed_batch(x):
        return sizes_of(x)
    axes = list(range(x.ndim))
    corner = paddle.slice(x, axes, [0] * x.ndim, [1] * x.ndim)
    probe = paddle.shape(paddle.scale(corner, 2.0))
    return sizes_of(x, paddle.maximum(paddle.shape(x), probe))
