"""The sparse blocks of a BlockDiag."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from typing import TYPE_CHECKING, Any

import paddle

from .._block_diag.sparse import from_blocks, stored_positions
from .._paddle import private
from .._paddle.constants import constant
from .._paddle.sizes import sizes_of
from .._paddle.sparse import values_of
from .._paddle.tensors import as_dtype, dtype_name, is_eager, kind_of
from ..native import chosen_arithmetic as chosen
from .entries import KernelEntries, PaddleEntries, whole
from .history import takes_rules
from .kernel_matrices import KernelMatrices, kernel_is_usable
from .ops import linalg
from .ops.any_mode import concat, full
from .ops.gradients import zeros_from
from .paddle_matrices import PaddleMatrices
from .storage import Listed, Side, group_by_size

if TYPE_CHECKING:
    from paddle import Tensor


def _reading(blocks: list[Tensor]) -> contextlib.AbstractContextManager[None]:
    """Eager mode, in which alone a sparse block can be taken apart."""
    if paddle.in_dynamic_mode():
        return contextlib.nullcontext()
    if not all(is_eager(block) and block.stop_gradient for block in blocks):
        raise NotImplementedError(
            'In a graph, a sparse block must be a constant made outside it.'
        )
    return private.eager_guard()


def _from_eager(x: Tensor) -> Tensor:
    return x if paddle.in_dynamic_mode() else constant(x.numpy(), x)


def to_dense(block: Tensor) -> Tensor:
    if kind_of(block) == 'dense':
        return block
    with _reading([block]):
        # Tensor.to_dense keeps just one of the values at a repeated position.
        summed = from_blocks(
            [block], [(*block.shape,)], block.shape[:-2], False, None
        )
        dense = summed.to_dense() if block.nnz() else full(block, summed.shape)
    return _from_eager(dense)


def _flat(block: Tensor) -> Tensor:
    values = values_of(block)
    return values if values.ndim == 1 else values.reshape([-1])


class SparseRun:
    """Adjacent sparse blocks, as one matrix."""

    ndim = 2

    def __init__(self, blocks: list[Tensor]) -> None:
        self.dtype = blocks[0].dtype
        with _reading(blocks):
            self.blocks = [block for block in blocks if block.nnz()]
            self.where, self.shape = stored_positions(blocks)
            # These share the blocks' memory, so they stay current.
            self.views = [_flat(block.detach()) for block in self.blocks]

    def times(self, x: Tensor, transposed: bool) -> Tensor:
        """This matrix or its transpose, times the columns of x."""
        if not self.blocks:
            return zeros_from([x], [self.shape[transposed], sizes_of(x)[1]])
        if takes_rules(x):
            return self._eager_times(x, transposed)
        with _reading(self.blocks):
            values = concat(self._values(), 0)
        values, *where = map(_from_eager, (values, *self.where))
        rows, columns = where[::-1] if transposed else where
        values, height = as_dtype(values, dtype_name(x)), self.shape[transposed]
        return linalg.sparse_product(rows, columns, values, x, height)

    def _values(self) -> list[Tensor]:
        fixed = all(map(operator.attrgetter('stop_gradient'), self.blocks))
        return self.views if fixed else list(map(_flat, self.blocks))

    def _eager_times(self, x: Tensor, transposed: bool) -> Tensor:
        values = self._values()
        if kernel_is_usable():
            sides = KernelMatrices(self._arrangement, values), whole(x)
            if chosen.kernel.fit(sides, ()):
                return self._on_kernel.times(*sides, transposed).tensors[0]
        joined = as_dtype(concat(values, 0), dtype_name(x))
        entries = PaddleEntries(self.where, self.shape)
        return entries.times(
            PaddleMatrices(joined), PaddleMatrices(x), transposed
        ).tensor

    @functools.cached_property
    def _arrangement(self) -> Any:
        sizes = [(1, len(view)) for view in self.views]
        return chosen.kernel.Arrangement.listed(sizes)

    @functools.cached_property
    def _on_kernel(self) -> KernelEntries:
        return KernelEntries(self.where, self.shape)


def with_runs(
    blocks: list[Tensor],
) -> Side:
    """The matrix, with each run of sparse blocks of a dtype as one piece."""
    pieces: list[Any] = []
    for key, run in itertools.groupby(blocks, lambda x: (kind_of(x), x.dtype)):
        found = list(run)
        pieces += [SparseRun(found)] if key[0] == 'sparse' else found
    sizes = [(1, 1, *piece.shape)[-2:] for piece in pieces]
    # A SparseRun cannot be stacked. group_by_size stacks no piece that is
    # paired with an empty one, so each run gets such a partner.
    others = [(1,) if kind_of(piece) else (0,) for piece in pieces]
    return Listed(group_by_size(sizes, others), []), pieces
