"""An operator of which the kernel takes some groups, and Paddle's ops the rest.

The two parts are operators themselves. Joining their results takes a few ops
for each run of adjacent blocks that are in one part.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from .._paddle.tensors import needs_gradient
from .blocks import Blocks
from .matrices import BadBlock
from .on_kernel import OnKernel
from .on_paddle import OnPaddle
from .ops.any_mode import concat, full, own_copy, split

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .matrices import Matrices
    from .storage import Storage


class _Division:
    """Which blocks are in part 0, the kernel's, and which are in part 1."""

    def __init__(self, storage: Storage, left_out: frozenset[int]) -> None:
        of_group = np.isin(range(len(storage.groups)), list(left_out))
        of_block = of_group[storage.owners].astype(int)
        self.groups, self.numbers = (
            [np.flatnonzero(parts == part).tolist() for part in (0, 1)]
            for parts in (of_group, of_block)
        )
        self.storages = list(map(storage.part, self.groups, self.numbers))
        # The runs: each one's part, and its number of rows and of columns.
        starts = np.flatnonzero(np.diff(of_block, prepend=-1))
        self.parts = of_block[starts].tolist()
        sizes = np.add.reduceat(np.array(storage.sizes()), starts)
        self.heights, self.widths = sizes.T.tolist()

    def of_part(self, part: int, by_run: list[Any]) -> list[Any]:
        return [x for x, owner in zip(by_run, self.parts) if owner == part]


class OnBoth(Blocks):
    def __init__(
        self, storage: Storage, tensors: list[Tensor], left_out: frozenset[int]
    ) -> None:
        super().__init__(storage, tensors)
        if left_out not in storage.cache:
            storage.cache[left_out] = _Division(storage, left_out)
        self.division = division = storage.cache[left_out]
        pick = functools.partial(storage.tensors_of_part, tensors)
        picked = list(map(pick, division.groups, division.numbers))
        self.on_kernel = OnKernel(division.storages[0], picked[0])
        self.on_paddle = OnPaddle(division.storages[1], picked[1])
        self.parts = self.on_kernel, self.on_paddle

    def _of_parts(self, call: Callable[..., Any], *more: Any) -> list[Any]:
        """call(part, *its own items of `more`), for both parts."""
        results = []
        for numbers, *arguments in zip(
            self.division.numbers, self.parts, *more
        ):
            try:
                results.append(call(*arguments))
            except BadBlock as error:
                number, fault = error.args
                raise BadBlock(numbers[number], fault) from None
        return results

    def _by_group(self, call: Callable[..., Any], *more: Any) -> list[Tensor]:
        found: dict[int, Tensor] = {}
        for groups, outs in zip(
            self.division.groups, self._of_parts(call, *more)
        ):
            found.update(zip(groups, outs))
        return [found[group] for group in range(len(found))]

    def _joined(
        self, outs: list[Tensor], lengths: list[int], axis: int
    ) -> Tensor:
        """The parts' results, in the order of the blocks."""
        division = self.division
        pieces = [
            iter(split(out, division.of_part(part, lengths), axis))
            for part, out in enumerate(outs)
        ]
        runs = (next(pieces[part]) for part in division.parts)
        return concat([run for run in runs if run is not None], axis)

    def _apply(
        self, call: Callable[..., Tensor], x: Tensor, rows: bool
    ) -> Tensor:
        """call(part, its columns of x, or else its `rows`), joined."""
        division, axis = self.division, -1 if rows or x.ndim == 1 else -2
        taken, given = division.widths, division.heights
        if not any(division.storages[1].shape[-2:]):  # Only blocks of 0 x 0.
            return self._of_parts(call, [x])[0]
        taken, given = (given, taken) if rows else (taken, given)
        runs = split(own_copy(x) if needs_gradient(x) else x, taken, axis)
        operands, nothing = [], list(x.shape)
        nothing[axis] = 0
        for part in (0, 1):
            own = [
                run for run in division.of_part(part, runs) if run is not None
            ]
            operands.append(concat(own, axis) if own else full(x, nothing))
        return self._joined(self._of_parts(call, operands), given, axis)

    def stacks(self, dtype: str, are_read: bool = False) -> list[Tensor]:
        return self._by_group(lambda part: part.stacks(dtype, are_read))

    def times(self, x: Tensor, rows: bool) -> Tensor:
        return self._apply(lambda part, x: part.times(x, rows), x, rows)

    def solve(self, b: Tensor, upper: bool | None) -> Tensor:
        return self._apply(lambda part, b: part.solve(b, upper), b, False)

    def times_blocks(self, other: OnBoth) -> list[Tensor]:
        return self._by_group(lambda a, b: a.times_blocks(b), other.parts)

    def solve_blocks(self, other: OnBoth, upper: bool | None) -> list[Tensor]:
        return self._by_group(
            lambda a, b: a.solve_blocks(b, upper), other.parts
        )

    def each(self, method: Callable[..., Matrices]) -> list[Tensor]:
        return self._by_group(lambda part: part.each(method))

    def slogdet(self) -> tuple[Tensor, Tensor]:
        signs, logs = zip(*self._of_parts(lambda part: part.slogdet()))
        return signs[0] * signs[1], logs[0] + logs[1]

    def diagonal(self) -> Tensor:
        outs = self._of_parts(lambda part: part.diagonal())
        return self._joined(outs, self.division.heights, -1)
