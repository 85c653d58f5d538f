"""Look up which ops Paddle can run for a dtype on a device.

The answers come from the list of kernels in the installed build of Paddle.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import paddle

from . import private
from .tensors import dtype_name, is_eager, place_name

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


@functools.cache
def table() -> dict[str, list[str]]:
    whole = private.registered_kernels('phi')
    return {op: whole.get(op, []) for op in _OPS}


def device_of(place: object) -> str:
    """Return the kind of device, such as 'gpu' for Place(gpu:0).

    Pinned memory counts as its GPU, because that is where its ops run.
    """
    return place_name(place).split(':')[0].removesuffix('_pinned')


@functools.cache
def listed(device: str, dtype: str) -> frozenset[str]:
    c_type = _C_TYPES.get(dtype, dtype)
    return frozenset(
        op
        for op, entries in table().items()
        for entry in entries
        if (f'[{c_type}]' in entry or f'::{c_type}]' in entry)
        and f'place[Place({device}' in entry
        and 'library_type[PLAIN]' in entry
        and 'STRIDED' not in entry
    )


@functools.cache
def _for_32_bits() -> frozenset[str] | None:
    """Return the ops that accept a 4-byte dtype, or None if that varies.

    Each device has one set of ops for float32, and one for int32. If these sets
    are all equal, return that set. Otherwise the caller must look up the
    tensor's own dtype and device.
    """
    places = (e.split('place[')[1].split(']')[0] for e in table()['gather'])
    answers = {
        listed(device, dtype)
        for device in set(map(device_of, places))
        for dtype in ('float32', 'int32')
    }
    return answers.pop() if len(answers) == 1 else None


def listed_for(x: Tensor, dtype: str) -> frozenset[str]:
    """Return the ops that take this dtype on the device of x.

    In a graph, an op must also exist on the CPU, because a saved graph may be
    served there.
    """
    if is_eager(x):
        return listed(device_of(x.place), dtype)
    here = paddle.get_device().split(':')[0]
    return listed(here, dtype) & listed('cpu', dtype)


def ops_for(x: Tensor) -> frozenset[str]:
    """Return the ops that can run on x."""
    # Take a shortcut for float32 and int32, the only 4-byte dtypes, because
    # reading x.place and x.dtype takes as long as padding a small tensor.
    # `_for_32_bits` returns None if the ops depend on the device or the dtype.
    if is_eager(x) and x.element_size() == 4 and (ops := _for_32_bits()):
        return ops
    return listed_for(x, dtype_name(x))
