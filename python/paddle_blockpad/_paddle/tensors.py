"""Simple questions about a tensor, for eager mode and for any kind of graph."""

from __future__ import annotations

import functools
import numbers
from typing import Any

import paddle
from paddle import Tensor

from . import private


def is_eager(x: object) -> bool:
    return isinstance(x, Tensor)


def is_on_cpu(x: Tensor) -> bool:
    return x.place.is_cpu_place()


def is_sparse(x: Tensor) -> bool:
    # Avoid Tensor.is_sparse, because paddle.enable_compat turns that method
    # into a property (in releases after Paddle 3.3).
    return x.is_sparse_coo() or x.is_sparse_csr()


def kind_of(x: object) -> str | None:
    """Return 'dense', 'sparse' or 'array', or None if x is not a tensor.

    'array' means a tensor array, which is a graph's list of tensors.
    """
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


# Cache the names, because reading dtype.name takes longer than most ops.
@functools.lru_cache(typed=True)
def _name_of(dtype: Any) -> str:
    # Paddle 2.6 spells float32 and bfloat16 as FP32 and BF16.
    return dtype.name.lower().replace('fp', 'float').replace('bf1', 'bfloat1')


def dtype_name(x: Tensor) -> str:
    return _name_of(x.dtype)


def as_dtype(x: Tensor, dtype: str) -> Tensor:
    return x if dtype_name(x) == dtype else x.astype(dtype)


def unsharded(x: Tensor) -> Tensor:
    """Return a distributed tensor as an ordinary tensor with all its data."""
    if not x.is_dist():
        return x
    whole = [paddle.distributed.Replicate()] * len(x.placements)
    x = paddle.distributed.reshard(x, x.process_mesh, whole)
    return private.local_value(x)


def needs_gradient(x: Tensor) -> bool:
    idle = paddle.in_dynamic_mode() and not paddle.is_grad_enabled()
    return not (idle or x.stop_gradient)


def check_dense(x: object, name: str) -> None:
    if kind_of(x) != 'dense':
        raise TypeError(
            f'{name} must be a dense Tensor, but got {describe(x)}.'
        )


def is_integer(n: object) -> bool:
    return isinstance(n, numbers.Integral) and not isinstance(n, bool)


def place_name(place: object) -> str:
    """Return a name such as 'gpu:0', which to_tensor accepts as a place."""
    return str(place)[len('Place(') : -1]
