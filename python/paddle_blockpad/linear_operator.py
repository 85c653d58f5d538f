"""BlockDiag: a block-diagonal matrix that is never built."""

from __future__ import annotations

import copy
import math
import operator
from typing import TYPE_CHECKING, Any

import paddle

from .arguments import operands
from .arguments.blocks import inexact, promoted_dtype, read_blocks
from .compat import any_mode, autocast, eager, graph, linalg, sparse
from .compat.any_mode import swap
from .compat.tensors import as_dtype, describe, dtype_name, is_eager, kind_of
from .compat.to_static import one_call, untraced
from .functions import block_diag
from .ops import block_linalg, block_sparse, stored_blocks
from .ops.block_groups import Group, Layout, group_by_size

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from paddle import Tensor


def _for_solvers(dtype: str) -> str:
    return 'float32' if 'float16' in dtype else inexact(dtype)


def _kinds(tensors: list[Tensor]) -> list[Tensor]:
    """A tensor of each dtype, as they are now: all that promotion needs."""
    return list({x.dtype: x for x in tensors}.values())


@one_call
def _product(
    layout: Layout, pieces: Any, tensors: Any, x: Any, rows: bool
) -> Tensor:
    """M @ x, or else x @ M, which applies the transpose to the `rows` of x.

    The pieces are the operator's tensors, or what stands for them in `layout`.
    """
    operands.check_operand(x, 'x', layout.shape, rows)
    kinds = _kinds(tensors)
    alike = len(kinds) == 1 and kinds[0].dtype == x.dtype
    dtype = dtype_name(x) if alike else promoted_dtype([*kinds, x])
    working = linalg.for_arithmetic(dtype, x)
    stacks = layout.stacks(
        pieces, None if alike and working == dtype else working
    )
    x = as_dtype(graph.variable(x), working)
    out = block_linalg.multiply(layout.T if rows else layout, stacks, x, rows)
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
        if not stacked:
            groups = group_by_size([(1, 1, *shape)[-2:] for shape in shapes])
            form = 'blocks' if min(map(len, shapes)) > 1 else 'vectors'
        elif kind_of(tensors[0]) == 'dense':
            groups, form = [_whole_stack(shapes[0])], 'stack'
        else:
            raise TypeError('A stack must be dense; list the sparse blocks.')
        self._hold(Layout(groups, batch, form), tensors)

    def _hold(self, layout: Layout, tensors: list[Tensor]) -> BlockDiag:
        self._layout, self._tensors = layout, tensors
        self._has_sparse = 'sparse' in map(kind_of, tensors)
        self._sparse_runs: list[Any] = []  # The first product joins them.
        return self

    @property
    def _kinds(self) -> list[Tensor]:
        return _kinds(self._tensors)

    @classmethod
    @untraced
    def from_dense(cls, M: Tensor, sizes: Iterable[Any]) -> BlockDiag:
        """The blocks on M's diagonal. A size is an int, or a pair (h, w)."""
        groups = group_by_size(operands.read_sizes(M, sizes))
        return cls.__new__(cls)._hold(Layout(groups, [], 'matrix'), [M])

    def __getstate__(self) -> dict[str, Any]:
        layout = self._layout.T if self._layout.transposed else self._layout
        cut = layout.sizes() if layout.form == 'matrix' else None
        blocks = self._tensors[0] if cut else self._stored(self._tensors)
        return {
            '_blocks': stored_blocks.pack(blocks),
            '_transposed': self._layout.transposed,
            'batched': bool(layout.batch),
            'cut': cut,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        with stored_blocks.eager_mode():
            blocks = stored_blocks.unpack(state['_blocks'])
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
        return other._hold(self._layout, copy.deepcopy(self._tensors, memo))

    def __repr__(self) -> str:
        count = sum(len(group.members) for group in self._layout.groups)
        dtype = promoted_dtype(self._kinds)
        return f'BlockDiag(shape={self.shape}, blocks={count}, dtype={dtype})'

    @property
    @untraced
    def shape(self) -> list[int]:
        return list(self._layout.shape)

    @property
    @untraced
    def dtype(self) -> Any:
        return paddle.zeros([], promoted_dtype(self._kinds)).dtype

    @property
    @untraced
    def blocks(self) -> Any:
        """The blocks as they were given: a tuple, or else the one stack."""
        stored, transposed = (
            self._stored(self._tensors),
            self._layout.transposed,
        )
        if kind_of(stored):
            return _transposed(stored) if transposed else stored
        return tuple(map(_transposed, stored) if transposed else stored)

    @property
    @untraced
    def T(self) -> BlockDiag:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _layout=self._layout.T)
        return other

    @property
    @untraced
    def H(self) -> BlockDiag:
        dtype = promoted_dtype(self._kinds)
        real = 'complex' not in dtype
        return self.T if real else self.T._elementwise(paddle.conj, dtype)

    @untraced
    def to_dense(self) -> Tensor:
        if self._has_sparse:  # Before any block is made dense.
            self._reserve(math.prod(self.shape))
        blocks = self._stored(self._dense_tensors())
        out = block_diag(blocks, batched=bool(self._layout.batch))
        return swap(out) if self._layout.transposed else out

    def matmul(self, x: Any) -> Any:
        """M @ x, for a vector, a matrix, a batch of them, or a BlockDiag."""
        if isinstance(x, BlockDiag):
            return self._pairwise(linalg.broadcast_matmul, '@', x)
        return self._times(x, False)

    def rmatmul(self, x: Tensor) -> Tensor:
        """x @ M. Paddle does not always hand that operator over to M."""
        return self._times(x, True)

    __matmul__ = matmul
    __rmatmul__ = rmatmul

    def __add__(self, other: BlockDiag) -> BlockDiag:
        return self._pairwise(operator.add, '+', other)

    def __sub__(self, other: BlockDiag) -> BlockDiag:
        return self._pairwise(operator.sub, '-', other)

    @untraced
    def __mul__(self, c: complex | Tensor) -> BlockDiag:
        factor: Any = c
        dtype = promoted_dtype(self._kinds)
        if operands.is_number(c):
            number, dtype = operands.read_number(c, dtype)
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
                operands.check_dense(out, 'The result of f')
                if out.ndim != x.ndim or out.shape[:-2] != x.shape[:-2]:
                    raise ValueError(
                        'f must keep all axes but the last two, but it turned '
                        f'shape {list(x.shape)} into {list(out.shape)}.'
                    )
                mapped.append(out)
        return self._with(stacks, promoted_dtype(mapped or stacks))

    @untraced
    @autocast.suspended()
    def solve(self, b: Any) -> Any:
        """The x with M @ x == b, for the same kinds of b as in M @ b."""
        self._require_square()
        if isinstance(b, BlockDiag):
            return self._pairwise(None, 'solve', b)
        operands.check_operand(b, 'b', self.shape, False)
        dtype = inexact(promoted_dtype([*self._kinds, b]))
        stacks = self._stacks(_for_solvers(dtype))
        b = as_dtype(graph.variable(b), _for_solvers(dtype))
        return as_dtype(block_linalg.solve(self._layout, stacks, b), dtype)

    def inverse(self) -> BlockDiag:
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
        return block_linalg.slogdet(self._layout, stacks)

    @untraced
    def diagonal(self) -> Tensor:
        self._require_square()
        dtype = promoted_dtype(self._kinds)
        stacks = self._stacks(linalg.for_arithmetic(dtype, self._kinds[0]))
        return as_dtype(block_linalg.diagonal(self._layout, stacks), dtype)

    @untraced
    def trace(self) -> Tensor:
        x = self.diagonal()
        dtype = (
            dtype_name(x)
            if x.is_floating_point() or x.is_complex()
            else 'int64'
        )
        x = as_dtype(x, linalg.for_arithmetic(dtype, x))
        out = any_mode.reshape(x, x.shape[:-1]) if 0 in x.shape else x.sum(-1)
        return as_dtype(out, dtype)

    def _stored(self, tensors: list[Tensor]) -> Any:
        """The one stack, or a list of the blocks, not yet transposed."""
        lone = self._layout.form == 'stack'
        return tensors[0] if lone else self._layout.blocks(tensors)

    def _dense_tensors(self) -> list[Tensor]:
        if not self._has_sparse:
            return self._tensors
        self._reserve(sum(math.prod(x.shape) for x in self._tensors))
        return list(map(block_sparse.to_dense, self._tensors))

    def _reserve(self, count: int) -> None:
        if kinds := list(filter(is_eager, self._kinds)):
            eager.reserve(count, max(kinds, key=paddle.Tensor.element_size))

    def _stacks(self, dtype: str) -> list[Tensor]:
        """A dense tensor for each group, of the blocks as they are now."""
        cast = [dtype_name(kind) for kind in self._kinds] != [dtype]
        stacks = self._layout.stacks(
            self._dense_tensors(), dtype if cast else None
        )
        return list(map(swap, stacks) if self._layout.transposed else stacks)

    def _with(self, stacks: list[Tensor], dtype: str) -> BlockDiag:
        """An operator with the same groups, and these tensors for them."""
        groups = [
            group._replace(size=tuple(x.shape)[-2:])
            for group, x in zip(self._layout.groups, stacks)
        ]
        batch, form = list(stacks[0].shape)[: -2 - groups[0].stacked], 'groups'
        if self._layout.form == 'stack' and not batch:
            groups, form = [_whole_stack(stacks[0].shape)], 'stack'
        stacks = [as_dtype(x, dtype) for x in stacks]
        return _holding(Layout(groups, batch, form), stacks)

    def _require_square(self) -> None:
        for members, size, _ in self._layout.groups:
            if size[0] != size[1]:
                raise ValueError(
                    f'Block {members[0]} must be square, but is {list(size)}.'
                )

    @untraced
    @autocast.suspended()
    def _factored(self, function: Any) -> BlockDiag:
        self._require_square()
        dtype = inexact(promoted_dtype(self._kinds))
        pairs = zip(self._layout.groups, self._stacks(_for_solvers(dtype)))
        outs = [
            x if 0 in x.shape else block_linalg.run_solver(function, g, x)
            for g, x in pairs
        ]
        return self._with(outs, dtype)

    def _elementwise(self, f: Any, dtype: str) -> BlockDiag:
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
            return _holding(self._layout, list(map(each, self._tensors)))
        return self._with(list(map(each, self._stacks(working))), dtype)

    @untraced
    def _pairwise(self, function: Any, symbol: str, other: Any) -> BlockDiag:
        """function on each pair of blocks; None stands for solving."""
        if not isinstance(other, BlockDiag):
            raise TypeError(
                f'The other side of {symbol} must be a BlockDiag, but got '
                f'{describe(other)}.'
            )
        operands.check_batch('the other side', other.shape, self.shape)
        ops = self, other
        if _grouping(self._layout.groups) != _grouping(other._layout.groups):
            sizes = [op._layout.sizes() for op in ops]
            operands.check_fit(symbol, *map(enumerate, sizes))
            ops = self._regrouped(*sizes), other._regrouped(*sizes[::-1])
        firsts = (
            [(g.members[0], g.size) for g in op._layout.groups] for op in ops
        )
        operands.check_fit(symbol, *firsts)
        dtype = promoted_dtype([*self._kinds, *other._kinds])
        working = linalg.for_arithmetic(dtype, self._kinds[0])
        if function is None:
            dtype, working = inexact(dtype), _for_solvers(dtype)
        triples = zip(
            ops[0]._layout.groups, *(op._stacks(working) for op in ops)
        )
        outs = [block_linalg.pairwise(function, *triple) for triple in triples]
        return ops[0]._with(outs, dtype)

    def _regrouped(self, sizes: list[Any], others: list[Any]) -> BlockDiag:
        old, groups = self._layout, group_by_size(sizes, others)
        if _grouping(groups) == _grouping(old.groups):
            return self
        layout = Layout(groups, old.batch, 'vectors', old.transposed)
        return _holding(layout, old.blocks(self._tensors))

    def _times(self, x: Tensor, rows: bool) -> Tensor:
        if self._has_sparse:
            return self._sparse_times(x, rows)
        return _product(self._layout, self._tensors, self._tensors, x, rows)

    @untraced  # SOT cannot hold a sparse tensor.
    def _sparse_times(self, x: Tensor, rows: bool) -> Tensor:
        layout, tensors = self._layout, self._tensors
        if layout.batch:
            tensors = self._dense_tensors()
        else:
            if not self._sparse_runs:
                self._sparse_runs += block_sparse.join_runs(tensors)
            joined, tensors = self._sparse_runs
            layout = joined.T if layout.transposed else joined
        return _product(layout, tensors, self._tensors, x, rows)


def _holding(layout: Layout, tensors: list[Tensor]) -> BlockDiag:
    return object.__new__(BlockDiag)._hold(layout, tensors)


def _whole_stack(shape: Any) -> Group:
    """As in block_diag, a stack of no blocks counts as one of 1 x 0."""
    count, *size = shape
    return Group(range(count or 1), tuple(size) if count else (1, 0), True)


def _grouping(groups: list[Group]) -> list[Any]:
    return [(members, stacked) for members, _, stacked in groups]


def _transposed(block: Tensor) -> Tensor:
    if kind_of(block) == 'dense':
        return swap(graph.lift(graph.variable(block), 2))
    if block.ndim == 1:
        block = paddle.sparse.reshape(block, [1, block.shape[0]])
    return paddle.sparse.transpose(block, any_mode.swapped_axes(block.ndim, -1))
