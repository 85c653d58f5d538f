"""eigh of one group's matrices, with derivatives of any order."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import paddle

from .._paddle.constants import constant
from .._paddle.tensors import as_dtype, dtype_name
from .history import Input, takes_rules
from .ops import linalg
from .ops.any_mode import swap
from .paddle_matrices import PaddleMatrices, for_value, quotient

if TYPE_CHECKING:
    from paddle import Tensor


def eigh(a: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues, ascending, and the eigenvectors as columns."""
    values, vectors = linalg.eigh(linalg.as_hermitian(*for_value(a)))
    if not takes_rules(a):
        return values, vectors
    return _with_history(PaddleMatrices(a), values, vectors)


def _with_history(
    a: PaddleMatrices, values: Tensor, vectors: Tensor
) -> tuple[Tensor, Tensor]:
    """Each has a rule of its own, since that of the vectors divides by the gaps
    between the values. So equal values spoil no gradient through values alone.
    """
    dtype = dtype_name(vectors)

    # A = V diag(w) V^H.  From w:  grad A = V diag(G) V^H
    def of_values(g: PaddleMatrices, a: Input) -> list[PaddleMatrices]:
        v = PaddleMatrices(_with_history(a.copy, values, vectors)[1])
        row = PaddleMatrices(as_dtype(g.tensor, dtype).unsqueeze(-2))
        return [v.scaled(row).times(v.H)]

    # From V:  grad A = V T V^H, where T_ij = (P - P^H)_ij / (w_j - w_i)
    # and P = V^H G / 2
    def of_vectors(g: PaddleMatrices, a: Input) -> list[PaddleMatrices]:
        w, v = map(PaddleMatrices, _with_history(a.copy, values, vectors))
        p = v.H.times(g).weighted((0.5, 0.0, 0.5))
        gaps = as_dtype(_gaps(w.tensor, g.tensor.detach()), dtype)
        t = PaddleMatrices(quotient(p.tensor - p.H.tensor, gaps))
        return [v.times(t).times(v.H)]

    return (
        PaddleMatrices(values.clone()).with_rule(of_values, a).tensor,
        PaddleMatrices(vectors.clone()).with_rule(of_vectors, a).tensor,
    )


def _gaps(w: Tensor, grad: Tensor) -> Tensor:
    """w_j - w_i, and something else where the two are equal to rounding.

    That is 1 where the numerator is 0: on the diagonal, and if neither vector
    has a gradient. Otherwise it is NaN, since the vectors are arbitrary.
    """
    dtype, n = dtype_name(w), w.shape[-1]
    gaps = w.unsqueeze(-2) - w.unsqueeze(-1)
    largest = w.detach().abs().amax(-1, keepdim=True).unsqueeze(-1)
    equal = gaps.detach().abs() <= largest * float(
        8 * n**0.5 * np.finfo(dtype).eps
    )
    idle = (grad.abs() <= 0).all(-2, keepdim=True)
    harmless = (idle & swap(idle)) | constant(np.eye(n, dtype=bool), w)
    fill = paddle.full_like(gaps, np.nan)
    fill = paddle.where(harmless, paddle.ones_like(gaps), fill)
    fill = paddle.where(equal, fill, paddle.zeros_like(gaps))
    return gaps * (~equal).astype(dtype) + fill
