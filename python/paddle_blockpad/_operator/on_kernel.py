"""An operator's blocks on the kernel, which takes all groups in one call."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from .._paddle.tensors import as_dtype
from ..native import chosen_arithmetic as chosen
from .blocks import Blocks
from .kernel_matrices import KernelMatrices
from .ops.any_mode import by_rows
from .storage import Listed

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .matrices import Matrices
    from .storage import Storage


class OnKernel(Blocks):
    def __init__(self, storage: Storage, tensors: list[Tensor]) -> None:
        super().__init__(storage, tensors)
        self.matrices = KernelMatrices(storage.arrangement, tensors)

    def _with_batch(self, layout: Any) -> Any:
        """These blocks may be some of an operator's, and lack its batch."""
        batch = self.storage.batch
        return layout.with_batch(batch) if batch else layout

    def _by_group(self, right: Blocks) -> Any:
        """The layout of a result with these heights and `right`'s widths."""
        groups = [
            (members, (size[0], other.size[1]), stacked)
            for (members, size, stacked), other in zip(
                self.storage.groups, right.storage.groups
            )
        ]
        layout = self._with_batch(chosen.kernel.Arrangement.grouped(groups))
        return layout.with_batch(right.storage.batch)

    def _strips(self, count: int | None, rows: bool, transposed: bool) -> Any:
        """The arrangements of the blocks, of an operand and of its result.

        A loop asks for the same ones in each step, so the last are kept.
        """
        key, cache = (count, rows, transposed), self.storage.cache
        if (kept := cache.get('strips')) and kept[0] == key:
            return kept[1]
        blocks = self.matrices.H if transposed else self.matrices
        own = blocks.arrangement
        operand = own.transposed().strips(count, rows)
        found = own, operand, self._with_batch(own.strips(count, rows))
        cache['strips'] = key, found
        return found

    def _apply(
        self,
        method: Callable[..., KernelMatrices],
        x: Tensor,
        rows: bool,
        transposed: bool,
    ) -> Tensor:
        """The method on the columns of x, or on its `rows`."""
        shape = x.shape
        if len(shape) > 2 and not self.storage.batch:
            return by_rows(
                lambda x: self._apply(method, x, True, transposed), x, rows
            )
        count = shape[-1 - rows] if len(shape) > 1 else None
        own, strips, layout = self._strips(count, rows, transposed)
        blocks = KernelMatrices(own, self.tensors)
        return method(
            blocks, KernelMatrices(strips, [x]), layout=layout
        ).tensors[0]

    def stacks(self, dtype: str, are_read: bool = False) -> list[Tensor]:
        if not isinstance(self.storage, Listed):
            return super().stacks(dtype, are_read)
        stacks = self.matrices.in_layout(self._by_group(self)).tensors
        return [as_dtype(x, dtype) for x in stacks]

    def times(self, x: Tensor, rows: bool) -> Tensor:
        return self._apply(KernelMatrices.times, x, rows, transposed=rows)

    def solve(self, b: Tensor, upper: bool | None) -> Tensor:
        method = functools.partial(KernelMatrices.solve, upper=upper)
        return self._apply(method, b, False, transposed=False)

    def times_blocks(self, other: OnKernel) -> list[Tensor]:
        return self.matrices.times(
            other.matrices, self._by_group(other)
        ).tensors

    def solve_blocks(self, other: OnKernel, upper: bool | None) -> list[Tensor]:
        layout = self._by_group(other)
        return self.matrices.solve(other.matrices, upper, layout).tensors

    def each(self, method: Callable[..., Matrices]) -> list[Tensor]:
        return method(self.matrices, self._by_group(self)).tensors

    def slogdet(self) -> tuple[Tensor, Tensor]:
        return self.matrices.slogdet()

    def diagonal(self) -> Tensor:
        arrangement = self.matrices.arrangement
        diagonals = KernelMatrices(arrangement.diagonals(), self.tensors)
        vector = self._with_batch(arrangement.strips(None, False))
        return diagonals.in_layout(vector).tensors[0]
