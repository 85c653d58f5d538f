"""Picks the kernel or Paddle's ops, once, for each group of blocks."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from .._paddle.to_static import one_call
from ..native import chosen_arithmetic as chosen
from . import arguments
from .blocks import reserve
from .kernel_matrices import kernel_is_usable
from .on_both import OnBoth
from .on_kernel import OnKernel
from .on_paddle import OnPaddle

if TYPE_CHECKING:
    from paddle import Tensor

    from .blocks import Blocks
    from .storage import Side, Storage

# The largest height or width. At the first, a product takes about as long as in
# a good BLAS. At the second, a matrix no longer fits into most caches.
LARGEST_TO_MULTIPLY, LARGEST_TO_FACTOR = 256, 512


def sizes_of_plain_list(blocks: object) -> list[tuple[int, ...]] | None:
    """For a list of dense matrices that needs no check in Python."""
    return chosen.kernel.sizes_of(blocks) if kernel_is_usable() else None


def _left_out(storage: Storage, largest: int) -> frozenset[int]:
    """The groups whose blocks are empty, or too large for the kernel."""
    if largest not in storage.cache:
        least, most = storage.arrangement.extremes()
        # The usual list is never grouped, which takes Python for each block.
        groups = [] if least and most <= largest else storage.groups
        storage.cache[largest] = frozenset(
            g
            for g, (_, size, _) in enumerate(groups)
            if not 0 < min(size) <= max(size) <= largest
        )
    return storage.cache[largest]


def choose(largest: int, sides: list[Side], *operands: Tensor) -> list[Blocks]:
    """A way to compute for each side. Two sides have the same groups.

    The kernel takes float32 or float64 on the CPU, if all tensors have it.
    """
    if kernel_is_usable():
        left_out = _left_out(sides[0][0], largest)
        for storage, _ in sides[1:]:
            left_out |= _left_out(storage, largest)
        if not left_out:
            found: list[Any] = [OnKernel(*side) for side in sides]
            if chosen.kernel.fit([each.matrices for each in found], operands):
                return found
        elif len(left_out) < len(sides[0][0].groups):
            found = [OnBoth(*side, left_out) for side in sides]
            matrices = [each.on_kernel.matrices for each in found]
            others = [x for each in found for x in each.on_paddle.tensors]
            dtype = matrices[0].tensors[0].dtype
            alike = all(x.dtype == dtype for x in others)
            if alike and chosen.kernel.fit(matrices, operands):
                return found
    return [OnPaddle(*side) for side in sides]


@one_call
def product(
    storage: Storage, tensors: list[Tensor], x: Tensor, rows: bool
) -> Tensor:
    """M @ x, or else x @ M, which applies the transpose to the `rows` of x."""
    shape = storage.shape
    arguments.check_operand(x, 'x', shape, rows)
    if (width := shape[-1 - rows]) and (height := shape[-2 + rows]) > width:
        reserve(math.prod(x.shape) // width * height, [x])
    (blocks,) = choose(LARGEST_TO_MULTIPLY, [(storage, tensors)], x)
    return blocks.times(x, rows)
