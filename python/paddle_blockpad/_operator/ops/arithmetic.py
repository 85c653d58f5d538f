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
from .operands import equally_trainable, same_batch

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    Product = Callable[[Tensor, Tensor], Tensor]

# sampled_product gathers at most this many elements of an input at a time, to
# limit its memory use.
_MOST_GATHERED = 2**20


def _complex_product(product: Product, x: Tensor, y: Tensor) -> Tensor:
    """Return product(x, y) for complex inputs, from four real products."""
    a, b, c, d = x.real(), x.imag(), y.real(), y.imag()
    return paddle.complex(
        product(a, c) - product(b, d), product(a, d) + product(b, c)
    )


def _digits(x: Tensor, bits: int, count: int) -> list[Tensor]:
    """Split the integers x into `count` digits in base `2**bits`.

    The digits are float64 tensors, least significant first. Only the last one
    can be negative.
    """
    rest, digits = x.astype('int64'), []
    for i in range(count):
        part = rest
        if i < count - 1:
            part = paddle.remainder(rest, constant([2 ** (bits * (i + 1))], x))
            rest = rest - part
        # Divide by `2**(bits * i)` in float64 and not with floor_divide,
        # because paddle2onnx exports floor_divide inexactly.
        digits.append(part.astype('float64') * constant([0.5 ** (bits * i)], x))
    return digits


def _integer_product(
    product: Product, a: Tensor, b: Tensor, terms: int
) -> Tensor:
    """Return the exact matrix product of the integer tensors `a` and `b`.

    Paddle's matmul rounds integers to float32, or has no kernel for them
    (integer-matmul.md). So split the integers into digits, and multiply the
    digits in float64, as in long multiplication. Overflow wraps around, as in
    NumPy.

    `product` is the matrix product to apply to the float64 digits. `terms` is
    the length of the axis that `product` sums over.
    """
    # float64 is exact up to 2**53. Make the digits so small that a sum of
    # `terms` products of two digits stays below that limit.
    bits = (53 - terms.bit_length()) // 2
    count = math.ceil((32 if dtype_name(a) == 'int32' else 64) / bits)
    base = constant([2**bits], a)
    left, right = (_digits(x, bits, count) for x in (a, b))
    # `by_power[p]` is the coefficient of `base**p` in the product. Powers with
    # `p >= count` are skipped, because they wrap around to 0 in this dtype.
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
    """Return `a @ b`. Both inputs must have the same batch axes."""
    dtype, flags = dtype_name(a), (transpose_a, transpose_b)
    if 'int' in dtype:
        terms = max(a.shape[-1 - transpose_a], b.shape[-2 + transpose_b])
        return _integer_product(lambda a, b: matmul(a, b, *flags), a, b, terms)
    if paddle.in_dynamic_mode():
        return paddle.matmul(a, b, *flags)
    if 'complex' in dtype and not release.serves_complex_matmul:
        return _complex_product(lambda a, b: matmul(a, b, *flags), a, b)
    # Transpose with a separate op, because matmul's transpose flags have two
    # faults. paddle2onnx casts a flagged input to float32. And with a flag set,
    # oneDNN mishandles an axis of size 1 (onednn-matmul-transpose.md).
    sides = (swap(x) if flag else x for x, flag in zip((a, b), flags))
    return paddle.matmul(*map(graph.unfused, sides))


def broadcast_matmul(a: Tensor, b: Tensor, *transposed: bool) -> Tensor:
    """Return a @ b, with the leading axes broadcast."""
    return matmul(*same_batch(a, b), *transposed)


def sparse_product(
    rows: Tensor, columns: Tensor, values: Tensor, x: Tensor, height: int
) -> Tensor:
    """Return `S @ x`, where `S[rows[i], columns[i]]` is `values[i]`.

    The sparse matrix S has `height` rows. paddle.sparse.matmul has no CPU
    kernel, so this uses send_ue_recv, an op for graph neural networks. For each
    i, it adds `values[i] * x[columns[i]]` to row `rows[i]` of the output.
    """

    def real(values: Tensor, x: Tensor) -> Tensor:
        x, values = equally_trainable(x, values.unsqueeze(1))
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
    """Return `(left @ right.H)[rows, columns]`, without the full product.

    This function works only in eager mode. The backward pass of a sparse
    product calls it to get the gradient of the sparse matrix's values.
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

    Paddle computes -x with the `scale` op, which has two faults. It rounds
    large integers, and the inference predictor may drop it from a graph (Paddle
    3.0 to 3.3; onednn-lost-scale.md). So for integers, and in a graph, multiply
    by a tensor that holds -1 instead.
    """
    if paddle.in_dynamic_mode() and 'int' not in dtype_name(x):
        return -x
    return x * as_dtype(constant(-1, x), dtype_name(x))


def divide(x: Tensor, y: Tensor) -> Tensor:
    """Return x / y."""
    if paddle.is_complex(x):
        # Paddle's divide squares a complex y, and the square of a large y would
        # overflow (Paddle 2.6 and 3.0). So first divide both x and y by `size`,
        # which makes |y| about 1 and leaves x / y unchanged.
        size = graph.detached(paddle.maximum(y.real().abs(), y.imag().abs()))
        usable = paddle.logical_and(size > 0, paddle.isfinite(size))
        size = paddle.where(usable, size, paddle.ones_like(size))
        x, y = (
            paddle.complex(divide(z.real(), size), divide(z.imag(), size))
            for z in (x, y)
        )
    if paddle.in_dynamic_mode() or not release.needs_onednn_guards(x):
        return x / y
    # Divide in float64, because in float32 the inference predictor may
    # overwrite x (Paddle 3.3; onednn-divide.md). Casting back to float32 gives
    # the same quotient as a float32 division.
    return (x.astype('float64') / y.astype('float64')).astype('float32')
