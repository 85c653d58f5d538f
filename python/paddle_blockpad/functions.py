"""The package's functions, which to_static treats as it does Paddle's own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import paddle

from .native import dispatch
from .ops import block_diag as portable
from .ops.sparse import sparse_block_diag

__all__ = ['block_diag', 'sparse_block_diag']

if TYPE_CHECKING:
    block_diag = portable.block_diag
else:
    # Rewriting the source would lose the keyword defaults (3.0 and 3.1).
    @paddle.jit.not_to_static
    def block_diag(
        inputs: Any = (),
        *more: Any,
        name: str | None = None,
        batched: bool = False,
    ) -> paddle.Tensor:
        # As in portable.block_diag.
        if isinstance(inputs, Iterator):
            inputs = list(inputs)
        return dispatch.block_diag(inputs, more, name, batched)

    block_diag.__doc__ = portable.block_diag.__doc__

paddle.jit.not_to_static(sparse_block_diag)
