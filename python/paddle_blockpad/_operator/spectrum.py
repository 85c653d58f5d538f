"""eigh of one group's matrices, with derivatives of any order."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._paddle import linalg
from .._paddle.any_mode import constant
from .._paddle.tensors import as_dtype, dtype_name
from .history import takes_rules
from .on_paddle import PaddleMatrices, for_value, quotient

if TYPE_CHECKING:
    from paddle import Tensor


def eigh(a: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues, ascending, and the eigenvectors as columns."""
    values, vectors = linalg.eigh(*for_value(a))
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

    def of_values(g: PaddleMatrices, a: PaddleMatrices) -> list[PaddleMatrices]:
        v = PaddleMatrices(_with_history(a, values, vectors)[1])
        row = PaddleMatrices(as_dtype(g.tensor, dtype).unsqueeze(-2))
        return [v.scaled(row).times(v.H)]

    def of_vectors(
        g: PaddleMatrices, a: PaddleMatrices
    ) -> list[PaddleMatrices]:
        w, v = map(PaddleMatrices, _with_history(a, values, vectors))
        inner = v.H.times(g).moved(weights=(0.5, 0.0, 0.5))
        eye = constant(
            np.eye(values.shape[-1], dtype=dtype_name(values)), values
        )
        gaps = w.tensor.unsqueeze(-2) - w.tensor.unsqueeze(-1)
        gaps = as_dtype(gaps + eye, dtype)  # No 0 on the diagonal.
        turns = PaddleMatrices(quotient(inner.tensor - inner.H.tensor, gaps))
        return [v.times(turns).times(v.H)]

    return (
        PaddleMatrices(values.clone()).derived(of_values, a).tensor,
        PaddleMatrices(vectors.clone()).derived(of_vectors, a).tensor,
    )
