"""Many trainable blocks as one tensor, since a hook has just one gradient."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

from paddle import _C_ops

from .linear import _apply_linear
from .primitives import _zeros_beside

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


def _flatten_block(x: Tensor) -> Tensor:
    # An empty block takes up one zero: concat drops empty inputs (2.6, 3.0).
    return _zeros_beside(x, [1]) if 0 in x.shape else _C_ops.reshape(x, [-1])


def _unflatten_block(shape: list[int], run: Tensor) -> Tensor:
    if 0 in shape:
        return _zeros_beside(run, shape)
    return _C_ops.reshape(run, shape)


class _Bundle:
    """Joins tensors like `blocks` into one, with gradients, and parts them."""

    def __init__(self, blocks: Sequence[Tensor]) -> None:
        self.shapes = [block.shape for block in blocks]
        first = self.shapes[0]
        equal = self.shapes.count(first) == len(blocks)
        self.flat = not (equal and first and 0 not in first)

    def pack(self, blocks: Sequence[Tensor]) -> Tensor:
        if len(blocks) == 1:
            return blocks[0]
        if self.flat:
            # Not reshape, whose derivatives stop at the second order (2.6).
            blocks = [
                _apply_linear(
                    b, _flatten_block, functools.partial(_unflatten_block, s)
                )
                for b, s in zip(blocks, self.shapes)
            ]
        first = blocks[0]
        if first.element_size() != 2 or first.stop_gradient:
            return _C_ops.concat(list(blocks), 0)
        # concat_grad has no bfloat16 kernel on CPU (2.6 to 3.3).
        wide = [block.astype('float32') for block in blocks]
        return _C_ops.concat(wide, 0).astype(first.dtype)

    def unpack(self, packed: Tensor) -> list[Tensor]:
        if len(self.shapes) == 1:
            return [packed]
        if not self.flat:
            return _C_ops.split(packed, [s[0] for s in self.shapes], 0)
        runs = _C_ops.split(packed, [math.prod(s) or 1 for s in self.shapes], 0)
        return list(map(_unflatten_block, self.shapes, runs))
