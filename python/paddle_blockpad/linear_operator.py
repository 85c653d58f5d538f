"""BlockDiag: a block-diagonal matrix that is never built."""

from __future__ import annotations

import copy
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from ._block_diag.arguments import inexact, promoted_dtype, read_blocks
from ._operator import algebra, arguments, on_kernel, saving, solvers
from ._operator.base import Operator, for_solvers
from ._operator.matrices import Matrices
from ._operator.on_kernel import KernelMatrices
from ._operator.on_paddle import add, matmul, multiply, quotient
from ._operator.storage import Cut, Sized, Stacked, Storage, group_by_size
from ._paddle import any_mode, autocast, graph, linalg
from ._paddle.any_mode import swap
from ._paddle.tensors import as_dtype, check_dense, dtype_name, kind_of
from ._paddle.to_static import untraced
from .functions import block_diag

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from paddle import Tensor

    from ._paddle.types import Array


class BlockDiag(Operator):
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
            if sizes := on_kernel.sizes_of(blocks):
                self._hold(Sized(sizes, []), list(blocks), dense=True)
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
        self._hold(storage, tensors)

    @staticmethod
    def _holding(storage: Storage, tensors: list[Tensor]) -> BlockDiag:
        return object.__new__(BlockDiag)._hold(storage, tensors)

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
            self._reserve(math.prod(self.shape))
        blocks = self._storage.as_given(self._dense_tensors())
        out = block_diag(blocks, batched=bool(self._storage.batch))
        return swap(out) if self._storage.transposed else out

    def matmul(self, x: Tensor | BlockDiag) -> Any:
        """M @ x, for a vector, a matrix, a batch of them, or a BlockDiag."""
        if isinstance(x, BlockDiag):
            return self._arithmetic(matmul, '@', x, KernelMatrices.times)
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
        return self._arithmetic(add, '+', other)

    def __sub__(self, other: BlockDiag) -> BlockDiag:
        """M - N, for an operator whose blocks have the same sizes."""
        if not isinstance(other, BlockDiag):
            return NotImplemented
        return self._arithmetic(operator.sub, '-', other)

    @untraced
    def __mul__(self, c: complex | Tensor) -> BlockDiag:
        """c * M, for a number or a 0-D tensor."""
        arguments.check_scalar(c, 'scaled', 'For a matrix product, use @.')
        factor, dtype = self._scalar(c)
        return self._elementwise(lambda x: multiply(x, factor), dtype)

    __rmul__ = __mul__

    @untraced
    def __truediv__(self, c: complex | Tensor) -> BlockDiag:
        """M / c, for a number or a 0-D tensor. Integers give float64."""
        arguments.check_scalar(c, 'divided', 'Or use solve.')
        divisor, dtype = self._scalar(c, inexact)
        return self._elementwise(lambda x: quotient(x, divisor), dtype)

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
        return self._with(outs, dtype)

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
        return self._factored(Matrices.inverse)

    def cholesky(self) -> BlockDiag:
        """The lower triangular L with L @ L.H == M."""
        return self._factored(Matrices.cholesky)

    @untraced
    @autocast.suspended()
    def eigh(self) -> tuple[Tensor, BlockDiag]:
        """Each block's eigenvalues in turn, ascending, and the eigenvectors as
        columns. M is Hermitian, and only its lower triangle is read."""
        self._require_square()
        dtype = inexact(promoted_dtype(self._kinds))
        stacks = self._stacks(for_solvers(dtype))
        values, vectors = solvers.eigh(self._storage, stacks)
        if 'float16' in dtype:
            values = as_dtype(values, dtype)
        return values, self._with(vectors, dtype)

    @untraced
    @autocast.suspended()
    def slogdet(self) -> tuple[Tensor, Tensor]:
        """The determinant's sign, and the log of its absolute value."""
        if blocks := self._on_kernel(square=True):
            return blocks.slogdet()
        self._require_square()
        stacks = self._stacks(for_solvers(promoted_dtype(self._kinds)))
        return solvers.slogdet(self._storage, stacks)

    @untraced
    def diagonal(self) -> Tensor:
        """The diagonal of M, as a new tensor. The blocks must be square."""
        if blocks := self._on_kernel(square=True):
            return blocks.diagonal()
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


def _transposed(block: Tensor) -> Tensor:
    if kind_of(block) == 'dense':
        return swap(graph.lift(graph.variable(block), 2))
    if block.ndim == 1:
        block = paddle.sparse.reshape(block, [1, block.shape[0]])
    return paddle.sparse.transpose(block, any_mode.swapped_axes(block.ndim, -1))
