"""Convert the `value` that a user gives into the element that a pad adds."""

from __future__ import annotations

import ctypes
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._paddle import graph
from .._paddle.releases import release
from .._paddle.tensors import describe, dtype_name, is_eager, kind_of

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Fill


def _is_zero(number: float) -> bool:
    return number == 0 and math.copysign(1, number) > 0


def read_fill(value: Any, x: Tensor, op: str) -> Fill | None:
    """Return the padding value for x, or None if it is +0.0.

    `op` is the op that Paddle's own F.pad would run, 'pad' or 'pad3d'. Up to
    Paddle 3.2, pad3d rounds the value to float32 unless x holds integers, so
    this function does too. For 'pad', the value is not rounded to float32.

    In a graph, this function rounds exactly as it does in eager mode. That
    differs from Paddle, whose graphs round every value to float32.
    """
    if value is None or (type(value) in (int, float) and _is_zero(value)):
        return None
    dtype = dtype_name(x)
    rounds = op == 'pad3d' and release.pad3d_rounds_its_fill
    rounds = rounds and 'int' not in dtype
    if kind_of(value) == 'dense' and not is_eager(value):
        if not set(value.shape) <= {1, -1}:
            raise ValueError(
                f'value must have one element, but got shape {value.shape}.'
            )
        value = graph.detached(value).reshape([1])
        return value.astype('float32') if rounds else value
    if getattr(value, 'ndim', 0) and math.prod(value.shape) == 1:
        # Extract the number first, because from NumPy 2.4 on, float() refuses
        # an array of shape [1].
        value = value.item()
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise TypeError(
            'value must be a real number, or a Tensor of one, but got '
            f'{describe(value)}.'
        ) from None
    if dtype == 'int64' and 2**53 <= abs(number) <= 2**63:
        # Return an int, because a float cannot hold every integer above 2**53.
        # Clamp it to the range of int64.
        return min(max(int(value), -(2**63)), 2**63 - 1)
    return None if _is_zero(number) else _element(number, dtype, rounds)


def _element(number: float, dtype: str, rounds: bool) -> float:
    # Round with ctypes, because a NumPy conversion takes longer than padding a
    # small tensor.
    if dtype == 'float32':
        return ctypes.c_float(number).value
    with np.errstate(all='ignore'):
        element = np.array(number, 'float32' if rounds else 'float64')
        # Skip bfloat16, which NumPy lacks, and the complex dtypes. paddle.full
        # converts the value to those dtypes later.
        if dtype != 'bfloat16' and 'complex' not in dtype:
            element = element.astype(dtype)
    return float(element)
