"""Gradients for a CSR block.

Paddle has no backward for reading the values of a CSR tensor, and it crashes
when it adds two CSR gradients (2.6 to 3.3). Both work for COO. So this module
sends each gradient to the block as COO, and a hook on the block converts their
sum to CSR.

Paddle's own sparse ops send CSR gradients. If one of those reaches the block
first, Paddle silently drops the COO gradients that follow, so the hook raises.
paddle.grad runs no hook on a leaf, so nothing could detect that loss. Therefore
it raises for a CSR block that is a leaf.
"""

from __future__ import annotations

import functools
import threading
import weakref
from typing import TYPE_CHECKING, Any

import paddle

from . import private
from .private import C_ops

if TYPE_CHECKING:
    from paddle import Tensor

# The blocks that have the hook, by their ids. The lock keeps two threads from
# giving one block two hooks.
_hooked: Any = weakref.WeakValueDictionary()
_lock = threading.Lock()


class _BackwardPass(threading.local):
    """The state of the backward pass that runs in this thread."""

    def __init__(self) -> None:
        # These are the ids of the blocks that were sent a COO gradient, and
        # whose hook has not run yet.
        self.sent: set[int] = set()


_pass = _BackwardPass()


def _note_gradient(block_id: int, grad: Tensor) -> None:
    if not _pass.sent:
        private.after_backward(_check_that_hooks_ran)
    _pass.sent.add(block_id)


def _check_that_hooks_ran() -> None:
    if _pass.sent:
        _pass.sent.clear()
        raise RuntimeError(
            'paddle.grad cannot give a reliable gradient for a CSR block. Call '
            'backward() and read block.grad, or use a COO block instead.'
        )


def _to_csr(
    reference: weakref.ref[Tensor], block_id: int, grad: Tensor
) -> Tensor:
    """Return the block's gradient as CSR. This is the hook on the block."""
    if not grad.is_sparse_csr():
        _pass.sent.discard(block_id)
        grad = C_ops.sparse_to_sparse_csr(grad.detach())
    elif block_id in _pass.sent:
        _pass.sent.clear()  # Paddle skips its last hooks after an error.
        raise RuntimeError(
            'A trainable CSR block also went to an op of paddle.sparse, and '
            'Paddle cannot add the two gradients. Use a COO block instead.'
        )
    block = reference()
    if block is None or not block.is_leaf or block.grad is None:
        return grad
    # Paddle would crash if it added this gradient to that of an earlier pass.
    # So add it here, and return no gradient.
    block.grad.values().add_(grad.values())
    return paddle.Tensor()


def values_of(block: Tensor) -> Tensor:
    """Return the values of a trainable CSR block, with a backward."""
    with _lock:
        if id(block) not in _hooked:
            _hooked[id(block)] = block
            hook = functools.partial(_to_csr, weakref.ref(block), id(block))
            private.register_grad_hook(block, hook)
    # Scaling by 1 links the result to the block, and its backward passes on a
    # gradient of either format. The link's data is then replaced by COO.
    link = C_ops.sparse_scale(block, 1.0, 0.0, True)
    coo = C_ops.sparse_to_sparse_coo(block.detach(), block.ndim)
    private.share_data_with(coo, link)
    private.register_grad_hook(
        link, functools.partial(_note_gradient, id(block))
    )
    return C_ops.sparse_values(link)
