"""Paddle's linear algebra, for the dtypes and values that it leaves out.

Its solvers take no complex numbers, so those go through a real matrix that has
[[a, -b], [b, a]] for each a + bi.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

import paddle

from . import graph
from .any_mode import broadcast, concat, constant, reshape, split
from .kernels import listed_for
from .tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from paddle import Tensor


def for_arithmetic(dtype: str, like: Tensor) -> str:
    """A dtype that holds this one, and has products on the device of `like`."""
    if dtype == 'float32' or 'matmul_v2' in listed_for(like, dtype):
        return dtype
    return 'float32' if 'float' in dtype else 'int64'


def _aligned(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Two batches of matrices, in a form that Paddle broadcasts rightly.

    With different ranks, matmul's backward fails, and solve may take b for
    vectors. In a graph, an unknown size beside 1 counts as 1 (2.6 to 3.3;
    matmul-batch-rank.md).
    """
    if a.ndim != b.ndim:
        a, b = graph.lift(a, b.ndim), graph.lift(b, a.ndim)
    if paddle.in_dynamic_mode() or -1 not in [*a.shape[:-2], *b.shape[:-2]]:
        return a, b
    lead = broadcast(graph.sizes(a)[:-2], graph.sizes(b)[:-2])
    a, b = (graph.expand(x, [*lead, -1, -1]) for x in (a, b))
    return a, b


def matmul(a: Tensor, b: Tensor, *transposed: bool) -> Tensor:
    return paddle.matmul(*_aligned(a, b), *transposed)


def _tied(a: Tensor, b: Tensor) -> Iterable[Tensor]:
    """a and b as parts of one tensor, so that a backward pass wants both.

    If it wants just one, the backward of solve crashes, and that of
    send_ue_recv raises (2.6 to 3.3; one-sided-backward.md).
    """
    idle = paddle.in_dynamic_mode() and not paddle.is_grad_enabled()
    if idle or (a.stop_gradient and b.stop_gradient):
        return a, b
    shapes = graph.sizes(a), graph.sizes(b)
    both = concat([reshape(a, [-1]), reshape(b, [-1])], 0)
    ends = list(map(math.prod, shapes))
    if all(isinstance(end, int) for end in ends):
        return map(reshape, split(both, ends, 0), shapes)
    return map(reshape, (both[: ends[0]], both[ends[0] :]), shapes)


def sparse_product(
    rows: Tensor, columns: Tensor, values: Tensor, x: Tensor, height: int
) -> Tensor:
    """A COO matrix times x. paddle.sparse.matmul has no CPU kernel."""

    def real(values: Tensor, x: Tensor) -> Tensor:
        x, values = _tied(x, values.unsqueeze(1))
        return paddle.geometric.send_ue_recv(
            x, values, columns, rows, 'mul', 'sum', height
        )

    if 'float16' in dtype_name(x):
        out = real(values.astype('float32'), x.astype('float32'))
        return as_dtype(out, dtype_name(x))
    if not paddle.is_complex(x):
        return real(values, x)
    a, b, c, d = values.real(), values.imag(), x.real(), x.imag()
    return paddle.complex(real(a, c) - real(b, d), real(a, d) + real(b, c))


def _interleave(first: Tensor, second: Tensor, axis: int) -> Tensor:
    sizes = graph.sizes(first)
    sizes[axis] = 2 * sizes[axis]
    return paddle.stack([first, second], axis).reshape(sizes)


def _real_columns(a: Tensor) -> Tensor:
    return _interleave(a.real(), a.imag(), -2)


def _real_matrix(a: Tensor) -> Tensor:
    rotated = _interleave(-a.imag(), a.real(), -2)
    return _interleave(_real_columns(a), rotated, -1)


def _complex_columns(a: Tensor) -> Tensor:
    return paddle.complex(a[..., ::2, :], a[..., 1::2, :])


