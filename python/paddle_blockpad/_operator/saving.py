"""The blocks of a BlockDiag in a pickle or a checkpoint: one tensor, or a list.

A dense tensor is left to the pickler, so that it stays tied to its layer.
Paddle crashes on pickling a sparse one, so that becomes a dict of arrays.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import paddle

from .._paddle import private, sparse
from .._paddle.tensors import kind_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor


def eager_mode() -> contextlib.AbstractContextManager[None]:
    """A checkpoint may be loaded in static mode."""
    if paddle.in_dynamic_mode():
        return contextlib.nullcontext()
    return private.eager_guard()


def _is_pair(stored: Any) -> bool:
    """paddle.save writes a tensor as (name, array). Within an object such as a
    BlockDiag, paddle.load leaves that as it is."""
    return type(stored) is tuple and [*map(type, stored[:1])] == [str]


def _each_once(function: Callable[[Any], Any], blocks: Any) -> Any:
    """A repeated block stays one object."""
    if kind_of(blocks) or _is_pair(blocks):
        return function(blocks)
    done = {key: function(x) for key, x in {id(x): x for x in blocks}.items()}
    return [done[id(block)] for block in blocks]


def _pack(block: Tensor) -> Any:
    if kind_of(block) == 'dense':
        return block
    where, values = sparse.entries(block.detach())
    return {
        'format': 'csr' if block.is_sparse_csr() else 'coo',
        'indices': where.numpy(),
        'values': values.numpy(),
        'shape': list(block.shape),
        'stop_gradient': block.stop_gradient,
    }


def _unpack(stored: Any) -> Tensor:
    if _is_pair(stored):
        return paddle.to_tensor(stored[1])
    if not isinstance(stored, dict):
        return stored
    where, values = (paddle.to_tensor(stored[k]) for k in ('indices', 'values'))
    block = sparse.coo_tensor(where, values, stored['shape'])
    block = block.to_sparse_csr() if stored['format'] == 'csr' else block
    block.stop_gradient = stored['stop_gradient']
    return block


def pack(blocks: Any) -> Any:
    return _each_once(_pack, blocks)


def unpack(stored: Any) -> Any:
    return _each_once(_unpack, stored)
