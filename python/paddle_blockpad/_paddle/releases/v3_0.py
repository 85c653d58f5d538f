"""What Paddle 3.0 does differently from 3.1 and 3.2.

On the CPU, Paddle 3.0's concat crashes if all its inputs are empty. The one
safe case is a concat of at most nine inputs along axis 0. So if the inputs may
all be empty, the methods here transpose the concat axis to axis 0, and join at
most nine inputs at a time.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from ..sizes import are_ints
from .v3_2 import Paddle32

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from paddle import Tensor

    from ..types import Shape, Size


def _all_may_be_empty(shapes: Iterable[Shape]) -> bool:
    return not any(are_ints(shape) and min(shape) > 0 for shape in shapes)


def _swapped(items: Shape, axis: int) -> list[Size]:
    items = list(items)
    items[0], items[axis] = items[axis], items[0]
    return items


def _swap_with_first(x: Tensor, axis: int) -> Tensor:
    return paddle.transpose(x, _swapped(range(x.ndim), axis)) if axis else x


class Paddle30(Paddle32):
    # Gradients cannot flow through an empty tensor on this release. Given an
    # empty tensor, the backward of concat or split crashes or drops the
    # tensor's gradient.
    trains_empty_tensors = False
    concat_crashes_if_empty = True

    def to_float64(self, x: Tensor) -> Tensor:
        if x.shape[-1] == 0 and -1 not in x.shape:
            # x is empty, so create the result instead of casting x. The
            # backward of cast would raise, because the last axis has size 0.
            out = paddle.zeros(x.shape, 'float64')
            out.stop_gradient = x.stop_gradient
            return out
        return super().to_float64(x)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        if not _all_may_be_empty(part.shape for part in parts):
            return self.concat_op(parts, axis)
        parts = [_swap_with_first(part, axis) for part in parts]
        while len(parts) > 9:
            groups = range(0, len(parts), 9)
            parts = [self.concat_op(parts[i : i + 9], 0) for i in groups]
        out = _swap_with_first(self.concat_op(parts, 0), axis)
        return self.after_transpose(out)

    def concat_fills(
        self,
        x: Tensor,
        shapes: Sequence[Shape | None],
        axis: int,
        make: Callable[[Shape], Tensor],
        may_be_empty: bool,
    ) -> Tensor:
        inputs = [x.shape, *filter(None, shapes)]
        if not (axis and may_be_empty and _all_may_be_empty(inputs)):
            return super().concat_fills(x, shapes, axis, make, False)
        # Swap `axis` with axis 0, where concat is safe for empty inputs. Create
        # the padding in the swapped shape instead of transposing it, because
        # oneDNN cannot transpose an empty tensor.
        before, after = ([make(_swapped(s, axis))] if s else [] for s in shapes)
        out = self.concat_op([*before, _swap_with_first(x, axis), *after], 0)
        return self.after_transpose(_swap_with_first(out, axis))
