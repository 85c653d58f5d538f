"""What a tensor is, in eager mode and in both kinds of graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle
from paddle.base.core import eager
from paddle.base.data_feeder import convert_dtype

if TYPE_CHECKING:
    from paddle import Tensor


def is_eager(x: object) -> bool:
    return isinstance(x, eager.Tensor)


def kind_of(x: object) -> str | None:
    """'dense', 'sparse' or 'array' for any mode's tensor, otherwise None."""
    if isinstance(x, eager.Tensor):
        return 'sparse' if x.is_sparse() else 'dense'
    if isinstance(x, paddle.pir.Value):
        if x.is_dense_tensor_type():
            return 'dense'
        return 'array' if x.is_dense_tensor_array_type() else 'sparse'
    if isinstance(x, paddle.static.Variable):
        if x.type.name.endswith('_TENSOR'):
            return 'dense'
        return 'array' if x.type.name.endswith('_ARRAY') else 'sparse'
    return None


def describe(x: object) -> str:
    kind = kind_of(x)
    return f'a tensor of {kind} type' if kind else type(x).__name__


def dtype_name(x: Tensor) -> str:
    name = convert_dtype(x.dtype)
    return 'bfloat16' if name == 'uint16' else name


def as_dtype(x: Tensor, dtype: str) -> Tensor:
    return x if dtype_name(x) == dtype else x.astype(dtype)


def unsharded(x: Tensor) -> Tensor:
    if not x.is_dist():
        return x
    whole = [paddle.distributed.Replicate()] * len(x.placements)
    return paddle.distributed.reshard(x, x.process_mesh, whole)._local_value()
