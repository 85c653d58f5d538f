"""BlockDiag: a block-diagonal matrix that is never built."""

from __future__ import annotations

import copy
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from ._block_diag.arguments import inexact, promoted_dtype, read_blocks
from ._operator import (
    algebra,
    arguments,
    dispatch,
    mapping,
    pairs,
    saving,
    solvers,
    sparse_run,
)
from ._operator.blocks import kinds_of, reserve
from ._operator.cut import Cut
from ._operator.dispatch import LARGEST_TO_FACTOR, LARGEST_TO_MULTIPLY, choose
from ._operator.matrices import Matrices
from ._operator.ops import any_mode, linalg
from ._operator.ops.any_mode import swap
from ._operator.paddle_matrices import add, multiply, quotient
from ._operator.storage import Sized, Stacked, Storage
from ._paddle import autocast, graph, sparse
from ._paddle.constants import constant
from ._paddle.tensors import as_dtype, dtype_name, kind_of, needs_gradient
from ._paddle.to_static import untraced
from .functions import block_diag

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from paddle import Tensor

    from ._operator.blocks import Blocks
    from ._operator.storage import Side
    from ._paddle.types import Array, Map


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
        if not more and batched is False:
            if sizes := dispatch.sizes_of_plain_list(blocks):
                self._set_blocks(Sized(sizes, []), list(blocks), False)
                return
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
            storage = Sized([(1, 1, *shape)[-2:] for shape in shapes], batch)
        elif kind_of(tensors[0]) == 'dense':
            storage = Stacked.of_shape(shapes[0])
        else:
            raise TypeError('A stack must be dense; list the sparse blocks.')
        self._set_blocks(storage, tensors, 'sparse' in map(kind_of, tensors))

    @classmethod
    @untraced
    def from_dense(cls, M: Tensor, sizes: Iterable[Any]) -> BlockDiag:
        """The blocks on M's diagonal. A size is an int, or a pair (h, w)."""
        op = cls.__new__(cls)
        op._set_blocks(Cut.of_sizes(arguments.read_sizes(M, sizes)), [M], False)
        return op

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
        return self._with(self._storage, copy.deepcopy(self._tensors, memo))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """M for NumPy, which has float32 in the place of bfloat16."""
        if copy is False:
            raise ValueError(
                'A BlockDiag holds no array to give without a copy.'
            )
        with paddle.set_grad_enabled(False):
            dense = self.to_dense()
        if dtype_name(dense) == 'bfloat16':
            dense = dense.astype('float32')
        return np.asarray(dense.numpy(), dtype)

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
            reserve(math.prod(self.shape), self._tensors)
        blocks = self._storage.as_given(self._dense()[1])
        out = block_diag(blocks, batched=bool(self._storage.batch))
        return swap(out) if self._storage.transposed else out

    def matmul(self, x: Tensor | BlockDiag) -> Any:
        """M @ x, for a vector, a matrix, a batch of them, or a BlockDiag."""
        if isinstance(x, BlockDiag):
            return self._times_operator(x)
        return self._times(x, False)

    def rmatmul(self, x: Tensor) -> Tensor:
        """x @ M. Paddle does not always hand that operator over to M."""
        return self._times(x, True)

    __matmul__ = matmul
    __rmatmul__ = rmatmul

    def __add__(self, other: BlockDiag) -> BlockDiag:
        """M + N, for an operator whose blocks have the same sizes."""
        if not isinstance(other, BlockDiag):
            arguments.refuse_tensor('+', other)
            return NotImplemented
        return self._combined(add, '+', other)

    def __sub__(self, other: BlockDiag) -> BlockDiag:
        """M - N, for an operator whose blocks have the same sizes."""
        if not isinstance(other, BlockDiag):
            arguments.refuse_tensor('-', other)
            return NotImplemented
        return self._combined(operator.sub, '-', other)

    @untraced
    def __mul__(self, c: complex | Tensor) -> BlockDiag:
        """c * M, for a number or a 0-D tensor."""
        arguments.check_scalar(c, 'scaled', 'For a matrix product, use @.')
        factor, dtype = self._scalar(c)
        return self._elementwise(lambda x: multiply(x, factor), dtype, factor)

    __rmul__ = __mul__

    @untraced
    def __truediv__(self, c: complex | Tensor) -> BlockDiag:
        """M / c, for a number or a 0-D tensor. Integers give float64."""
        arguments.check_scalar(c, 'divided', 'Or use solve.')
        divisor, dtype = self._scalar(c, inexact)
        return self._elementwise(lambda x: quotient(x, divisor), dtype, divisor)

    @untraced
    def __neg__(self) -> BlockDiag:
        """-M"""
        dtype = promoted_dtype(self._kinds)
        if dtype == 'bool':
            raise TypeError('A BlockDiag of bool has no negative.')
        return self._elementwise(linalg.negative, dtype)

    @untraced
    def add_diagonal(self, d: complex | Tensor) -> BlockDiag:
        """M + diag(d), for a number, or a tensor of shape () or (n,)."""
        self._require_square()
        arguments.check_diagonal(d, self.shape[-1])
        addend, dtype = self._scalar(d)
        stacks = self._stacks(dtype_name(addend))
        outs = algebra.add_diagonal(self._storage, stacks, addend)
        return self._result([as_dtype(x, dtype) for x in outs])

    @untraced
    def map(self, f: Callable[[Tensor], Tensor]) -> BlockDiag:
        """f on stacks of blocks of one size, in shape (..., n, h, w)."""
        stacks = self._stacks(promoted_dtype(self._kinds))
        found = mapping.mapped(f, self._storage.groups, stacks)
        dtype = promoted_dtype(list(found.values()) or stacks)
        outs = (found.get(i, x) for i, x in enumerate(stacks))
        return self._result([as_dtype(x, dtype) for x in outs])

    def solve(self, b: Tensor | BlockDiag) -> Any:
        """The x with M @ x == b, for the same kinds of b as in M @ b."""
        return self._solve(b, None)

    @untraced
    def triangular_solve(
        self, b: Tensor | BlockDiag, upper: bool = True
    ) -> Any:
        """`solve` with the upper triangle of M alone, or else the lower."""
        if not isinstance(upper, (bool, np.bool_)):
            raise TypeError(f'upper must be a bool, but got {upper!r}.')
        return self._solve(b, bool(upper))

    def inverse(self) -> BlockDiag:
        """The inverse of each block."""
        return self._each(Matrices.inverse)

    def cholesky(self) -> BlockDiag:
        """The lower triangular L with L @ L.H == M."""
        return self._each(Matrices.cholesky)

    @untraced
    @autocast.suspended()
    def eigh(self) -> tuple[Tensor, BlockDiag]:
        """Each block's eigenvalues in turn, ascending, and the eigenvectors as
        columns. M is Hermitian, and only its lower triangle is read."""
        self._require_square()
        dtype = inexact(promoted_dtype(self._kinds))
        stacks = self._stacks(linalg.for_solvers(dtype))
        values, vectors = solvers.eigh(self._storage, stacks)
        if 'float16' in dtype:
            values = as_dtype(values, dtype)
        return values, self._result([as_dtype(x, dtype) for x in vectors])

    @untraced
    @autocast.suspended()
    def slogdet(self) -> tuple[Tensor, Tensor]:
        """The determinant's sign, and the log of its absolute value."""
        return self._square_blocks().slogdet()

    @untraced
    def diagonal(self) -> Tensor:
        """The diagonal of M, as a new tensor. The blocks must be square."""
        return self._square_blocks().diagonal()

    @untraced
    def trace(self) -> Tensor:
        """The sum of the diagonal; for integers, in int64."""
        self._require_square()
        dtype = promoted_dtype(self._kinds)
        dtype = dtype if dtype == inexact(dtype) else 'int64'
        if 0 in self._storage.shape:
            return algebra.of_nothing(*self._dense(), 0, dtype)
        x = self.diagonal()
        return as_dtype(
            as_dtype(x, linalg.for_arithmetic(dtype, x)).sum(-1), dtype
        )

    # The state, and the operators that hold results.

    def _set_blocks(
        self, storage: Storage, tensors: list[Tensor], has_sparse: bool
    ) -> None:
        self._storage, self._tensors = storage, tensors
        self._has_sparse = has_sparse
        self._sparse_runs: list[Any] = []  # The first product makes them.

    def _with(self, storage: Storage, tensors: list[Tensor]) -> BlockDiag:
        """An operator with this class and these attributes, on new blocks."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        has_sparse = self._has_sparse and 'sparse' in map(kind_of, tensors)
        other._set_blocks(storage, tensors, has_sparse)
        return other

    def _result(
        self, stacks: list[Tensor], storage: Storage | None = None
    ) -> BlockDiag:
        """The operator that has a new tensor for each group of the storage."""
        return self._with(
            (storage or self._storage).for_results(stacks), stacks
        )

    @property
    def _kinds(self) -> list[Tensor]:
        return kinds_of(self._tensors)

    # The blocks, ready to compute with.

    def _dense(self) -> Side:
        tensors = self._tensors
        if self._has_sparse:
            reserve(self._storage.elements, tensors)
            tensors = list(map(sparse_run.to_dense, tensors))
        return self._storage, tensors

    def _stacks(self, dtype: str, are_read: bool = False) -> list[Tensor]:
        """A tensor for each group, for a result of the same size."""
        reserve(self._storage.elements, self._tensors)
        (blocks,) = choose(LARGEST_TO_FACTOR, [self._dense()])
        return blocks.stacks(dtype, are_read)

    def _require_square(self) -> None:
        if group := self._storage.oblong:
            raise ValueError(
                f'Block {group.members[0]} must be square, but is '
                f'{list(group.size)}.'
            )

    def _square_blocks(self, *operands: Tensor) -> Blocks:
        self._require_square()
        return choose(LARGEST_TO_FACTOR, [self._dense()], *operands)[0]

    def _beside(
        self, other: BlockDiag, largest: int, symbol: str
    ) -> list[Blocks]:
        """The blocks of both, for a product or a solution."""
        fit = arguments.can_multiply
        sides = pairs.aligned(self._dense(), other._dense(), fit, symbol)
        reserve(pairs.product_elements(*sides), self._tensors)
        return choose(largest, sides)

    def _scalar(
        self, c: Any, result_of: Callable[[str], str] = str
    ) -> tuple[Tensor, str]:
        """c as a tensor to compute with, and the dtype of the result."""
        if arguments.is_number(c):
            own = result_of(promoted_dtype(self._kinds))
            number, dtype = arguments.read_number(c, own)
            c = constant(number, self._tensors[0])
        else:
            c = graph.variable(c)
            dtype = result_of(promoted_dtype([*self._kinds, c]))
        return as_dtype(c, linalg.for_arithmetic(dtype, c)), dtype

    # What several members share.

    def _times(self, x: Tensor, rows: bool) -> Tensor:
        if self._has_sparse:
            return self._sparse_times(x, rows)
        return dispatch.product(self._storage, self._tensors, x, rows)

    @untraced  # SOT cannot hold a sparse tensor.
    def _sparse_times(self, x: Tensor, rows: bool) -> Tensor:
        if self._storage.batch:
            return dispatch.product(*self._dense(), x, rows)
        if not self._sparse_runs:
            self._sparse_runs += sparse_run.with_runs(self._tensors)
        storage, pieces = self._sparse_runs
        storage = storage.T if self._storage.transposed else storage
        return dispatch.product(storage, pieces, x, rows)

    @untraced
    def _times_operator(self, other: BlockDiag) -> BlockDiag:
        left, right = self._beside(other, LARGEST_TO_MULTIPLY, '@')
        return self._result(left.times_blocks(right), left.storage)

    @untraced
    @autocast.suspended()
    def _solve(self, b: Any, upper: bool | None) -> Any:
        """With a triangle alone, unless `upper` is None."""
        self._require_square()
        if isinstance(b, BlockDiag):
            left, right = self._beside(b, LARGEST_TO_FACTOR, 'solve')
            return self._result(left.solve_blocks(right, upper), left.storage)
        arguments.check_operand(b, 'b', self._storage.shape, False)
        return self._square_blocks(b).solve(b, upper)

    @untraced
    @autocast.suspended()
    def _each(self, method: Callable[..., Matrices]) -> BlockDiag:
        reserve(self._storage.elements, self._tensors)
        return self._result(self._square_blocks().each(method))

    @untraced
    def _combined(
        self,
        f: Callable[[Tensor, Tensor], Tensor],
        symbol: str,
        other: BlockDiag,
    ) -> BlockDiag:
        """The sum or the difference of two operators."""
        dtype = promoted_dtype([*self._kinds, *other._kinds])
        working = linalg.for_arithmetic(dtype, self._tensors[0])
        sides = pairs.aligned(
            self._dense(), other._dense(), operator.eq, symbol
        )
        storage = sides[0][0]
        stacks = (self._with(*side)._stacks(working) for side in sides)
        outs = (
            algebra.pairwise(lambda _, a, b: f(a, b), *triple)
            for triple in zip(storage.groups, *stacks)
        )
        return self._result([as_dtype(x, dtype) for x in outs], storage)

    def _elementwise(self, f: Map, dtype: str, *scalars: Tensor) -> BlockDiag:
        """f keeps zeros, so in eager mode a sparse block stays sparse."""
        working = linalg.for_arithmetic(dtype, self._tensors[0])

        def each(x: Tensor) -> Tensor:
            if kind_of(x) == 'sparse':
                where, values = sparse.entries(x)
                return sparse.coo_tensor(where, each(values), list(x.shape))
            return as_dtype(
                x if 0 in x.shape else f(as_dtype(x, working)), dtype
            )

        if self._has_sparse and paddle.in_dynamic_mode():
            return self._with(self._storage, list(map(each, self._tensors)))
        stacks = self._stacks(working, any(map(needs_gradient, scalars)))
        return self._result(list(map(each, stacks)))


def _transposed(block: Tensor) -> Tensor:
    if kind_of(block) == 'dense':
        return swap(graph.lift(graph.variable(block), 2))
    if block.ndim == 1:
        block = paddle.sparse.reshape(block, [1, block.shape[0]])
    return paddle.sparse.transpose(block, any_mode.swapped_axes(block.ndim, -1))
