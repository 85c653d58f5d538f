"""Keep to_static from crashing after a compiled function has been freed.

Paddle's Block.kwargs returns values that point into the block's own memory, and
to_static keeps those values after the block is gone (Paddle 3.0 to 3.3;
freed-values.md). This module replaces the method with one that returns copies.
"""

from __future__ import annotations

from typing import Any

import paddle

from . import private

# guard() saves Paddle's own Block.kwargs here, for restore() to put back.
_stock: list[Any] = []


def guard() -> None:
    if _stock:
        return
    borrowed = private.optional('block_kwargs', 'to_static may crash')
    if borrowed is None:
        return
    _stock.append(vars(private.Block)['kwargs'])

    def kwargs(block: Any) -> dict[str, Any]:
        return {k: paddle.pir.Value(v) for k, v in borrowed(block).items()}

    private.Block.kwargs = kwargs


def restore() -> None:
    if _stock:
        private.Block.kwargs = _stock.pop()
