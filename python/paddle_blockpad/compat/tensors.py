"""What a tensor is, in eager mode and in both kinds of graph."""

from __future__ import annotations

import paddle
from paddle import Tensor

from . import private

# Paddle 2.6 abbreviates these.
_LONG_NAMES = {f'FP{n}': f'float{n}' for n in (16, 32, 64)}
_LONG_NAMES['BF16'] = 'bfloat16'


def is_eager(x: object) -> bool:
    return isinstance(x, Tensor)


def is_sparse(x: Tensor) -> bool:
    # paddle.enable_compat makes Tensor.is_sparse a property (after 3.3).
    return x.is_sparse_coo() or x.is_sparse_csr()


def kind_of(x: object) -> str | None:
    """'dense', 'sparse' or 'array' for any mode's tensor, otherwise None."""
    if isinstance(x, Tensor):
        return 'dense' if x.is_dense() or not is_sparse(x) else 'sparse'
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
    name = x.dtype.name
    return _LONG_NAMES.get(name) or name.lower()


def as_dtype(x: Tensor, dtype: str) -> Tensor:
    return x if dtype_name(x) == dtype else x.astype(dtype)


def unsharded(x: Tensor) -> Tensor:
    if not x.is_dist():
        return x
    whole = [paddle.distributed.Replicate()] * len(x.placements)
    x = paddle.distributed.reshard(x, x.process_mesh, whole)
    return private.local_value(x)
