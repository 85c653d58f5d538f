"""Wrappers for Paddle's solve, inverse, cholesky and eigh.

Paddle's solve, inverse and cholesky take no complex numbers. So they are given
a real matrix of twice the size, in which each element a + bi has become the
block [[a, -b], [b, a]].

Paddle's solvers also raise on a matrix that holds a NaN. `eigh` and
`passing_nan` return NaN for such a matrix instead.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

import paddle

from ..._paddle import graph
from ..._paddle.constants import constant
from ..._paddle.sizes import sizes_of
from ..._paddle.tensors import needs_gradient
from .arithmetic import matmul
from .moves import concat, diagonal, reshape, split, where
from .operands import equally_trainable, same_batch

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

# On a GPU, the inverse op raises for more matrices than this (Paddle 3.2 and
# 3.3).
_MOST_MATRICES = 2**16 - 1


def _interleave(first: Tensor, second: Tensor, axis: int) -> Tensor:
    sizes = sizes_of(first)
    sizes[axis] = 2 * sizes[axis]
    return paddle.stack([first, second], axis).reshape(sizes)


def real_columns(a: Tensor) -> Tensor:
    """Return a real matrix with twice as many rows as the complex matrix `a`.

    Output row `2 * i` is the real part of row i of `a`, and output row
    `2 * i + 1` is its imaginary part. So [[1 + 2j]] becomes [[1], [2]].
    """
    return _interleave(a.real(), a.imag(), -2)


def complex_columns(a: Tensor) -> Tensor:
    """Undo `real_columns`: for example, [[1], [2]] becomes [[1 + 2j]]."""
    return paddle.complex(a[..., ::2, :], a[..., 1::2, :])


def real_matrix(a: Tensor) -> Tensor:
    """Return a real matrix that is equivalent to the complex matrix `a`.

    Each element x + yj becomes the 2 x 2 block [[x, -y], [y, x]].
    """
    rotated = _interleave(-a.imag(), a.real(), -2)
    return _interleave(real_columns(a), rotated, -1)


def adjoint_of_real_matrix(grad: Tensor) -> Tensor:
    """Return the gradient of `a`, given the gradient of `real_matrix(a)`."""
    real = grad[..., ::2, ::2] + grad[..., 1::2, 1::2]
    return paddle.complex(real, grad[..., 1::2, ::2] - grad[..., ::2, 1::2])


def solve(a: Tensor, b: Tensor) -> Tensor:
    if paddle.is_complex(a):
        return complex_columns(solve(real_matrix(a), real_columns(b)))
    return paddle.linalg.solve(*equally_trainable(*same_batch(a, b)))


def triangle(a: Tensor, upper: bool) -> Tensor:
    """Return the upper or lower triangle of `a`, with zeros elsewhere.

    This avoids triu and tril, because the inference predictor may run them in
    place on the user's tensor (Paddle 3.0 to 3.3; onednn-divide.md).
    """
    below = np.tri(a.shape[-1], k=-1, dtype='int32')
    unread = constant(below if upper else below.T.copy(), a).astype('bool')
    return where(unread, constant(0.0, a), a)


def triangular_solve(a: Tensor, b: Tensor, upper: bool) -> Tensor:
    """Solve `a @ x == b` for x. The unused triangle of `a` must be zero."""
    if paddle.is_complex(a):
        # Use the general LU solver, because `real_matrix(a)` has 2 x 2 blocks
        # on its diagonal and so is not triangular.
        a, b = real_matrix(a), real_columns(b)
        if upper:
            return complex_columns(solve(a, b))
        # Reverse the order of the rows and columns, which turns the lower
        # triangular `a` into an upper triangular matrix. LU is more accurate on
        # that form, because it has almost nothing to eliminate below the
        # diagonal.
        return complex_columns(solve(a.flip([-2, -1]), b.flip([-2])).flip([-2]))
    # Test for 0 with `abs() <= 0`, because Paddle's == on floats has a
    # tolerance and would also match tiny values (Paddle 2.6 to 3.3).
    if paddle.in_dynamic_mode() and (diagonal(a.detach()).abs() <= 0).any():
        raise ValueError('A triangular matrix is singular.')
    return paddle.linalg.triangular_solve(
        *equally_trainable(*same_batch(a, b)), upper
    )


def inverse(a: Tensor) -> Tensor:
    if paddle.is_complex(a):
        return complex_columns(inverse(real_matrix(a))[..., ::2])
    count = math.prod(list(a.shape)[:-2])
    if count <= _MOST_MATRICES or -1 in a.shape:
        return paddle.linalg.inv(a)
    sections = np.diff([*range(0, count, _MOST_MATRICES), count]).tolist()
    parts = split(reshape(a, [count, *a.shape[-2:]]), sections, 0)
    return reshape(concat(list(map(paddle.linalg.inv, parts)), 0), a.shape)


def cholesky(a: Tensor) -> Tensor:
    if paddle.is_complex(a):
        return complex_columns(cholesky(real_matrix(a))[..., ::2])
    return paddle.linalg.cholesky(a)


def as_hermitian(a: Tensor) -> Tensor:
    """Zero the values in `a` that would disturb cholesky and eigh.

    Both functions should depend only on the lower triangle of `a`, and treat
    its diagonal as real. So zero the imaginary part of the diagonal, and each
    NaN or inf above the diagonal.
    """
    zero, eye = constant(0.0, a), np.eye(a.shape[-1], dtype='int32')
    above = constant(np.triu(1 - eye), a).astype('bool')
    sizes = graph.detached(a.abs())
    # Keep the finite elements above the diagonal, because in a static graph a
    # zeroed element gets no gradient. The gradient of `a` must be Hermitian, so
    # it needs both triangles.
    a = where(paddle.logical_and(above, paddle.isnan(sizes - sizes)), zero, a)
    if not paddle.is_complex(a):
        return a
    imag = where(constant(eye, a).astype('bool'), zero, a.imag())
    return paddle.complex(a.real(), imag)


def eigh(a: Tensor) -> tuple[Tensor, Tensor]:
    """Return the eigenvalues and the eigenvectors of each matrix.

    A matrix that holds NaN or inf gives NaN, whereas Paddle's eigh would raise.
    """
    sizes = graph.detached(a.abs())
    # x - x is 0 for a finite x, and NaN otherwise. So `nan` has one value per
    # matrix: NaN if the matrix holds a NaN or inf, and 0 if it does not.
    nan = (sizes - sizes).sum([-2, -1], keepdim=True)
    bad = paddle.isnan(nan)
    a = where(bad, constant(np.eye(a.shape[-1]), a), a)
    values, vectors = paddle.linalg.eigh(a)
    if needs_gradient(a):
        values = graph.detached(values) + _change_of_values(a, vectors)
    values = where(bad.squeeze(-1), nan.squeeze(-1), values)
    return values, where(bad, nan, vectors)


def _change_of_values(a: Tensor, vectors: Tensor) -> Tensor:
    """Return zeros that have the same gradient as the eigenvalues of `a`.

    The backward of Paddle's eigh wrongly uses the gradient of the first
    matrix's eigenvalues for the whole batch (Paddle 2.6 to 3.3;
    eigh-batch-gradient.md). So the caller detaches Paddle's eigenvalues, and
    adds these zeros to get the right gradient.
    """
    # The eigenvalues are the diagonal of `V^H a V`, where V is `vectors`.
    # Differentiating this product with V held constant gives their gradient.
    if paddle.is_complex(a):
        real, imag = map(graph.detached, (vectors.real(), vectors.imag()))
        turned = matmul(paddle.complex(real, -imag), a, True)
        product = matmul(turned, paddle.complex(real, imag)).real()
    else:
        fixed = graph.detached(vectors)
        product = matmul(matmul(fixed, a, True), fixed)
    values = diagonal(product)
    return values - graph.detached(values)


def passing_nan(
    solver: Callable[..., Tensor], a: Tensor, *more: Tensor
) -> Tensor:
    """Return `solver(a, *more)`, with NaN for each matrix that holds a NaN.

    NumPy does the same. Paddle's solver alone would raise, and report that such
    a matrix is singular.
    """
    # `total` is NaN for each matrix that holds a NaN. The solver gets the
    # identity matrix in place of such a matrix.
    total = graph.detached(a.abs().sum([-2, -1], keepdim=True))
    bad = paddle.isnan(total)
    out = solver(where(bad, constant(np.eye(a.shape[-1]), a), a), *more)
    # Take the NaN from `total`, because a saved model cannot hold a NaN
    # constant (Paddle 3.0 to 3.3).
    return where(bad, total, out)
