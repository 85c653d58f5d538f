"""Which ops a device has for a dtype, as this build of Paddle lists them."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import paddle

from .tensors import dtype_name, is_eager

if TYPE_CHECKING:
    from paddle import Tensor

_OPS = 'pad pad3d crop_tensor scatter gather concat_grad shape'.split()
_OPS += ['unsqueeze2', 'index_select', 'matmul_v2']
_C_TYPES = {
    'int32': 'int',
    'float32': 'float',
    'float64': 'double',
    'complex64': 'complex<float>',
    'complex128': 'complex<double>',
    **{name: f'{name}_t' for name in ('uint8', 'int8', 'int16', 'int64')},
}
_known: dict[Any, frozenset[str]] = {}


@functools.cache
def table() -> dict[str, list[str]]:
    whole = paddle.base.core._get_all_register_op_kernels('phi')
    return {op: whole.get(op, []) for op in _OPS}


def device_of(place: Any) -> str:
    """'gpu' for Place(gpu:0), and so on. Pinned memory is the CPU's."""
    name = str(place)[len('Place(') : -1].split(':')[0]
    return 'cpu' if name.endswith('pinned') else name


def listed(device: str, dtype: str) -> frozenset[str]:
    c_type = _C_TYPES.get(dtype, dtype)
    ops = {
        op
        for op, entries in table().items()
        for entry in entries
        if (f'[{c_type}]' in entry or f'::{c_type}]' in entry)
        and f'place[Place({device}' in entry
        and 'library_type[PLAIN]' in entry
        and 'STRIDED' not in entry
    }
    # Mixed precision would run it in float32, and change the result's dtype.
    return frozenset(ops - {'scatter'} if 'float16' in dtype else ops)


def ops_for(x: Tensor) -> frozenset[str]:
    """The ops above that take x where it is. A graph may go to the CPU too."""
    if not is_eager(x):
        here, dtype = paddle.get_device().split(':')[0], dtype_name(x)
        return listed(here, dtype) & listed('cpu', dtype)
    place = x.place
    key = 'cpu' if place.is_cpu_place() else device_of(place), x.dtype
    if key not in _known:
        _known[key] = listed(key[0], dtype_name(x))
    return _known[key]
