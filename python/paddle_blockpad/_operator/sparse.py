"""Compute with a BlockDiag that has sparse blocks.

The product of such a BlockDiag and a tensor uses the sparse blocks directly.
Most other methods of BlockDiag convert each block to a dense tensor first.
"""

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
from . import dispatch, on_extension
from .arguments import check_operand
from .grouping import Grouping, group_by_size
from .on_extension import ArrangedMatrices
from .ops.moves import concat, zeros, zeros_from
from .paddle_matrices import PaddleMatrices
from .storage import Listed, Stacked

if TYPE_CHECKING:
    from paddle import Tensor

    from .storage import Storage


def _reading(blocks: list[Tensor]) -> contextlib.AbstractContextManager[None]:
    """Return a context manager in which the sparse `blocks` can be read.

    While a static graph is being built, the context switches to eager mode,
    because a graph cannot read sparse tensors. This works only for eager blocks
    that need no gradient, so any other block raises NotImplementedError.
    """
    if paddle.in_dynamic_mode():
        return contextlib.nullcontext()
    if not all(is_eager(block) and block.stop_gradient for block in blocks):
        raise NotImplementedError(
            'In a graph, a sparse block must be a constant made outside it.'
        )
    return private.eager_guard()


def _from_eager(x: Tensor) -> Tensor:
    """Return the eager tensor x, as a constant if a graph is being built."""
    return x if paddle.in_dynamic_mode() else constant(x.numpy(), x)


def _dense_block(block: Tensor) -> Tensor:
    if kind_of(block) == 'dense':
        return block
    with _reading([block]):
        # A sparse tensor may store several values at one position. Sum them
        # with from_blocks first, because Tensor.to_dense would keep only one.
        shape = tuple(block.shape)
        summed = from_blocks([block], [shape], list(shape[:-2]), False, None)
        dense = summed.to_dense() if block.nnz() else zeros(block, summed.shape)
    return _from_eager(dense)


def made_dense(storage: Storage) -> Storage:
    """Return a Storage with the same blocks, all of them dense."""
    if not storage.has_sparse:
        return storage
    storage.check_fits_in_memory()
    return storage.with_tensors(list(map(_dense_block, storage.tensors)))


def _flat_values(block: Tensor) -> Tensor:
    values = values_of(block)
    return values if values.ndim == 1 else values.reshape([-1])


class SparseRun:
    """Adjacent sparse blocks, which are multiplied as one sparse matrix.

    The blocks' indices are concatenated once. Their values are read again for
    each product, because the user may change them.

    A SparseRun takes the place of a tensor in `Storage.tensors`. That is why it
    has the tensor attributes `ndim`, `dtype`, `shape` and `stop_gradient`.
    """

    ndim = 2
    # True even if the blocks are trainable, to save a copy in a product. If it
    # were False, `on_paddle._operand` would copy the dense operand x for the
    # backward pass, although `self.times(x)` already does that.
    stop_gradient = True

    def __init__(self, blocks: list[Tensor], shape: list[int]) -> None:
        self.dtype, self.shape = blocks[0].dtype, shape
        with _reading(blocks):
            self._blocks = [block for block in blocks if block.nnz()]
            self._indices = stored_positions(blocks)
            # These views share the blocks' memory, so they stay current when
            # the user changes the values in place.
            self._views = [_flat_values(x.detach()) for x in self._blocks]

    def times(self, x: Tensor, transposed: bool) -> Tensor:
        """Return S @ x, or S.T @ x if `transposed`, for this matrix S."""
        if not self._blocks:
            return zeros_from([x], [self.shape[transposed], sizes_of(x)[1]])
        if (out := self.times_on_extension(x, transposed)) is not None:
            return out
        with _reading(self._blocks):
            values = concat(self._values(), 0)
        matrix = PaddleMatrices(as_dtype(_from_eager(values), dtype_name(x)))
        positions = list(zip(map(_from_eager, self._indices), self.shape))
        positions = positions[::-1] if transposed else positions
        return matrix.sparse_times(positions, PaddleMatrices(x)).tensor

    def times_on_extension(self, x: Tensor, transposed: bool) -> Tensor | None:
        """Compute the same product as `times`, in the C++ extension.

        Return None if the extension is unavailable or cannot read the tensors.
        """
        if not on_extension.is_usable():
            return None
        values = ArrangedMatrices(self._arrangement, self._values())
        if not chosen.extension.largest_block([values], (x,)):
            return None
        positions = self._checked[::-1] if transposed else self._checked
        return values.sparse_times(positions, on_extension.one_matrix(x)).tensor

    def _values(self) -> list[Tensor]:
        fixed = all(map(operator.attrgetter('stop_gradient'), self._blocks))
        return self._views if fixed else list(map(_flat_values, self._blocks))

    @functools.cached_property
    def _arrangement(self) -> Any:
        """The shapes under which the C++ extension reads the blocks' values.

        The extension reads only matrices, so a block's vector of n stored
        values is given the shape (1, n).
        """
        sizes = [(1, len(view)) for view in self._views]
        return chosen.extension.Arrangement.listed(sizes)

    @functools.cached_property
    def _checked(self) -> list[Any]:
        """The pair [row indices, column indices], for the C++ extension.

        `Coordinates` checks that every index is within `self.shape`. The pair
        is cached so that the check runs only once.
        """
        return list(
            map(chosen.extension.Coordinates, self._indices, self.shape)
        )


def _join_runs(storage: Storage) -> Storage:
    """Return the same matrix, with adjacent sparse blocks merged.

    Each sequence of adjacent sparse blocks of one dtype becomes one SparseRun.
    """
    pieces: list[Any] = []
    for (kind, _), run in itertools.groupby(
        storage.tensors, lambda x: (kind_of(x), x.dtype)
    ):
        blocks = list(run)
        if kind == 'dense':
            pieces += blocks
        elif isinstance(storage, Stacked):
            pieces.append(SparseRun(blocks, storage.shape))
        else:
            sizes = [(1, *x.shape)[-2:] for x in blocks]
            pieces.append(SparseRun(blocks, list(map(sum, zip(*sizes)))))
    sizes = [(1, 1, *piece.shape)[-2:] for piece in pieces]
    # Small pieces of equal size are grouped, to be stacked into one tensor. A
    # SparseRun is not a tensor and cannot be stacked, so keep each run alone.
    runs = {i for i, x in enumerate(pieces) if isinstance(x, SparseRun)}
    grouping = Grouping([], groups=group_by_size(sizes, alone=runs))
    return Listed(grouping, pieces, has_sparse=True)


def product(storage: Storage, x: Tensor, on_rows: bool) -> Tensor:
    """Return x @ M if `on_rows`, and M @ x otherwise.

    M is the block-diagonal matrix in `storage`.
    """
    if storage.batch:
        dense = made_dense(storage)
        return dispatch.product(dense, dense.tensors, x, on_rows)
    cache, transposed = storage.cache, storage.transposed
    if cache.sparse_runs is None:
        cache.sparse_runs = _join_runs(storage.T if transposed else storage)
    runs = cache.sparse_runs.T if transposed else cache.sparse_runs
    # Fast path: if all blocks were merged into one sparse matrix and x is 2-D,
    # multiply directly. dispatch.product would make an extra copy of x for the
    # backward pass.
    if len(runs.tensors) == 1 and not on_rows:
        if len(check_operand(x, 'x', runs.shape, False)) == 2:
            out = runs.tensors[0].times_on_extension(x, transposed)
            if out is not None:
                return out
    return dispatch.product(runs, runs.tensors, x, on_rows)
