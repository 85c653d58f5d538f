"""Paddle's linear algebra, for the dtypes and sizes that it leaves out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from . import graph
from .kernels import ops_for
from .tensors import as_dtype, dtype_name, is_eager

if TYPE_CHECKING:
    from paddle import Tensor


def for_products(x: Tensor) -> Tensor:
    """x in a dtype that a product takes on its device."""
    if {'matmul_v2', 'index_select'} <= ops_for(x):
        return x
    return x.astype('float32' if 'float' in dtype_name(x) else 'int64')


def take_rows(x: Tensor, rows: Any) -> Tensor:
    # gather is several times faster, but lacks complex numbers (2.6).
    take = paddle.gather if 'gather' in ops_for(x) else paddle.index_select
    return take(
        x, paddle.to_tensor(rows, place=x.place if is_eager(x) else None)
    )


def join_rows(parts: list[Tensor]) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    return (paddle.concat if paddle.in_dynamic_mode() else graph.concat)(
        parts, 0
    )


def sparse_product(
    rows: Tensor, columns: Tensor, values: Tensor, x: Tensor, height: int
) -> Tensor:
    """A COO matrix times x. paddle.sparse.matmul has no CPU kernel."""

    def real(values: Tensor, x: Tensor) -> Tensor:
        return paddle.geometric.send_ue_recv(
            x, values.unsqueeze(1), columns, rows, 'mul', 'sum', height
        )

    if 'float16' in dtype_name(x):
        out = real(values.astype('float32'), x.astype('float32'))
        return as_dtype(out, dtype_name(x))
    if not paddle.is_complex(x):
        return real(values, x)
    a, b, c, d = values.real(), values.imag(), x.real(), x.imag()
    return paddle.complex(real(a, c) - real(b, d), real(a, d) + real(b, c))


def _real_form(a: Tensor) -> Tensor:
    """A real matrix that acts as the complex one does. No solver takes that."""
    real, imag = a.real(), a.imag()
    halves = paddle.concat([real, -imag], -1), paddle.concat([imag, real], -1)
    return paddle.concat(halves, -2)


def solve(a: Tensor, b: Tensor) -> Tensor:
    if not paddle.is_complex(a):
        return paddle.linalg.solve(a, b)
    out = solve(_real_form(a), paddle.concat([b.real(), b.imag()], -2))
    return paddle.complex(*paddle.split(out, 2, -2))


def inverse(a: Tensor) -> Tensor:
    if not paddle.is_complex(a):
        return paddle.linalg.inv(a)
    columns = paddle.split(inverse(_real_form(a)), 2, -1)[0]
    return paddle.complex(*paddle.split(columns, 2, -2))


def total_slogdet(a: Tensor) -> tuple[Tensor, Tensor]:
    """Of all the matrices in a together.

    Paddle's slogdet forms the determinant first, which overflows.
    """
    if paddle.is_complex(a):
        real_sign, twice = total_slogdet(_real_form(a))
        roots = paddle.linalg.eigvals(a.detach())
        angle = paddle.atan2(roots.imag(), roots.real()).sum()
        parts = real_sign * angle.cos(), real_sign * angle.sin()
        return paddle.complex(*parts), twice / 2
    factors, pivots = paddle.linalg.lu(a)
    diagonal = paddle.diagonal(factors, axis1=-2, axis2=-1)
    unmoved = paddle.arange(1, a.shape[-1] + 1, dtype=pivots.dtype)
    swaps = 1 - 2 * (pivots != unmoved).astype(a.dtype)
    sign = (diagonal.detach().sign() * swaps).prod()
    return sign, diagonal.abs().log().sum()
