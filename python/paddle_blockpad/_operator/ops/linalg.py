"""Paddle's linear algebra, for the dtypes and values that it leaves out.

Its solvers take no complex numbers, so those go through a real matrix that has
[[a, -b], [b, a]] for each a + bi.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

import paddle

from ..._block_diag.arguments import inexact
from ..._paddle import graph
from ..._paddle.constants import constant
from ..._paddle.kernels import listed_for
from ..._paddle.releases import release
from ..._paddle.sizes import are_ints, broadcast_shapes, sizes_of
from ..._paddle.tensors import as_dtype, dtype_name, needs_gradient
from . import integers
from .any_mode import concat, full, reshape, split, swap

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from paddle import Tensor


_MOST_MATRICES = 2**16 - 1  # A GPU's inverse raises for more (3.2 and 3.3).
_MOST_GATHERED = 2**20  # Elements.


def for_arithmetic(dtype: str, like: Tensor) -> str:
    """A dtype that holds this one, and has products on the device of `like`."""
    if 'float16' in dtype:
        return dtype if 'matmul_v2' in listed_for(like, dtype) else 'float32'
    return 'int32' if dtype in ('bool', 'uint8', 'int8', 'int16') else dtype


def for_solvers(dtype: str) -> str:
    """A dtype that holds this one, and that Paddle's solvers take."""
    return 'float32' if 'float16' in dtype else inexact(dtype)


