"""Pad in eager mode with the same op that Paddle's own F.pad would run.

The speed of this package's padding has only been measured on the CPU. So
tensors on other devices, and distributed tensors, are padded with Paddle's op
whenever that op gives the right result.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._paddle.eager import MAX_RANK
from .._paddle.kernels import ops_for
from .._paddle.private import C_ops
from .._paddle.tensors import dtype_name, needs_gradient
from .amounts import padded_shape, pair_of
from .originals import stock_pad

if TYPE_CHECKING:
    from paddle import Tensor


def pad_if_right(
    x: Tensor, amounts: list[int], value: float, pad3d_format: str | None
) -> Tensor | None:
    """Pad x with Paddle's pad or pad3d op, if that gives the right result.

    Return None if the op would fail or be wrong for these arguments.
    """
    if 0 in x.shape or 0 in padded_shape(x.shape, amounts):
        return None
    if value != 0 and needs_gradient(x):
        # Paddle's ops would wrongly put `value` into the second derivative
        # (pad-second-derivative.md).
        return None
    if pad3d_format is None:
        fits = min(amounts) >= 0 and x.ndim <= MAX_RANK and 'pad' in ops_for(x)
        return C_ops.pad(x, amounts, value) if fits else None
    # pad3d takes `value` as a float32, which may round an integer above 2**24.
    # So do not use pad3d to pad an integer tensor with such a value.
    if 'pad3d' not in ops_for(x) or (
        'int' in dtype_name(x) and abs(value) > 2**24
    ):
        return None
    spatial = [a for a, c in enumerate(pad3d_format) if c not in 'NC']
    pairs = [n for axis in reversed(spatial) for n in pair_of(amounts, axis)]
    return stock_pad(x, pairs, 'constant', value, pad3d_format)
