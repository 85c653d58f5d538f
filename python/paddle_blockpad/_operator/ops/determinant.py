"""slogdet without overflow, for complex matrices too.

Paddle's own forms the determinant first, and its lu is slow.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import numpy as np

import paddle

from ..._paddle.constants import constant
from ..._paddle.graph import detached
from ..._paddle.tensors import as_dtype, dtype_name, needs_gradient
from .linalg import diagonal, inverse, real_matrix, where

if TYPE_CHECKING:
    from paddle import Tensor

_LARGE = 32  # Rows.


def slogdet(a: Tensor, stacked: bool) -> tuple[Tensor, Tensor]:
    """Of each matrix, or if `stacked`, of those along axis -3 together."""
    is_complex = paddle.is_complex(a)
    sign, log = _real_slogdet(real_matrix(a) if is_complex else a)
    if stacked:
        sign, log = sign.prod(-1), log.sum(-1)
    if not is_complex:
        return sign, log
    angle = _angle(a).sum(-1) if stacked else _angle(a)
    # That real matrix has the determinant's squared magnitude for its own.
    parts = (
        sign.abs() * x.astype(log.dtype) for x in (angle.cos(), angle.sin())
    )
    return paddle.complex(*parts), log / 2


def inverse_or_nan(a: Tensor) -> Tensor:
    """For slogdet's gradient in eager mode: NaN where the log is not finite."""
    total = a.abs().sum([-2, -1], keepdim=True)
    if paddle.isfinite(total).all():
        with contextlib.suppress(ValueError, RuntimeError):
            return inverse(a)
    bad = ~paddle.isfinite(slogdet(a, False)[1]).reshape(total.shape)
    out = inverse(where(bad, constant(np.eye(a.shape[-1]), a), a))
    return where(bad, constant(np.nan, a), out)


def _angle(a: Tensor) -> Tensor:
    """The angle of the determinant of a complex matrix, in float64."""
    fixed = detached(a.real()), detached(a.imag())
    # Small eigenvalues are lost beside large ones. Scaling rows and columns by
    # positive numbers evens them out, and keeps the angle.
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
    # A graph needs a gradient, and eigvals has none. But a step d in a changes
    # the angle as much as the step -i d changes the log of the magnitude.
    steps = a.real() - fixed[0], a.imag() - fixed[1]
    turned = paddle.complex(fixed[0] + steps[1], fixed[1] - steps[0])
    log = _real_slogdet(real_matrix(turned))[1].astype('float64') / 2
    zero = log - detached(log)
    return angle + paddle.where(zero == 0, zero, paddle.zeros_like(zero))


def _by_scaling(a: Tensor) -> tuple[Tensor, Tensor] | None:
    """Paddle's slogdet of a with scaled columns, if that stays in range."""
    fixed = a.detach()
    if a.shape[-1] < _LARGE:
        # Powers of two, which round nothing.
        powers = fixed.abs().amax(-2).log2().floor()
        scales = paddle.pow(paddle.full_like(powers, 2), powers)
        limit = -np.log(np.finfo(dtype_name(a)).tiny) / 2
    elif a.place.is_cpu_place():
        # These make the determinant about 1, unless a is nearly singular.
        scales, limit = diagonal(paddle.linalg.qr(fixed, 'r')).abs(), 0.1
    else:  # On a GPU, qr waits for the device as often as lu does.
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
    # The predictor may write the result over the first choice, and so over any
    # tensor that shares its memory.
    return paddle.where(~paddle.isnan(log), sign, detached(log)), log
