"""The sign and the log of a determinant, without overflow.

Paddle's slogdet computes the determinant before it takes the log, and so
overflows. Its lu does not, but is slow. So eager mode scales the columns and
tries slogdet first, and lu decides only if that result is out of range.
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

# From this many rows on, columns of size 1 no longer keep a determinant in
# range, so the scales come from a QR factorization.
_LARGE = 32


def slogdet(a: Tensor, stacked: bool) -> tuple[Tensor, Tensor]:
    """Return the sign and the log of the absolute value of each determinant.

    If `stacked`, the determinants along axis -3 are multiplied together.
    """
    is_complex = paddle.is_complex(a)
    sign, log = _real_slogdet(real_matrix(a) if is_complex else a)
    if stacked:
        sign, log = sign.prod(-1), log.sum(-1)
    if not is_complex:
        return sign, log
    angle = _angle(a).sum(-1) if stacked else _angle(a)
    # The determinant of real_matrix(a) is the square of |det a|.
    parts = (
        sign.abs() * x.astype(log.dtype) for x in (angle.cos(), angle.sin())
    )
    return paddle.complex(*parts), log / 2


def inverse_or_nan(a: Tensor) -> Tensor:
    """Return each inverse, or NaN for a matrix that is singular or not finite.

    The gradient of slogdet needs this. It works only in eager mode.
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
    fixed = detached(a.real()), detached(a.imag())
    # The angle is the sum of the eigenvalues' angles, but rounding loses small
    # eigenvalues beside large ones. Scaling the rows and columns by positive
    # numbers evens them out, and does not change the angle.
    scaled = as_dtype(paddle.complex(*fixed), 'complex128')
    for axis in (-1, -2):
        scales = scaled.abs().amax(axis, keepdim=True)
        scaled = paddle.complex(scaled.real() / scales, scaled.imag() / scales)
    # eigvals ends the process on a NaN (2.6 to 3.3; eigvals-nan.md).
    bad = ~paddle.isfinite(scaled.abs().sum([-2, -1], keepdim=True))
    scaled = where(bad, constant(1.0, a), scaled)
    roots = paddle.linalg.eigvals(scaled)
    angle = paddle.atan2(roots.imag(), roots.real()).sum(-1)
    if not needs_gradient(a):
        return angle
    # eigvals has no gradient, and a graph needs one. Adding d to a changes the
    # angle as much as adding -i d changes log |det a|. So add a term that is
    # zero, and that has the gradient of that log.
    steps = a.real() - fixed[0], a.imag() - fixed[1]
    turned = paddle.complex(fixed[0] + steps[1], fixed[1] - steps[0])
    log = _real_slogdet(real_matrix(turned))[1].astype('float64') / 2
    zero = log - detached(log)
    return angle + paddle.where(zero == 0, zero, paddle.zeros_like(zero))


def _by_scaling(a: Tensor) -> tuple[Tensor, Tensor] | None:
    """Return the sign and the log from Paddle's slogdet on scaled columns.

    The result is None if a scaled determinant is still out of range.
    """
    fixed = a.detach()
    if a.shape[-1] < _LARGE:
        # Scale by powers of two, because that causes no rounding.
        powers = fixed.abs().amax(-2).log2().floor()
        scales = paddle.pow(paddle.full_like(powers, 2), powers)
        limit = -np.log(np.finfo(dtype_name(a)).tiny) / 2
    elif a.place.is_cpu_place():
        # These scales make |det| about 1, unless a is nearly singular.
        scales, limit = diagonal(paddle.linalg.qr(fixed, 'r')).abs(), 0.1
    else:  # On a GPU, qr is as slow as lu: both wait once for each matrix.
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
    # The predictor may write the result of `where` over its first choice. So
    # `sign` comes first, because no other tensor shares its memory.
    return paddle.where(~paddle.isnan(log), sign, detached(log)), log
