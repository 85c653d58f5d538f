"""An operator's tensors in a pickle, or in a checkpoint of paddle.save.

A dense tensor is left to the pickler, so that a block stays the same object as
the parameter of a layer that is pickled with it. Paddle crashes when it pickles
a sparse tensor, so that becomes a dict of arrays.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .._paddle import private, sparse
from .._paddle.tensors import kind_of

if TYPE_CHECKING:
    from collections.abc import Callable

_SPARSE_KEYS = {'format', 'indices', 'values', 'shape', 'stop_gradient'}


def eager_mode() -> contextlib.AbstractContextManager[None]:
    """Return a context for eager mode. A program may load in static mode."""
    if paddle.in_dynamic_mode():
        return contextlib.nullcontext()
    return private.eager_guard()


def converted(state: Any, convert: Callable[[Any], Any]) -> Any:
    """Return `state` with `convert` applied to all in its lists, tuples and
    dicts. An object that occurs twice is converted once, and stays one."""
    done: dict[int, Any] = {}

    def visit(x: Any) -> Any:
        if id(x) not in done:
            done[id(x)] = x  # This ends the walk if x contains itself.
            out = convert(x)
            if out is x and type(x) in (list, tuple, dict):
                old = list(x.values() if type(x) is dict else x)
                new = list(map(visit, old))
                if any(a is not b for a, b in zip(old, new)):
                    out = dict(zip(x, new)) if type(x) is dict else type(x)(new)
            done[id(x)] = out
        return done[id(x)]

    return visit(state)


def pack(x: Any) -> Any:
    """Return a sparse tensor as a dict, and anything else as it is."""
    if kind_of(x) != 'sparse':
        return x
    where, values = sparse.entries(x.detach())
    return {
        'format': 'csr' if x.is_sparse_csr() else 'coo',
        'indices': where.numpy(),
        'values': values.numpy(),
        'shape': list(x.shape),
        'stop_gradient': x.stop_gradient,
    }


def unpack(x: Any) -> Any:
    """Return a stored tensor as a tensor, and anything else as it is."""
    # paddle.save writes a dense tensor as (name, array). Inside an object such
    # as a BlockDiag, paddle.load does not turn that pair back into a tensor.
    if type(x) is tuple and [*map(type, x)] == [str, np.ndarray]:
        return paddle.to_tensor(x[1])
    if type(x) is not dict or x.keys() != _SPARSE_KEYS:
        return x
    where, values = (paddle.to_tensor(x[key]) for key in ('indices', 'values'))
    block = sparse.coo_tensor(where, values, x['shape'])
    block = block.to_sparse_csr() if x['format'] == 'csr' else block
    block.stop_gradient = x['stop_gradient']
    return block
