"""Gradients for a CSR block.

Paddle has no backward for the values of a CSR tensor, and crashes when it adds
two CSR gradients (2.6 to 3.3). It has both for COO. So the gradients travel as
COO, and a hook on the block turns their sum into CSR.
"""

from __future__ import annotations

import functools
import weakref
from typing import TYPE_CHECKING, Any

import paddle

from . import private
from .private import C_ops

if TYPE_CHECKING:
    from paddle import Tensor

_hooked: Any = weakref.WeakValueDictionary()  # The blocks, by their ids.


def _hook(reference: weakref.ref[Tensor], grad: Tensor) -> Tensor:
    """paddle.grad runs no hook of a leaf, and so returns COO for one."""
    block = reference()
    if not grad.is_sparse_csr():  # Paddle's own sparse ops give CSR.
        grad = C_ops.sparse_to_sparse_csr(grad.detach())
    if block is None or not block.is_leaf or block.grad is None:
        return grad
    # Add it to an earlier pass's gradient, and leave Paddle nothing to add.
    block.grad.values().add_(grad.values())
    return paddle.Tensor()


def values_of(block: Tensor) -> Tensor:
    if id(block) not in _hooked:
        _hooked[id(block)] = block
        hook = functools.partial(_hook, weakref.ref(block))
        private.register_grad_hook(block, hook)
    # The backward of this op takes either format, and keeps it.
    link = C_ops.sparse_scale(block, 1.0, 0.0, True)
    coo = C_ops.sparse_to_sparse_coo(block.detach(), block.ndim)
    private.share_data_with(coo, link)
    return C_ops.sparse_values(link)
