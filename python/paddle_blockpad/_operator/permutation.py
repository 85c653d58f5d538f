"""Reordering one axis of a tensor, with derivatives of any order."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .._paddle.autograd import linear
from .._paddle.constants import constant
from .._paddle.kernels import ops_for
from .ops.any_mode import concat, split

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Array


class Permutation:
    def __init__(self, order: Array) -> None:
        self.orders = order, order.argsort()  # It, and its inverse.
        self.on_device: dict[Any, Tensor] = {}

    def apply(self, x: Tensor, axis: int, inverse: bool = False) -> Tensor:
        """Not by gather's own backward, which lacks the higher orders."""
        if paddle.in_dynamic_mode():
            there, back = (
                functools.partial(self._gather, axis % x.ndim, way)
                for way in (inverse, not inverse)
            )
            return linear(x, there, back)
        order = self.orders[inverse]
        runs = np.split(order, np.flatnonzero(np.diff(order) != 1) + 1)
        sources = np.argsort([run[0] for run in runs])
        parts = split(x, [len(runs[i]) for i in sources], axis)
        return concat([parts[i] for i in sources.argsort()], axis)

    def _gather(self, axis: int, inverse: bool, x: Tensor) -> Tensor:
        key = inverse, str(x.place)
        if key not in self.on_device:
            self.on_device[key] = constant(self.orders[inverse], x)
        # gather is several times faster, but lacks complex numbers (2.6).
        take = paddle.gather if 'gather' in ops_for(x) else paddle.index_select
        return take(x, self.on_device[key], axis)
