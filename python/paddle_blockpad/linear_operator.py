"""BlockDiag: a block-diagonal matrix that is never built."""

from __future__ import annotations

import copy
import math
import operator
from typing import TYPE_CHECKING, Any

import paddle

from ._block_diag.arguments import inexact, promoted_dtype, read_blocks
from ._operator import algebra, arguments, saving, solvers, sparse_run
from ._operator.storage import (
    Cut,
    Group,
    Listed,
    Stacked,
    Storage,
    group_by_size,
)
from ._paddle import any_mode, autocast, eager, graph, linalg, sparse
from ._paddle.any_mode import swap
from ._paddle.tensors import (
    as_dtype,
    check_dense,
    describe,
    dtype_name,
    is_eager,
    kind_of,
)
from ._paddle.to_static import one_call, untraced
from .functions import block_diag

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from paddle import Tensor

    from ._operator.algebra import PairStep
    from ._paddle.types import Map


def _for_solvers(dtype: str) -> str:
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

    The pieces are the operator's tensors, or what stands for them in `storage`.
    """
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


class BlockDiag:
    """
    A block-diagonal matrix M that keeps its blocks, and works on them alone.

    It takes the call forms of ``block_diag``, and COO and CSR blocks too. It
    refers to the blocks, so it sees an optimizer's step, and gradients reach
    them. Each result is NumPy's for the dense matrix.

    Examples:
        .. code-block:: python

            >>> import paddle
            >>> from paddle_blockpad import BlockDiag

            >>> op = BlockDiag([2 * paddle.eye(2), paddle.to_tensor(4.0)])
            >>> print((op @ paddle.ones([3])).tolist())
            [2.0, 2.0, 4.0]
            >>> print((op + op).solve(paddle.ones([3])).tolist())
            [0.25, 0.25, 0.125]
    """

    __array_ufunc__ = None  # So that a NumPy number hands `c * op` over.

    @untraced
    def __init__(
        self,
        blocks: Iterable[Tensor] = (),
        *more: Tensor,
        batched: bool = False,
    ) -> None:
        tensors, shapes, batch, stacked, _ = read_blocks(
            blocks, more, None, batched, True, ('BlockDiag', 'blocks')
        )
        for i, shape in enumerate(shapes):
            if -1 in (shape if stacked else shape[-2:]):
                raise ValueError(
                    f'blocks[{i}] must have a known shape, but got {[*shape]}.'
                )
        storage: Storage
        if not stacked:
            groups = group_by_size([(1, 1, *shape)[-2:] for shape in shapes])
            storage = Listed(groups, batch)
        elif kind_of(tensors[0]) == 'dense':
            storage = Stacked.of_shape(shapes[0])
        else:
            raise TypeError('A stack must be dense; list the sparse blocks.')
        self._hold(storage, tensors)

    def _hold(self, storage: Storage, tensors: list[Tensor]) -> BlockDiag:
        self._storage, self._tensors = storage, tensors
        self._has_sparse = 'sparse' in map(kind_of, tensors)
        self._sparse_runs: list[Any] = []  # The first product makes them.
        return self

    @property
    def _kinds(self) -> list[Tensor]:
        return _kinds(self._tensors)

    @classmethod
    @untraced
    def from_dense(cls, M: Tensor, sizes: Iterable[Any]) -> BlockDiag:
        """The blocks on M's diagonal. A size is an int, or a pair (h, w)."""
        groups = group_by_size(arguments.read_sizes(M, sizes))
        return cls.__new__(cls)._hold(Cut(groups, []), [M])

    def __getstate__(self) -> dict[str, Any]:
        blocks, cut = self._storage.to_save(self._tensors)
        return {
            '_blocks': saving.pack(blocks),
            '_transposed': self._storage.transposed,
            'batched': bool(self._storage.batch),
            'cut': cut,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        with saving.eager_mode():
            blocks = saving.unpack(state['_blocks'])
            # Format 2 has neither 'cut' nor 'batched'.
            if cut := state.get('cut'):
                op = BlockDiag.from_dense(blocks, cut)
            else:
                op = BlockDiag(blocks, batched=state.get('batched', False))
        vars(self).update(vars(op.T if state['_transposed'] else op))

    def __copy__(self) -> BlockDiag:
        return self.T.T

    def __deepcopy__(self, memo: dict[int, Any]) -> BlockDiag:
        other = object.__new__(type(self))
        return other._hold(self._storage, copy.deepcopy(self._tensors, memo))

    def __repr__(self) -> str:
        count = sum(len(group.members) for group in self._storage.groups)
        dtype = promoted_dtype(self._kinds)
        return f'BlockDiag(shape={self.shape}, blocks={count}, dtype={dtype})'

    @property
    @untraced
    def shape(self) -> list[int]:
        """The batch, if any, and the height and width of M."""
        return list(self._storage.shape)

    @property
    @untraced
    def dtype(self) -> Any:
        """What the blocks' dtypes promote to."""
        return paddle.zeros([], promoted_dtype(self._kinds)).dtype

    @property
    @untraced
    def blocks(self) -> tuple[Tensor, ...] | Tensor:
        """The blocks as they were given: a tuple, or else the one stack."""
        stored = self._storage.as_given(self._tensors)
        transposed = self._storage.transposed
        if kind_of(stored):
            return _transposed(stored) if transposed else stored
        return tuple(map(_transposed, stored) if transposed else stored)

    @property
    @untraced
    def T(self) -> BlockDiag:
        """The transpose. It refers to the same blocks."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _storage=self._storage.T)
        return other

    @property
    @untraced
    def H(self) -> BlockDiag:
        """The conjugate transpose."""
        dtype = promoted_dtype(self._kinds)
        real = 'complex' not in dtype
        return self.T if real else self.T._elementwise(paddle.conj, dtype)

    @untraced
    def to_dense(self) -> Tensor:
        """M as a new dense tensor."""
        if self._has_sparse:  # Before any block is made dense.
            self._reserve(math.prod(self.shape))
        blocks = self._storage.as_given(self._dense_tensors())
        out = block_diag(blocks, batched=bool(self._storage.batch))
        return swap(out) if self._storage.transposed else out

    def matmul(self, x: Tensor | BlockDiag) -> Any:
        """M @ x, for a vector, a matrix, a batch of them, or a BlockDiag."""
        if isinstance(x, BlockDiag):
            return self._arithmetic(linalg.broadcast_matmul, '@', x)
        return self._times(x, False)

    def rmatmul(self, x: Tensor) -> Tensor:
        """x @ M. Paddle does not always hand that operator over to M."""
        return self._times(x, True)

    __matmul__ = matmul
    __rmatmul__ = rmatmul

    def __add__(self, other: BlockDiag) -> BlockDiag:
        """M + N, for an operator whose blocks have the same sizes."""
        if not isinstance(other, BlockDiag):
            return NotImplemented
        return self._arithmetic(operator.add, '+', other)

    def __sub__(self, other: BlockDiag) -> BlockDiag:
        """M - N, for an operator whose blocks have the same sizes."""
        if not isinstance(other, BlockDiag):
            return NotImplemented
        return self._arithmetic(operator.sub, '-', other)

    @untraced
    def __mul__(self, c: complex | Tensor) -> BlockDiag:
        """c * M, for a number or a 0-D tensor."""
        factor: Any = c
        dtype = promoted_dtype(self._kinds)
        if arguments.is_number(c):
            number, dtype = arguments.read_number(c, dtype)
            factor = any_mode.constant(number, self._kinds[0])
        elif kind_of(c) == 'dense' and factor.ndim == 0:
            factor = graph.variable(c)
            dtype = promoted_dtype([*self._kinds, factor])
        else:
            raise TypeError(
                'A BlockDiag is scaled by a number or a 0-D Tensor, but got '
                f'{describe(c)}. For a matrix product, use @.'
            )
        factor = as_dtype(factor, linalg.for_arithmetic(dtype, factor))
        return self._elementwise(lambda x: x * factor, dtype)

    __rmul__ = __mul__

    @untraced
    def map(self, f: Callable[[Tensor], Tensor]) -> BlockDiag:
        """f on each block. It gets many at once, in shape (..., h, w)."""
        stacks, mapped = self._stacks(promoted_dtype(self._kinds)), []
        for i, x in enumerate(stacks):
            if any(x.shape[-2:]):  # Paddle's linalg ops refuse 0 x 0.
                stacks[i] = out = f(x)
                check_dense(out, 'The result of f')
                if out.ndim != x.ndim or out.shape[:-2] != x.shape[:-2]:
                    raise ValueError(
                        'f must keep all axes but the last two, but it turned '
                        f'shape {list(x.shape)} into {list(out.shape)}.'
                    )
                mapped.append(out)
        return self._with(stacks, promoted_dtype(mapped or stacks))

    @untraced
    @autocast.suspended()
    def solve(self, b: Tensor | BlockDiag) -> Any:
        """The x with M @ x == b, for the same kinds of b as in M @ b."""
        self._require_square()
        if isinstance(b, BlockDiag):
            dtype = inexact(promoted_dtype([*self._kinds, *b._kinds]))
            dtypes = _for_solvers(dtype), dtype
            return self._pairwise(solvers.solve_group, 'solve', b, *dtypes)
        arguments.check_operand(b, 'b', self.shape, False)
        dtype = inexact(promoted_dtype([*self._kinds, b]))
        stacks = self._stacks(_for_solvers(dtype))
        b = as_dtype(graph.variable(b), _for_solvers(dtype))
        return as_dtype(solvers.solve(self._storage, stacks, b), dtype)

    def inverse(self) -> BlockDiag:
        """The inverse of each block."""
        return self._factored(linalg.inverse)

    def cholesky(self) -> BlockDiag:
        """The lower triangular L with L @ L.H == M."""
        return self._factored(linalg.cholesky)

    @untraced
    @autocast.suspended()
    def slogdet(self) -> tuple[Tensor, Tensor]:
        """The determinant's sign, and the log of its absolute value."""
        self._require_square()
        stacks = self._stacks(_for_solvers(promoted_dtype(self._kinds)))
        return solvers.slogdet(self._storage, stacks)

    @untraced
    def diagonal(self) -> Tensor:
        """The diagonal of M, as a new tensor. The blocks must be square."""
        self._require_square()
        dtype = promoted_dtype(self._kinds)
        stacks = self._stacks(linalg.for_arithmetic(dtype, self._kinds[0]))
        return as_dtype(algebra.diagonal(self._storage, stacks), dtype)

    @untraced
    def trace(self) -> Tensor:
        """The sum of the diagonal; for integers, in int64."""
        x = self.diagonal()
        dtype = (
            dtype_name(x)
            if x.is_floating_point() or x.is_complex()
            else 'int64'
        )
        x = as_dtype(x, linalg.for_arithmetic(dtype, x))
        out = any_mode.reshape(x, x.shape[:-1]) if 0 in x.shape else x.sum(-1)
        return as_dtype(out, dtype)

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
        cast = [dtype_name(kind) for kind in self._kinds] != [dtype]
        stacks = self._storage.stacks(
            self._dense_tensors(), dtype if cast else None
        )
        return list(map(swap, stacks) if self._storage.transposed else stacks)

    def _with(self, stacks: list[Tensor], dtype: str) -> BlockDiag:
        """An operator with the same groups, and these tensors for them."""
        storage = self._storage.for_results(stacks)
        return _holding(storage, [as_dtype(x, dtype) for x in stacks])

    def _require_square(self) -> None:
        for members, size, _ in self._storage.groups:
            if size[0] != size[1]:
                raise ValueError(
                    f'Block {members[0]} must be square, but is {list(size)}.'
                )

    @untraced
    @autocast.suspended()
    def _factored(self, function: Map) -> BlockDiag:
        self._require_square()
        dtype = inexact(promoted_dtype(self._kinds))
        pairs = zip(self._storage.groups, self._stacks(_for_solvers(dtype)))
        outs = [
            x if 0 in x.shape else solvers.run_solver(function, g, x)
            for g, x in pairs
        ]
        return self._with(outs, dtype)

    def _elementwise(self, f: Map, dtype: str) -> BlockDiag:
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
            return _holding(self._storage, list(map(each, self._tensors)))
        return self._with(list(map(each, self._stacks(working))), dtype)

    @untraced
    def _arithmetic(
        self,
        f: Callable[[Tensor, Tensor], Tensor],
        symbol: str,
        other: BlockDiag,
    ) -> BlockDiag:
        dtype = promoted_dtype([*self._kinds, *other._kinds])
        working = linalg.for_arithmetic(dtype, self._kinds[0])
        return self._pairwise(
            lambda _, a, b: f(a, b), symbol, other, working, dtype
        )

    def _pairwise(
        self,
        step: PairStep,
        symbol: str,
        other: BlockDiag,
        working: str,
        dtype: str,
    ) -> BlockDiag:
        """`step` on each pair of groups, in the `working` dtype."""
        arguments.check_batch('the other side', other.shape, self.shape)
        ops = self, other
        if _grouping(self._storage.groups) != _grouping(other._storage.groups):
            sizes = [op._storage.sizes() for op in ops]
            arguments.check_fit(symbol, *map(enumerate, sizes))
            ops = self._regrouped(*sizes), other._regrouped(*sizes[::-1])
        firsts = (
            [(g.members[0], g.size) for g in op._storage.groups] for op in ops
        )
        arguments.check_fit(symbol, *firsts)
        triples = zip(
            ops[0]._storage.groups, *(op._stacks(working) for op in ops)
        )
        outs = [algebra.pairwise(step, *triple) for triple in triples]
        return ops[0]._with(outs, dtype)

    def _regrouped(
        self, sizes: list[tuple[int, ...]], others: list[tuple[int, ...]]
    ) -> BlockDiag:
        old, groups = self._storage, group_by_size(sizes, others)
        if _grouping(groups) == _grouping(old.groups):
            return self
        storage = Listed(groups, old.batch, old.transposed)
        return _holding(storage, old.blocks(self._tensors))

    def _times(self, x: Tensor, rows: bool) -> Tensor:
        if self._has_sparse:
            return self._sparse_times(x, rows)
        return _product(self._storage, self._tensors, self._tensors, x, rows)

    @untraced  # SOT cannot hold a sparse tensor.
    def _sparse_times(self, x: Tensor, rows: bool) -> Tensor:
        storage, tensors = self._storage, self._tensors
        if storage.batch:
            tensors = self._dense_tensors()
        else:
            if not self._sparse_runs:
                self._sparse_runs += sparse_run.with_runs(tensors)
            joined, tensors = self._sparse_runs
            storage = joined.T if storage.transposed else joined
        return _product(storage, tensors, self._tensors, x, rows)


def _holding(storage: Storage, tensors: list[Tensor]) -> BlockDiag:
    return object.__new__(BlockDiag)._hold(storage, tensors)


def _grouping(groups: list[Group]) -> list[tuple[Sequence[int], bool]]:
    return [(members, stacked) for members, _, stacked in groups]


def _transposed(block: Tensor) -> Tensor:
    if kind_of(block) == 'dense':
        return swap(graph.lift(graph.variable(block), 2))
    if block.ndim == 1:
        block = paddle.sparse.reshape(block, [1, block.shape[0]])
    return paddle.sparse.transpose(block, any_mode.swapped_axes(block.ndim, -1))