def solve(a: Tensor, b: Tensor) -> Tensor:
    if 'complex' in dtype_name(a):
        return _complex_columns(solve(_real_matrix(a), _real_columns(b)))
    return paddle.linalg.solve(*_tied(*_aligned(a, b)))


def inverse(a: Tensor) -> Tensor:
    if 'complex' in dtype_name(a):
        return _complex_columns(inverse(_real_matrix(a))[..., ::2])
    return paddle.linalg.inv(a)


def cholesky(a: Tensor) -> Tensor:
    if 'complex' in dtype_name(a):
        return _complex_columns(cholesky(_real_matrix(a))[..., ::2])
    return paddle.linalg.cholesky(a)


def _where(bad: Tensor, value: Tensor, a: Tensor) -> Tensor:
    if not paddle.is_complex(a):
        value = value.astype(a.dtype) + paddle.zeros_like(a)
        return paddle.where(bad.expand(graph.sizes(a)), value, a)
    return paddle.complex(
        *(_where(bad, value, x) for x in (a.real(), a.imag()))
    )


def passing_nan(
    function: Callable[..., Tensor], a: Tensor, *more: Tensor
) -> Tensor:
    """function(a, *more), and NaN for a matrix that holds one, as in NumPy.

    Paddle's solvers take such a matrix for singular, and raise.
    """
    # A saved model cannot hold a NaN as a constant, so this is the NaN (3.x).
    total = a.abs().detach().sum([-2, -1], keepdim=True)
    bad = paddle.isnan(total)
    out = function(_where(bad, constant(np.eye(a.shape[-1]), a), a), *more)
    return _where(bad, total, out)


def _phase(a: Tensor) -> Tensor:
    """The angle of the determinant of a complex matrix."""
    # eigvals ends the process on a NaN (2.6 to 3.3; eigvals-nan.md).
    bad = ~paddle.isfinite(a.abs().detach().sum([-2, -1], keepdim=True))
    roots = paddle.linalg.eigvals(_where(bad, constant(1.0, a), a))
    return paddle.atan2(roots.imag(), roots.real()).sum(-1)


def diagonal(a: Tensor) -> Tensor:
    if 'complex' in dtype_name(a):  # paddle.diagonal refuses it in a graph.
        return paddle.complex(diagonal(a.real()), diagonal(a.imag()))
    return paddle.diagonal(a, axis1=-2, axis2=-1)


def slogdet(a: Tensor, stacked: bool) -> tuple[Tensor, Tensor]:
    """Of each matrix, or if `stacked`, of those along axis -3 together."""
    is_complex = paddle.is_complex(a)
    sign, log = _real_slogdet(_real_matrix(a) if is_complex else a)
    if stacked:
        sign, log = sign.prod(-1), log.sum(-1)
    if not is_complex:
        return sign, log
    angle = _phase(a).detach()
    angle = angle.sum(-1) if stacked else angle
    return paddle.complex(sign * angle.cos(), sign * angle.sin()), log / 2


def _real_slogdet(a: Tensor) -> tuple[Tensor, Tensor]:
    """Paddle's slogdet forms the determinant first, which overflows."""
    if paddle.in_dynamic_mode() and a.shape[-1] >= 32:
        # lu is many times slower than qr and slogdet together. So scale the
        # columns to a determinant of about 1, and see whether that worked.
        scales = diagonal(paddle.linalg.qr(a.detach(), 'r')).abs()
        sign, rest = paddle.linalg.slogdet(a / scales.unsqueeze(-2)).unbind()
        if (rest.abs() < 0.1).all():
            return sign.detach(), rest + scales.log().sum(-1)
    factors, pivots = paddle.linalg.lu(a)
    entries = diagonal(factors)
    unmoved = constant(np.arange(1, a.shape[-1] + 1, dtype='int32'), a)
    swaps = 1 - 2 * (pivots != unmoved).astype(a.dtype)
    log = entries.abs().log().sum(-1)
    sign = (entries.detach().sign() * swaps).prod(-1)
    return paddle.where(paddle.isnan(log), log.detach(), sign), log
