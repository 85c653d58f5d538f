"""Many trainable blocks as one tensor, since a hook has just one gradient."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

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


def _concat_tracked(parts: Sequence[Tensor]) -> Tensor:
    first = parts[0]
    if len(parts) == 1:
        return first
    if first.element_size() != 2 or first.stop_gradient:
        return _C_ops.concat(list(parts), 0)
    # concat_grad has no bfloat16 kernel on CPU (2.6 to 3.3).
    wide = [part.astype('float32') for part in parts]
    return _C_ops.concat(wide, 0).astype(first.dtype)


class _Bundle:
    """Joins blocks of these shapes into one tensor, and parts them again.

    The tensor holds their elements block after block, in the order `order`.
    """

    def __init__(self, shapes: Sequence[list[int]]) -> None:
        self.shapes = shapes
        # Blocks that differ in height alone need just one concat.
        groups: dict[Any, list[int]] = {}
        for i, shape in enumerate(shapes):
            key = tuple(shape)[1:] if shape and 0 not in shape else i
            groups.setdefault(key, []).append(i)
        self.groups = list(groups.values())
        self.order = [i for group in self.groups for i in group]

    def pack(self, blocks: Sequence[Tensor]) -> Tensor:
        parts = [_concat_tracked([blocks[i] for i in g]) for g in self.groups]
        if len(parts) == 1:
            return parts[0]
        # Not reshape, whose derivatives stop at the second order (2.6).
        return _concat_tracked(
            [
                _apply_linear(
                    p,
                    _flatten_block,
                    functools.partial(_unflatten_block, p.shape),
                )
                for p in parts
            ]
        )

    def unpack(self, packed: Tensor) -> list[Tensor]:
        if len(self.shapes) == 1:
            return [packed]
        sizes = [math.prod(self.shapes[i]) or 1 for i in self.order]
        split = _C_ops.split(_flatten_block(packed), sizes, 0)
        runs = dict(zip(self.order, split))
        return [_unflatten_block(s, runs[i]) for i, s in enumerate(self.shapes)]
