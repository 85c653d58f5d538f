"""What a BlockDiag holds, and the steps that its members share.

Each step gives the kernel the first turn, and otherwise goes group by group.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import paddle

from .._block_diag.arguments import inexact, promoted_dtype
from .._paddle import any_mode, autocast, eager, graph, linalg, sparse
from .._paddle.any_mode import swap
from .._paddle.tensors import as_dtype, dtype_name, is_eager, kind_of
from .._paddle.to_static import one_call, untraced
from ..native import chosen_arithmetic as chosen
from . import algebra, arguments, on_kernel, solvers, sparse_run
from .on_kernel import KernelMatrices
from .on_paddle import PaddleMatrices
from .storage import Group, Listed, Storage, group_by_size

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    from .._paddle.types import Map
    from .algebra import PairStep
    from .matrices import Matrices


def for_solvers(dtype: str) -> str:
    return 'float32' if 'float16' in dtype else inexact(dtype)


def _kinds(tensors: list[Tensor]) -> list[Tensor]:
    """A tensor of each dtype, as they are now: all that promotion needs."""
    return list({x.dtype: x for x in tensors}.values())


@one_call
def _product(
    storage: Storage,
    pieces: list[Tensor],
    tensors: list[Tensor],
    x: Tensor,
    rows: bool,
) -> Tensor:
    """M @ x, or else x @ M, which applies the transpose to the `rows` of x.

    The pieces are what `storage` arranges. The `tensors` have their dtypes.
    """
    if (out := on_kernel.product(storage, pieces, x, rows)) is not None:
        return out
    arguments.check_operand(x, 'x', storage.shape, rows)
    kinds = _kinds(tensors)
    alike = len(kinds) == 1 and kinds[0].dtype == x.dtype
    dtype = dtype_name(x) if alike else promoted_dtype([*kinds, x])
    working = linalg.for_arithmetic(dtype, x)
    stacks = storage.stacks(
        pieces, None if alike and working == dtype else working
    )
    x = as_dtype(graph.variable(x), working)
    out = algebra.multiply(storage.T if rows else storage, stacks, x, rows)
    return as_dtype(out, dtype)


class Operator:
    @staticmethod
    def _holding(storage: Storage, tensors: list[Tensor]) -> Any:
        """The operator for a result."""
        raise NotImplementedError

    def _hold(
        self, storage: Storage, tensors: list[Tensor], dense: bool = False
    ) -> Any:
        """The tensors may be known to be `dense`."""
        self._storage, self._tensors = storage, tensors
        self._has_sparse = not dense and 'sparse' in map(kind_of, tensors)
        self._sparse_runs: list[Any] = []  # The first product makes them.
        return self

    @property
    def _kinds(self) -> list[Tensor]:
        return _kinds(self._tensors)

    def _on_kernel(self, square: bool = False) -> KernelMatrices | None:
        return on_kernel.blocks_of(self._storage, self._tensors, square)

    def _scalar(
        self, c: Any, result_of: Callable[[str], str] = str
    ) -> tuple[Tensor, str]:
        """c as a tensor to compute with, and the dtype of the result."""
        if arguments.is_number(c):
            own = result_of(promoted_dtype(self._kinds))
            number, dtype = arguments.read_number(c, own)
            c = any_mode.constant(number, self._kinds[0])
        else:
            c = graph.variable(c)
            dtype = result_of(promoted_dtype([*self._kinds, c]))
        return as_dtype(c, linalg.for_arithmetic(dtype, c)), dtype

    def _dense_tensors(self) -> list[Tensor]:
        if not self._has_sparse:
            return self._tensors
        self._reserve(sum(math.prod(x.shape) for x in self._tensors))
        return list(map(sparse_run.to_dense, self._tensors))

    def _reserve(self, count: int) -> None:
        if kinds := list(filter(is_eager, self._kinds)):
            eager.reserve(count, max(kinds, key=paddle.Tensor.element_size))

    def _stacks(self, dtype: str) -> list[Tensor]:
        """A dense tensor for each group, of the blocks as they are now."""
        storage = self._storage
        if isinstance(storage, Listed) and (blocks := self._on_kernel()):
            stacks = blocks.moved(on_kernel.grouped(storage.groups)).tensors
            return [as_dtype(x, dtype) for x in stacks]
        cast = [dtype_name(kind) for kind in self._kinds] != [dtype]
        stacks = self._storage.stacks(
            self._dense_tensors(), dtype if cast else None
        )
        return list(map(swap, stacks) if self._storage.transposed else stacks)

    def _with(self, stacks: list[Tensor], dtype: str) -> Any:
        """An operator with the same groups, and these tensors for them."""
        storage = self._storage.for_results(stacks)
        return self._holding(storage, [as_dtype(x, dtype) for x in stacks])

    def _require_square(self) -> None:
        for members, size, _ in self._storage.groups:
            if size[0] != size[1]:
                raise ValueError(
                    f'Block {members[0]} must be square, but is {list(size)}.'
                )

    @untraced
    @autocast.suspended()
    def _solve(self, b: Any, upper: bool | None) -> Any:
        """With a triangle alone, unless `upper` is None."""
        out = on_kernel.solution(self._storage, self._tensors, b, upper)
        if out is not None:
            return out
        self._require_square()
        if isinstance(b, Operator):
            dtype = inexact(promoted_dtype([*self._kinds, *b._kinds]))
            step = functools.partial(solvers.solve_group, upper)
            method = functools.partial(KernelMatrices.solve, upper=upper)
            dtypes = for_solvers(dtype), dtype
            return self._pairwise(step, 'solve', b, *dtypes, method)
        arguments.check_operand(b, 'b', self._storage.shape, False)
        dtype = inexact(promoted_dtype([*self._kinds, b]))
        stacks = self._stacks(for_solvers(dtype))
        b = as_dtype(graph.variable(b), for_solvers(dtype))
        return as_dtype(solvers.solve(self._storage, stacks, b, upper), dtype)

    @untraced
    @autocast.suspended()
    def _factored(self, method: Callable[..., Matrices]) -> Any:
        if blocks := self._on_kernel(square=True):
            like = on_kernel.grouped(self._storage.groups)
            outs = method(blocks, like).tensors
            return self._holding(self._storage.for_results(outs), outs)
        self._require_square()
        dtype = inexact(promoted_dtype(self._kinds))
        pairs = zip(self._storage.groups, self._stacks(for_solvers(dtype)))
        outs = [
            x if 0 in x.shape else method(PaddleMatrices(x, group=g)).tensors[0]
            for g, x in pairs
        ]
        return self._with(outs, dtype)

    def _elementwise(self, f: Map, dtype: str) -> Any:
        """f keeps zeros, so in eager mode a sparse block stays sparse."""
        working = linalg.for_arithmetic(dtype, self._kinds[0])

        def each(x: Tensor) -> Tensor:
            if kind_of(x) == 'sparse':
                where, values = sparse.entries(x)
                return sparse.coo_tensor(where, each(values), list(x.shape))
            return as_dtype(
                x if 0 in x.shape else f(as_dtype(x, working)), dtype
            )

        if self._has_sparse and paddle.in_dynamic_mode():
            return self._holding(self._storage, list(map(each, self._tensors)))
        return self._with(list(map(each, self._stacks(working))), dtype)

    @untraced
    def _arithmetic(
        self,
        f: Callable[[Tensor, Tensor], Tensor],
        symbol: str,
        other: Operator,
        method: Callable[..., KernelMatrices] | None = None,
    ) -> Any:
        dtype = promoted_dtype([*self._kinds, *other._kinds])
        working = linalg.for_arithmetic(dtype, self._kinds[0])
        return self._pairwise(
            lambda _, a, b: f(a, b), symbol, other, working, dtype, method
        )

    def _pairwise(
        self,
        step: PairStep,
        symbol: str,
        other: Operator,
        working: str,
        dtype: str,
        method: Callable[..., KernelMatrices] | None,
    ) -> Any:
        """`step` on each pair of groups, in the `working` dtype; or else the
        kernel's `method`, for a product or a solution."""
        shapes = other._storage.shape, self._storage.shape
        arguments.check_batch('the other side', *shapes)
        ops = self, other
        if _grouping(self._storage.groups) != _grouping(other._storage.groups):
            sizes = [op._storage.sizes() for op in ops]
            arguments.check_fit(symbol, *map(enumerate, sizes))
            ops = self._regrouped(*sizes), other._regrouped(*sizes[::-1])
        firsts = (
            [(g.members[0], g.size) for g in op._storage.groups] for op in ops
        )
        arguments.check_fit(symbol, *firsts)
        if method and (outs := ops[0]._pair_on_kernel(method, ops[1], symbol)):
            return ops[0]._with(outs, dtype)
        triples = zip(
            ops[0]._storage.groups, *(op._stacks(working) for op in ops)
        )
        outs = [algebra.pairwise(step, *triple) for triple in triples]
        return ops[0]._with(outs, dtype)

    def _pair_on_kernel(
        self,
        method: Callable[..., KernelMatrices],
        other: Operator,
        symbol: str,
    ) -> list[Tensor] | None:
        a, b = self._on_kernel(square=symbol == 'solve'), other._on_kernel()
        if not (a and b and chosen.kernel.fit(a, b)):
            return None
        groups = [
            left._replace(size=(left.size[0], right.size[1]))
            for left, right in zip(self._storage.groups, other._storage.groups)
        ]
        return method(a, b, like=on_kernel.grouped(groups)).tensors

    def _regrouped(
        self, sizes: list[tuple[int, ...]], others: list[tuple[int, ...]]
    ) -> Any:
        old, groups = self._storage, group_by_size(sizes, others)
        if _grouping(groups) == _grouping(old.groups):
            return self
        storage = Listed(groups, old.batch, old.transposed)
        return self._holding(storage, old.blocks(self._tensors))

    def _times(self, x: Tensor, rows: bool) -> Tensor:
        if self._has_sparse:
            return self._sparse_times(x, rows)
        return _product(self._storage, self._tensors, self._tensors, x, rows)

    @untraced  # SOT cannot hold a sparse tensor.
    def _sparse_times(self, x: Tensor, rows: bool) -> Tensor:
        storage, tensors = self._storage, self._tensors
        if storage.batch:
            return _product(storage, self._dense_tensors(), tensors, x, rows)
        if not self._sparse_runs:
            self._sparse_runs += sparse_run.with_runs(tensors)
        joined, pieces, firsts = self._sparse_runs
        storage = joined.T if storage.transposed else joined
        return _product(storage, pieces, firsts, x, rows)


def _grouping(groups: list[Group]) -> list[tuple[Sequence[int], bool]]:
    return [(members, stacked) for members, _, stacked in groups]
