"""Saving and loading a BlockDiag's tensors, with pickle or paddle.save.

A dense tensor is passed to the pickler unchanged. So if a block is also a
parameter of a layer in the same pickle, both load as one object. A sparse
tensor is converted to a dict of arrays, because Paddle crashes when it pickles
one.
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
    """Return a context manager that switches to eager mode if necessary.

    Unpickling creates eager tensors, but the caller may be in static mode.
    """
    if paddle.in_dynamic_mode():
        return contextlib.nullcontext()
    return private.eager_guard()


def converted(state: Any, convert: Callable[[Any], Any]) -> Any:
    """Apply `convert` to each item in nested lists, tuples and dicts.

    Return the converted `state`. An object that occurs twice is converted only
    once, so both places still refer to the same object afterwards.
    """
    done: dict[int, Any] = {}

    def visit(x: Any) -> Any:
        if id(x) not in done:
            # Mark x as visited now, to stop the recursion if x contains itself.
            done[id(x)] = x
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
    """Rebuild a tensor from its saved form. Return any other x unchanged."""
    # Convert a (name, array) pair, which is how paddle.save writes a dense
    # tensor. paddle.load leaves the pair unconverted if it is inside an object
    # such as a BlockDiag.
    if type(x) is tuple and [*map(type, x)] == [str, np.ndarray]:
        return paddle.to_tensor(x[1])
    if type(x) is not dict or x.keys() != _SPARSE_KEYS:
        return x
    where, values = (paddle.to_tensor(x[key]) for key in ('indices', 'values'))
    block = sparse.coo_tensor(where, values, x['shape'])
    block = block.to_sparse_csr() if x['format'] == 'csr' else block
    block.stop_gradient = x['stop_gradient']
    return block
