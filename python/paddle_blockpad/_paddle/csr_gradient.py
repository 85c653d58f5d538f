"""Compute the gradient of a block that is a sparse CSR tensor.

Paddle has no backward for reading the values of a CSR tensor. Paddle also
crashes when it adds two CSR gradients (Paddle 2.6 to 3.3). COO tensors have
neither problem. So this module produces the block's gradients in COO format.
Paddle adds them up, and a hook on the block converts the sum to CSR.
"""

from __future__ import annotations

import functools
import threading
import weakref
from typing import TYPE_CHECKING, Any, NoReturn

import paddle

from . import private
from .eager import full
from .private import C_ops

if TYPE_CHECKING:
    from paddle import Tensor

# This maps id(block) to the block, for each block that has `_to_csr` as a hook.
# The lock keeps two threads from giving one block two hooks.
_hooked: Any = weakref.WeakValueDictionary()
_lock = threading.Lock()
# The ids of the blocks that were sent a COO gradient in this backward pass.
_sent: set[int] = set()


def _note_gradient(block_id: int, grad: Tensor) -> None:
    if not _sent:
        private.after_backward(_sent.clear)
    _sent.add(block_id)


def _refuse(message: str) -> NoReturn:
    # Clear `_sent` here, because after an error Paddle skips the callback that
    # normally clears it at the end of the backward pass.
    _sent.clear()
    raise RuntimeError(message)


def _to_csr(
    reference: weakref.ref[Tensor], block_id: int, grad: Tensor
) -> Tensor:
    """Return the block's gradient as CSR. This is the hook on the block.

    The user may also pass the block to one of Paddle's own sparse ops, which
    send CSR gradients. If a CSR gradient reaches the block first, Paddle
    silently drops our COO gradients. This hook detects the loss and raises.
    """
    if not grad.is_sparse_csr():
        grad = C_ops.sparse_to_sparse_csr(grad.detach())
    # If we sent a COO gradient but the sum is CSR, our gradient was dropped.
    elif block_id in _sent:
        _refuse(
            'A trainable CSR block also went to an op of paddle.sparse, and '
            'Paddle cannot add the two gradients. Use a COO block instead.'
        )
    block = reference()
    if block is None or not block.is_leaf or block.grad is None:
        return grad
    # block.grad holds a CSR gradient from an earlier backward pass, and Paddle
    # crashes when it adds two CSR gradients. So add `grad` to block.grad here,
    # and return an uninitialized tensor, which leaves Paddle nothing to add.
    block.grad.values().add_(grad.values())
    return paddle.Tensor()


def _refusing_paddle_grad(values: Tensor, source: Tensor) -> Tensor:
    """Return `values`, but raise if paddle.grad wants the gradient of `source`.

    `values` was computed from `source`. backward() is not affected, and neither
    is a paddle.grad that only asks for the gradients of other tensors.
    """
    # Return `values - zero`, where `zero` is a trainable tensor that the user
    # cannot reach, and put a hook on both `zero` and `source`. The hooks that
    # Paddle runs then show what the user called:
    #
    #   backward()                      both hooks
    #   paddle.grad for `source`        only the hook on `source`, so raise
    #   paddle.grad for other tensors   both hooks or neither
    zero = full(values, [1])
    zero.stop_gradient = False
    # Clone `zero`, because paddle.grad never runs the hook of a leaf. The third
    # case above would otherwise look like the second.
    zero = zero.clone()
    gradients_of_zero: list[Tensor] = []

    def check(grad: Tensor) -> None:
        if not gradients_of_zero:
            _refuse(
                'paddle.grad cannot return the gradient of a CSR block '
                'reliably. Use a COO block, or call backward().'
            )
        gradients_of_zero.clear()

    private.register_grad_hook(zero, gradients_of_zero.append)
    private.register_grad_hook(source, check)
    return values - zero


def values_of(block: Tensor) -> Tensor:
    """Return a CSR block's values, whose gradient flows to the block."""
    with _lock:
        if id(block) not in _hooked:
            _hooked[id(block)] = block
            hook = functools.partial(_to_csr, weakref.ref(block), id(block))
            private.register_grad_hook(block, hook)
    # Paddle can differentiate reading the values of a COO tensor, but not of a
    # CSR tensor. So read the values from `link`, a COO version of the block.
    #
    # Step 1: compute link = block * 1, so that the gradient of `link` flows to
    # the block. The backward of this op passes on a COO gradient too.
    link = C_ops.sparse_scale(block, 1.0, 0.0, True)
    # Step 2: replace the CSR data of `link` with the same matrix in COO form.
    coo = C_ops.sparse_to_sparse_coo(block.detach(), block.ndim)
    private.share_data_with(coo, link)
    private.register_grad_hook(
        link, functools.partial(_note_gradient, id(block))
    )
    values = C_ops.sparse_values(link)
    # paddle.grad skips the hooks of a leaf tensor. Without the check in the
    # `_to_csr` hook, it could silently return only part of the block's
    # gradient. So make paddle.grad raise if the block is a leaf.
    return _refusing_paddle_grad(values, link) if block.is_leaf else values
