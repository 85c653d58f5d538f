"""Keeping to_static from crashing after a compiled function is dropped.

Block.kwargs returns values that point into their block, and to_static holds
them for longer than the block lives (3.0 to 3.3; freed-values.md). Copies of
them are safe.
"""

from __future__ import annotations

from typing import Any

import paddle

from . import private

_stock: list[Any] = []  # Paddle's own method, while it is replaced.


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
