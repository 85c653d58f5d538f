"""Products, quotients and negation, for every dtype."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import paddle

from ..._paddle import graph
from ..._paddle.constants import constant
from ..._paddle.releases import release
from ..._paddle.tensors import as_dtype, dtype_name
from .moves import concat, swap
from .operands import same_batch, tied

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    Product = Callable[[Tensor, Tensor], Tensor]

# sampled_product works in chunks of this many elements, to bound its memory.
_MOST_GATHERED = 2**20


def _complex_product(product: Product, x: Tensor, y: Tensor) -> Tensor:
    """Return product(x, y) for complex inputs, from four real products."""
    a, b, c, d = x.real(), x.imag(), y.real(), y.imag()
    return paddle.complex(
        product(a, c) - product(b, d), product(a, d) + product(b, c)
    )


def _digits(x: Tensor, bits: int, count: int) -> list[Tensor]:
    """Return `count` digits of x in base 2**bits, as float64, lowest first.

    Only the highest digit may be negative.
    """
    rest, digits = x.astype('int64'), []
    for i in range(count):
        part = rest
        if i < count - 1:
            part = paddle.remainder(rest, constant([2 ** (bits * (i + 1))], x))
            rest = rest - part
        # Shift in float64, because paddle2onnx exports floor_divide inexactly.
        digits.append(part.astype('float64') * constant([0.5 ** (bits * i)], x))
    return digits


def _integer_product(
    product: Product, a: Tensor, b: Tensor, terms: int
) -> Tensor:
    """Return product(a, b) exactly, where each element sums `terms` products.

    Paddle's matmul rounds integers to float32, or has no kernel for them
    (integer-matmul.md). So each input is cut into digits that are small enough
    for float64 to sum their products exactly. Overflow wraps, as in NumPy.
    """
    bits = (53 - terms.bit_length()) // 2
    count = math.ceil((32 if dtype_name(a) == 'int32' else 64) / bits)
    base = constant([2**bits], a)
    left, right = (_digits(x, bits, count) for x in (a, b))
    # Powers of the base from `count` on overflow the dtype, and so add nothing.
    by_power = [
        functools.reduce(
            paddle.add,
            (
                product(left[i], right[power - i]).astype('int64')
                for i in range(power + 1)
            ),
        )
        for power in range(count)
    ]
    out = functools.reduce(lambda high, low: high * base + low, by_power[::-1])
    return out.astype(a.dtype)


def matmul(
    a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Return a @ b. The leading axes of a and b must be the same."""
    dtype, flags = dtype_name(a), (transpose_a, transpose_b)
    if 'int' in dtype:
        terms = max(a.shape[-1 - transpose_a], b.shape[-2 + transpose_b])
        return _integer_product(lambda a, b: matmul(a, b, *flags), a, b, terms)
    if paddle.in_dynamic_mode():
        return paddle.matmul(a, b, *flags)
    if 'complex' in dtype and not release.serves_complex_matmul:
        return _complex_product(lambda a, b: matmul(a, b, *flags), a, b)
    # Transpose first. If matmul transposes an input itself, paddle2onnx casts
    # that input to float32, and oneDNN gets an axis of size 1 wrong
    # (onednn-matmul-transpose.md).
    sides = (swap(x) if flag else x for x, flag in zip((a, b), flags))
    return paddle.matmul(*map(graph.unfused, sides))


def broadcast_matmul(a: Tensor, b: Tensor, *transposed: bool) -> Tensor:
    """Return a @ b, with the leading axes broadcast."""
    return matmul(*same_batch(a, b), *transposed)


def sparse_product(
    rows: Tensor, columns: Tensor, values: Tensor, x: Tensor, height: int
) -> Tensor:
    """Return S @ x, for the sparse matrix S with these entries and height.

    paddle.sparse.matmul has no CPU kernel, so this passes messages on a graph.
    """

    def real(values: Tensor, x: Tensor) -> Tensor:
        x, values = tied(x, values.unsqueeze(1))
        return paddle.geometric.send_ue_recv(
            x, values, columns, rows, 'mul', 'sum', height
        )

    if 'float16' in dtype_name(x):
        out = real(values.astype('float32'), x.astype('float32'))
        return as_dtype(out, dtype_name(x))
    if paddle.is_complex(x):
        return _complex_product(real, values, x)
    return real(values, x)


def sampled_product(
    rows: Tensor, columns: Tensor, left: Tensor, right: Tensor
) -> Tensor:
    """Return the elements of left @ right.H at the given rows and columns.

    This is the gradient of a sparse matrix's values. It needs eager mode.
    """
    dtype = dtype_name(left)
    if 'float16' in dtype:
        left, right = left.astype('float32'), right.astype('float32')
    count = max(1, _MOST_GATHERED // left.shape[1])
    parts = [
        paddle.index_select(left, rows[i : i + count])
        .multiply(paddle.index_select(right, columns[i : i + count]).conj())
        .sum(1)
        for i in range(0, len(rows), count)
    ]
    return as_dtype(concat(parts, 0), dtype)


def negative(x: Tensor) -> Tensor:
    """Return -x.

    Paddle negates with the scale op, which rounds large integers, and which the
    predictor may drop (3.0 to 3.3; onednn-lost-scale.md).
    """
    if paddle.in_dynamic_mode() and 'int' not in dtype_name(x):
        return -x
    return x * as_dtype(constant(-1, x), dtype_name(x))


def divide(x: Tensor, y: Tensor) -> Tensor:
    """Return x / y."""
    if paddle.is_complex(x):
        # The divide op squares a complex y, which may overflow (2.6 and 3.0).
        # So scale both inputs until y is about 1.
        size = graph.detached(paddle.maximum(y.real().abs(), y.imag().abs()))
        usable = paddle.logical_and(size > 0, paddle.isfinite(size))
        size = paddle.where(usable, size, paddle.ones_like(size))
        x, y = (
            paddle.complex(divide(z.real(), size), divide(z.imag(), size))
            for z in (x, y)
        )
    if paddle.in_dynamic_mode() or not release.runs_on_onednn(x):
        return x / y
    # In float32, the predictor may overwrite x (3.3; onednn-divide.md). The
    # float64 quotient rounds to the same value.
    return (x.astype('float64') / y.astype('float64')).astype('float32')
