"""Exact products of integer matrices.

Paddle's matmul casts integers to float32 (integer-matmul.md), or has no kernel
for them. So each side is cut into digits so small that float64 sums their
products without rounding. Overflow wraps around, as in NumPy.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import paddle

from ..._paddle.constants import constant
from ..._paddle.tensors import dtype_name

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor


def _digits(x: Tensor, bits: int, count: int) -> list[Tensor]:
    """In float64, the lowest first. The highest alone may be negative."""
    rest, digits = x.astype('int64'), []
    for i in range(count):
        part = rest
        if i < count - 1:
            part = paddle.remainder(rest, constant([2 ** (bits * (i + 1))], x))
            rest = rest - part
        # Not by floor_divide, which paddle2onnx exports inexactly.
        digits.append(part.astype('float64') * constant([0.5 ** (bits * i)], x))
    return digits


def product(
    multiply: Callable[[Tensor, Tensor], Tensor],
    a: Tensor,
    b: Tensor,
    terms: int,
) -> Tensor:
    """multiply(a, b), each element of which is a sum of so many terms."""
    bits = (53 - terms.bit_length()) // 2
    count = math.ceil((32 if dtype_name(a) == 'int32' else 64) / bits)
    base = constant([2**bits], a)
    left, right = (_digits(x, bits, count) for x in (a, b))
    # Higher powers of the base are beyond the dtype.
    by_power = [
        functools.reduce(
            paddle.add,
            (
                multiply(left[i], right[power - i]).astype('int64')
                for i in range(power + 1)
            ),
        )
        for power in range(count)
    ]
    out = functools.reduce(lambda high, low: high * base + low, by_power[::-1])
    return out.astype(a.dtype)
