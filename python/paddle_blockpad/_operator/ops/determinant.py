"""The sign and the log of a determinant, without overflow.

Paddle's slogdet computes the determinant before it takes the log, and so can
overflow. Paddle's lu avoids that, but is slow. So in eager mode we scale the
columns and try slogdet first. We fall back to lu only if the scaled determinant
is still too large or too small.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import numpy as np

import paddle

from ..._paddle.constants import constant
from ..._paddle.graph import detached
from ..._paddle.tensors import as_dtype, dtype_name, needs_gradient
from .moves import diagonal, where
from .solvers import inverse, real_matrix

if TYPE_CHECKING:
    from paddle import Tensor

# For a matrix with fewer rows than this, scaling each column's largest element
# to about 1 keeps the determinant from overflowing or underflowing. A larger
# matrix needs better scale factors, which come from a QR factorization.
_LARGE = 32


def slogdet(a: Tensor, stacked: bool) -> tuple[Tensor, Tensor]:
    """Return (sign, log|det|) for each matrix in `a`.

    If `stacked` is true, axis -3 of `a` lists blocks of one block-diagonal
    matrix, so their determinants are multiplied together.
    """
    is_complex = paddle.is_complex(a)
    sign, log = _real_slogdet(real_matrix(a) if is_complex else a)
    if stacked:
        sign, log = sign.prod(-1), log.sum(-1)
    if not is_complex:
        return sign, log
    angle = _angle(a).sum(-1) if stacked else _angle(a)
    parts = (
        sign.abs() * x.astype(log.dtype) for x in (angle.cos(), angle.sin())
    )
    # Halve `log`, because det(real_matrix(a)) equals |det(a)|**2.
    return paddle.complex(*parts), log / 2


def inverse_or_nan(a: Tensor) -> Tensor:
    """Return each inverse, or NaN for a matrix that is singular or not finite.

    The backward pass of slogdet uses this. Call it only in eager mode.
    """
    total = a.abs().sum([-2, -1], keepdim=True)
    if paddle.isfinite(total).all():
        with contextlib.suppress(ValueError, RuntimeError):
            return inverse(a)
    bad = ~paddle.isfinite(slogdet(a, False)[1]).reshape(total.shape)
    out = inverse(where(bad, constant(np.eye(a.shape[-1]), a), a))
    return where(bad, constant(np.nan, a), out)


def _angle(a: Tensor) -> Tensor:
    """Return the angle of each complex determinant, in float64."""
    real, imag = detached(a.real()), detached(a.imag())
    # Scale the rows and columns to similar magnitudes, so that eigvals below
    # does not lose small eigenvalues to rounding. The scale factors are
    # positive, so they do not change the determinant's angle.
    scaled = as_dtype(paddle.complex(real, imag), 'complex128')
    for axis in (-1, -2):
        scales = scaled.abs().amax(axis, keepdim=True)
        scaled = paddle.complex(scaled.real() / scales, scaled.imag() / scales)
    # Replace each matrix that is not finite, because eigvals kills the process
    # on a NaN (Paddle 2.6 to 3.3; eigvals-nan.md).
    bad = ~paddle.isfinite(scaled.abs().sum([-2, -1], keepdim=True))
    scaled = where(bad, constant(1.0, a), scaled)
    # The determinant's angle is the sum of the eigenvalues' angles.
    roots = paddle.linalg.eigvals(scaled)
    angle = paddle.atan2(roots.imag(), roots.real()).sum(-1)
    if not needs_gradient(a):
        return angle
    return angle + _gradient_of_angle(a, real, imag)


def _gradient_of_angle(a: Tensor, real: Tensor, imag: Tensor) -> Tensor:
    """Return a tensor with the value 0 and the gradient of angle(det(a)).

    A static graph computes the angle with eigvals, which has no gradient.
    Adding this tensor supplies the gradient and leaves the angle unchanged.

    Paddle can differentiate log|det|, so the gradient is taken from there. As
    functions of a matrix d, angle(det(a + d)) and log|det(a - 1j * d)| have the
    same gradient at d = 0.

    `real` and `imag` are detached copies of the two parts of `a`.
    """
    # Let d be `a` minus a detached copy of `a`. So d has the value 0, but it
    # passes gradients on to `a`.
    d_real, d_imag = a.real() - real, a.imag() - imag
    # `turned` is the detached copy minus 1j * d.
    turned = paddle.complex(real + d_imag, imag - d_real)
    log = _real_slogdet(real_matrix(turned))[1].astype('float64') / 2
    # Cancel the value of `log`, and keep its gradient.
    zero = log - detached(log)
    # For a singular matrix, `log` is -inf and `zero` is NaN. Return 0 instead.
    return paddle.where(zero == 0, zero, paddle.zeros_like(zero))


def _by_scaling(a: Tensor) -> tuple[Tensor, Tensor] | None:
    """Return (sign, log|det|) of `a`, computed with Paddle's slogdet.

    Paddle's slogdet can overflow or underflow, so first scale the columns of
    `a` to bring each |det| near 1.

    Return None if a |det| is still too far from 1, or if finding the scale
    factors would be too slow. The caller then uses an LU factorization.
    """
    fixed = a.detach()
    if a.shape[-1] < _LARGE:
        # Scale by powers of two, because that causes no rounding.
        powers = fixed.abs().amax(-2).log2().floor()
        scales = paddle.pow(paddle.full_like(powers, 2), powers)
        limit = -np.log(np.finfo(dtype_name(a)).tiny) / 2
    elif a.place.is_cpu_place():
        # With a = QR, |det(a)| is the product of all |R[i, i]|. So dividing
        # column i by |R[i, i]| makes |det| about 1, unless `a` is nearly
        # singular.
        scales, limit = diagonal(paddle.linalg.qr(fixed, 'r')).abs(), 0.1
    else:
        # On a GPU, qr would be no faster than the lu fallback, because both
        # synchronize with the device once for each matrix.
        return None
    sign, rest = paddle.linalg.slogdet(a / scales.unsqueeze(-2)).unbind()
    if not (rest.abs() < limit).all():
        return None
    return sign.detach(), rest + scales.log().sum(-1)


def _real_slogdet(a: Tensor) -> tuple[Tensor, Tensor]:
    if paddle.in_dynamic_mode() and (found := _by_scaling(a)):
        return found
    factors, pivots = paddle.linalg.lu(a)
    entries = diagonal(factors)
    unmoved = constant(np.arange(1, a.shape[-1] + 1, dtype='int32'), a)
    swaps = 1 - 2 * (pivots != unmoved).astype(a.dtype)
    log = entries.abs().log().sum(-1)
    sign = (detached(entries).sign() * swaps).prod(-1)
    # Make the sign NaN wherever `log` is NaN.
    #
    # Do not simplify this to where(isnan(log), log, sign). Paddle's inference
    # engine may run where(condition, x, y) in place on x. So x must not be
    # `log`, which is also returned.
    return paddle.where(~paddle.isnan(log), sign, detached(log)), log