def _aligned(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Two batches of matrices, in a form that Paddle broadcasts rightly.

    With different ranks, matmul's backward fails, and solve may take b for
    vectors. In a graph, an unknown size beside 1 counts as 1, and solve's
    result gets the batch of a (2.6 to 3.3; matmul-batch-rank.md).
    """
    if a.ndim != b.ndim:
        a, b = graph.lift(a, b.ndim), graph.lift(b, a.ndim)
    if paddle.in_dynamic_mode() or (
        a.shape[:-2] == b.shape[:-2] and -1 not in a.shape[:-2]
    ):
        return a, b
    lead = broadcast_shapes(sizes_of(a)[:-2], sizes_of(b)[:-2])
    a, b = (graph.expand(x, [*lead, -1, -1]) for x in (a, b))
    return a, b


def _by_parts(
    product: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor
) -> Tensor:
    """A complex product from four real ones."""
    a, b, c, d = x.real(), x.imag(), y.real(), y.imag()
    return paddle.complex(
        product(a, c) - product(b, d), product(a, d) + product(b, c)
    )


def matmul(
    a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """For matrices of one batch, or of none."""
    dtype, flags = dtype_name(a), (transpose_a, transpose_b)
    if 'int' in dtype:
        terms = max(a.shape[-1 - transpose_a], b.shape[-2 + transpose_b])
        return integers.product(lambda a, b: matmul(a, b, *flags), a, b, terms)
    if paddle.in_dynamic_mode():
        return paddle.matmul(a, b, *flags)
    if 'complex' in dtype and not release.serves_complex_matmul:
        return _by_parts(lambda a, b: matmul(a, b, *flags), a, b)
    # If matmul transposes a side itself, paddle2onnx casts that to float32, and
    # oneDNN gets a size of 1 wrong (onednn-matmul-transpose.md).
    sides = (swap(x) if flag else x for x, flag in zip((a, b), flags))
    return paddle.matmul(*map(graph.unfused, sides))


def matmul_for(x: Tensor) -> Callable[..., Tensor]:
    """`matmul` in x's dtype, chosen once for a loop over many small blocks."""
    plain = paddle.in_dynamic_mode() and 'int' not in dtype_name(x)
    return paddle.matmul if plain else matmul


def broadcast_matmul(a: Tensor, b: Tensor, *transposed: bool) -> Tensor:
    return matmul(*_aligned(a, b), *transposed)


def _tied(a: Tensor, b: Tensor) -> Iterable[Tensor]:
    """a and b as parts of one tensor, so that a graph's backward wants both.

    If it wants just one, the backward of solve crashes, and that of
    send_ue_recv raises (2.6 to 3.3; solve-backward.md,
    send-ue-recv-backward.md). In eager mode the
    operator's own rules stand for those, except on distributed tensors.
    """
    if not (needs_gradient(a) or needs_gradient(b)):
        return a, b
    shapes = sizes_of(a), sizes_of(b)
    # A 1-D concat has no distributed backward (distributed-concat.md).
    both = concat([reshape(a, [-1, 1]), reshape(b, [-1, 1])], 0)
    ends = [graph.product(*shape) for shape in shapes]
    if are_ints(ends):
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
    return (
        _by_parts(real, values, x) if paddle.is_complex(x) else real(values, x)
    )


def sampled_product(
    rows: Tensor, columns: Tensor, left: Tensor, right: Tensor
) -> Tensor:
    """left @ right.H at these positions alone, in eager mode."""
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


def _interleave(first: Tensor, second: Tensor, axis: int) -> Tensor:
    sizes = sizes_of(first)
    sizes[axis] = 2 * sizes[axis]
    return paddle.stack([first, second], axis).reshape(sizes)


def real_columns(a: Tensor) -> Tensor:
    return _interleave(a.real(), a.imag(), -2)


def real_matrix(a: Tensor) -> Tensor:
    rotated = _interleave(-a.imag(), a.real(), -2)
    return _interleave(real_columns(a), rotated, -1)


def complex_columns(a: Tensor) -> Tensor:
    return paddle.complex(a[..., ::2, :], a[..., 1::2, :])


def adjoint_of_real_matrix(a: Tensor) -> Tensor:
    real = a[..., ::2, ::2] + a[..., 1::2, 1::2]
    return paddle.complex(real, a[..., 1::2, ::2] - a[..., ::2, 1::2])


def solve(a: Tensor, b: Tensor) -> Tensor:
    if 'complex' in dtype_name(a):
        return complex_columns(solve(real_matrix(a), real_columns(b)))
    return paddle.linalg.solve(*_tied(*_aligned(a, b)))


def triangle(a: Tensor, upper: bool) -> Tensor:
    """Not by triu, which the predictor may run in place on the user's tensor
    (3.0 to 3.3; onednn-divide.md)."""
    below = np.tri(a.shape[-1], k=-1, dtype='int32')
    unread = constant(below if upper else below.T.copy(), a).astype('bool')
    return where(unread, constant(0.0, a), a)


def triangular_solve(a: Tensor, b: Tensor, upper: bool) -> Tensor:
    """The other triangle of a holds zeros."""
    if 'complex' in dtype_name(a):
        # Its real matrix has blocks of 2 x 2 on the diagonal, and so takes LU.
        # That exchanges no rows between those blocks, if it is an upper one.
        a, b = real_matrix(a), real_columns(b)
        if upper:
            return complex_columns(solve(a, b))
        return complex_columns(solve(a.flip([-2, -1]), b.flip([-2])).flip([-2]))
    # Paddle's == on floats has a tolerance (2.6 to 3.3), and <= has none.
    if paddle.in_dynamic_mode() and (diagonal(a.detach()).abs() <= 0).any():
        raise ValueError('A triangular matrix is singular.')
    return paddle.linalg.triangular_solve(*_tied(*_aligned(a, b)), upper)


def as_hermitian(a: Tensor) -> Tensor:
    """a for cholesky and eigh, which read its lower triangle.

    The diagonal becomes real, and what is not finite above it becomes 0. All
    else there stays, so that a graph's gradient is Hermitian.
    """
    zero, eye = constant(0.0, a), np.eye(a.shape[-1], dtype='int32')
    above = constant(np.triu(1 - eye), a).astype('bool')
    sizes = graph.detached(a.abs())
    a = where(paddle.logical_and(above, paddle.isnan(sizes - sizes)), zero, a)
    if not paddle.is_complex(a):
        return a
    imag = where(constant(eye, a).astype('bool'), zero, a.imag())
    return paddle.complex(a.real(), imag)


def eigh(a: Tensor) -> tuple[Tensor, Tensor]:
    """NaN for a matrix that is not finite, on which Paddle's raises."""
    sizes = graph.detached(a.abs())
    # This is NaN for just those matrices, and so serves as their result too.
    nan = (sizes - sizes).sum([-2, -1], keepdim=True)
    bad = paddle.isnan(nan)
    a = where(bad, constant(np.eye(a.shape[-1]), a), a)
    values, vectors = paddle.linalg.eigh(a)
    if needs_gradient(a):
        values = graph.detached(values) + _change_of_values(a, vectors)
    values = where(bad.squeeze(-1), nan.squeeze(-1), values)
    return values, where(bad, nan, vectors)


def _change_of_values(a: Tensor, vectors: Tensor) -> Tensor:
    """Zeros that have the eigenvalues' gradient, for a graph.

    The backward of eigh uses the first matrix's for the whole batch (2.6 to
    3.3; eigh-batch-gradient.md).
    """
    if paddle.is_complex(a):
        real, imag = map(graph.detached, (vectors.real(), vectors.imag()))
        turned = matmul(paddle.complex(real, -imag), a, True)
        product = matmul(turned, paddle.complex(real, imag)).real()
    else:
        fixed = graph.detached(vectors)
        product = matmul(matmul(fixed, a, True), fixed)
    values = diagonal(product)
    return values - graph.detached(values)


def negative(x: Tensor) -> Tensor:
    """The op behind -x rounds large integers, and the predictor may drop it
    (3.0 to 3.3; onednn-lost-scale.md)."""
    if paddle.in_dynamic_mode() and 'int' not in dtype_name(x):
        return -x
    return x * as_dtype(constant(-1, x), dtype_name(x))


def divide(x: Tensor, y: Tensor) -> Tensor:
    """In float32, the predictor may write over x (3.3; onednn-divide.md)."""
    if paddle.is_complex(x):
        # The op squares y, which may overflow (2.6 and 3.0).
        size = graph.detached(paddle.maximum(y.real().abs(), y.imag().abs()))
        usable = paddle.logical_and(size > 0, paddle.isfinite(size))
        size = paddle.where(usable, size, paddle.ones_like(size))
        x, y = (
            paddle.complex(divide(z.real(), size), divide(z.imag(), size))
            for z in (x, y)
        )
    if paddle.in_dynamic_mode() or not release.runs_on_onednn(x):
        return x / y
    # Rounded to float32, this is the same quotient.
    return (x.astype('float64') / y.astype('float64')).astype('float32')


def inverse(a: Tensor) -> Tensor:
    if 'complex' in dtype_name(a):
        return complex_columns(inverse(real_matrix(a))[..., ::2])
    count = math.prod(list(a.shape)[:-2])
    if count <= _MOST_MATRICES or -1 in a.shape:
        return paddle.linalg.inv(a)
    sections = np.diff([*range(0, count, _MOST_MATRICES), count]).tolist()
    parts = split(reshape(a, [count, *a.shape[-2:]]), sections, 0)
    return reshape(concat(list(map(paddle.linalg.inv, parts)), 0), a.shape)


def cholesky(a: Tensor) -> Tensor:
    if 'complex' in dtype_name(a):
        return complex_columns(cholesky(real_matrix(a))[..., ::2])
    return paddle.linalg.cholesky(a)


def where(bad: Tensor, value: Tensor, a: Tensor) -> Tensor:
    if not paddle.is_complex(a):
        value = value.astype(a.dtype) + paddle.zeros_like(a)
        return paddle.where(bad.expand(sizes_of(a)), value, a)
    return paddle.complex(*(where(bad, value, x) for x in (a.real(), a.imag())))


def passing_nan(
    function: Callable[..., Tensor], a: Tensor, *more: Tensor
) -> Tensor:
    """function(a, *more), and NaN for a matrix that holds one, as in NumPy.

    Paddle's solvers take such a matrix for singular, and raise.
    """
    # A saved model cannot hold a NaN as a constant (3.0 to 3.3). This sum is
    # NaN for just those matrices, and so serves as their result too.
    total = graph.detached(a.abs().sum([-2, -1], keepdim=True))
    bad = paddle.isnan(total)
    out = function(where(bad, constant(np.eye(a.shape[-1]), a), a), *more)
    return where(bad, total, out)


def on_diagonal(x: Tensor) -> Tensor:
    """Matrices of zeros, with the last axis of x on their diagonals."""
    *lead, n = sizes_of(x)
    column = reshape(x, [*lead, n, 1])
    # In rows that are longer by one, the diagonal is the first column.
    rows = concat([column, full(x, [*lead, n, n])], -1)
    flat, _ = split(reshape(rows, [*lead, n * n + n]), [n * n, n], -1)
    return reshape(flat, [*lead, n, n])


def diagonal(a: Tensor) -> Tensor:
    if 'complex' in dtype_name(a):  # paddle.diagonal refuses it in a graph.
        return paddle.complex(diagonal(a.real()), diagonal(a.imag()))
    return paddle.diagonal(a, axis1=-2, axis2=-1)
