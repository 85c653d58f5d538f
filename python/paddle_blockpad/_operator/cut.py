"""The storage of BlockDiag.from_dense: one matrix that holds the blocks."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

from .._paddle import graph
from .._paddle.tensors import needs_gradient
from .ops.any_mode import full, own_copy, split
from .storage import Group, Listed, Storage, group_by_size

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    Corner = tuple[int, ...]  # A row and a column of the matrix.


class Cut(Listed):
    """The blocks start at the `corners`, and the matrix stops at `end`."""

    def __init__(
        self,
        groups: list[Group],
        transposed: bool,
        corners: list[Corner],
        end: Corner,
    ) -> None:
        super().__init__(groups, [], transposed)
        self.corners, self.end = corners, end

    @classmethod
    def of_sizes(cls, sizes: Sequence[tuple[int, int]]) -> Cut:
        *corners, end = zip(
            *(itertools.accumulate((0, *n)) for n in zip(*sizes))
        )
        return cls(group_by_size(sizes), False, corners, end)

    def _with(self, groups: list[Group], transposed: bool) -> Storage:
        return Cut(groups, transposed, self.corners, self.end)

    def part(self, groups: list[int], numbers: list[int]) -> Storage:
        own, corners = super().part(groups, numbers), self.corners
        return Cut(
            own.groups, self.transposed, [corners[i] for i in numbers], self.end
        )

    def tensors_of_part(
        self, tensors: list[Tensor], groups: list[int], numbers: list[int]
    ) -> list[Tensor]:
        return tensors

    def blocks(self, tensors: list[Tensor]) -> list[Tensor]:
        matrix, sizes = graph.variable(tensors[0]), self.stored.sizes()
        if 0 in matrix.shape:
            return [full(matrix, size) for size in sizes]
        # The backward of a slice writes a gradient for its whole input. So each
        # block is cut from its own strip of rows, and not from the matrix.
        edges = [0]
        for (top, _), (height, _) in zip(self.corners, sizes):
            edges += top, top + height
        heights = [b - a for a, b in zip(edges, [*edges[1:], self.end[0]])]
        source = own_copy(matrix) if needs_gradient(matrix) else matrix
        strips = split(source, heights, 0)[1::2]
        return [
            full(matrix, size) if 0 in size else strip[:, left : left + size[1]]
            for strip, size, (_, left) in zip(strips, sizes, self.corners)
        ]

    def to_save(self, tensors: list[Tensor]) -> tuple[Any, Any]:
        return tensors[0], self.stored.sizes()

    def _stacks(self, tensors: list[Tensor], dtype: str | None) -> list[Tensor]:
        return super()._stacks(self.blocks(tensors), dtype)

    def _known_sizes(self) -> Sequence[Sequence[int]]:
        return [self.end]

    def _arranged(self, Arrangement: Any) -> Any:
        return super()._arranged(Arrangement).within(self.corners, self.end)
