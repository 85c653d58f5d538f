"""BlockDiag: a block-diagonal matrix that is never built."""

from __future__ import annotations

import copy
import numbers
from typing import TYPE_CHECKING, Any

import paddle

from .arguments.blocks import promoted_dtype, read_blocks
from .compat import graph, linalg, private
from .compat.tensors import as_dtype, describe, dtype_name, kind_of
from .compat.to_static import one_call
from .functions import block_diag
from .ops import block_linalg

if TYPE_CHECKING:
    from collections.abc import Iterable

    from paddle import Tensor


def _operand(x: Any, name: str, shape: list[int], side: int) -> int:
    """Check what meets this side of the matrix; return the axis that does."""
    if kind_of(x) != 'dense':
        raise TypeError(
            f'{name} must be a dense Tensor, but got {describe(x)}.'
        )
    axis = max(x.ndim - 1 - side, 0)
    if x.ndim == 0 or x.shape[axis] not in (shape[side], -1):
        raise ValueError(
            f'{name} must have size {shape[side]} on axis {axis}, to fit a '
            f'matrix of shape {shape}, but got shape {list(x.shape)}.'
        )
    return axis


@one_call
def _product(
    blocks: Any, sizes: Any, kinds: Any, transposed: bool, x: Any, left: bool
) -> Tensor:
    """M @ x if M is on the `left`, or else x @ M."""
    shape = _shape(sizes, transposed)
    axis = _operand(x, 'x', shape, int(left))
    dtype = promoted_dtype([*kinds, x])
    x = linalg.for_products(as_dtype(graph.variable(x), dtype))
    cast = any(dtype_name(kind) != dtype_name(x) for kind in kinds)
    out = block_linalg.product(blocks, sizes, x, axis, transposed == left, cast)
    return as_dtype(out, dtype)


def _shape(sizes: Any, transposed: bool) -> list[int]:
    shape = [sum(side) for side in zip(*sizes)]
    return shape[::-1] if transposed else shape


def _inexact(tensors: list[Tensor]) -> tuple[str, str]:
    """A solution's dtype, which is NumPy's, and the one to compute it in."""
    dtype = promoted_dtype(tensors)
    if 'float16' in dtype:
        return dtype, 'float32'
    dtype = dtype if dtype.startswith(('float', 'complex')) else 'float64'
    return dtype, dtype


class BlockDiag:
    """
    A block-diagonal matrix M that keeps its blocks, and works on them alone.

    It takes the call forms of ``block_diag``, and COO and CSR blocks too. It
    refers to the blocks, so it sees an optimizer's step, and gradients reach
    them. Memory follows the blocks and the operand.

    Examples:
        .. code-block:: python

            >>> import paddle
            >>> from paddle_blockpad import BlockDiag

            >>> op = BlockDiag([2 * paddle.eye(2), paddle.to_tensor(4.0)])
            >>> print((op @ paddle.ones([3])).tolist())
            [2.0, 2.0, 4.0]
            >>> print(op.solve(paddle.ones([3])).tolist())
            [0.5, 0.5, 0.25]
    """

    def __init__(self, blocks: Iterable[Tensor] = (), *more: Tensor) -> None:
        tensors, shapes, _, stacked, mixed = read_blocks(
            blocks, more, sparse=True
        )
        for i, shape in enumerate(shapes):
            if -1 in shape:
                raise ValueError(
                    f'inputs[{i}] must have a known shape, but got {[*shape]}.'
                )
        self._has_sparse = 'sparse' in map(kind_of, tensors)
        if stacked and self._has_sparse:
            raise TypeError('A stack must be dense; list the sparse blocks.')
        self._transposed = False
        self._blocks: Any = tensors[0] if stacked else tensors
        if stacked:
            self._sizes = [shapes[0][1:]] * shapes[0][0] or [(1, 0)]
        else:
            self._sizes = [(1, 1, *shape)[-2:] for shape in shapes]
        # A block of each dtype: all that promotion needs to see.
        self._kinds = tensors[:1]
        if mixed:
            self._kinds = list({dtype_name(t): t for t in tensors}.values())

    @classmethod
    def from_dense(cls, M: Tensor, sizes: Iterable[Any]) -> BlockDiag:
        """The blocks on M's diagonal. A size is an int, or a pair (h, w)."""
        if kind_of(M) != 'dense':
            raise TypeError(f'M must be a dense Tensor, but got {describe(M)}.')
        pairs = []
        for i, size in enumerate(getattr(sizes, 'tolist', lambda: sizes)()):
            pair = tuple(size) if hasattr(size, '__len__') else (size, size)
            if not all(
                isinstance(n, numbers.Integral) and not isinstance(n, bool)
                for n in pair
            ):
                raise TypeError(
                    f'sizes[{i}] must hold integers, but got {size!r}.'
                )
            if len(pair) != 2 or min(pair) < 0:
                raise ValueError(
                    f'sizes[{i}] must be one size or two, and not negative, '
                    f'but got {size!r}.'
                )
            pairs.append((int(pair[0]), int(pair[1])))
        pairs = pairs or [(0, 0)]
        if (shape := _shape(pairs, False)) != list(M.shape):
            raise ValueError(
                f'sizes add up to {shape}, but M has shape {list(M.shape)}.'
            )
        return cls(block_linalg.cut(M, pairs))

    @property
    def shape(self) -> list[int]:
        return _shape(self._sizes, self._transposed)

    @property
    def dtype(self) -> Any:
        return paddle.zeros([], promoted_dtype(self._kinds)).dtype

    @property
    def blocks(self) -> Any:
        """The blocks as they were given: a tuple, or else the one stack."""
        if kind_of(self._blocks):
            stack = self._blocks
            return stack.transpose([0, 2, 1]) if self._transposed else stack
        if not self._transposed:
            return tuple(self._blocks)
        return tuple(map(_transposed, self._blocks))

    @property
    def T(self) -> BlockDiag:
        other = copy.copy(self)
        other._transposed = not self._transposed
        return other

    def __repr__(self) -> str:
        count, dtype = len(self._sizes), promoted_dtype(self._kinds)
        return f'BlockDiag(shape={self.shape}, blocks={count}, dtype={dtype})'

    def to_dense(self) -> Tensor:
        out = block_diag(self._dense_blocks())
        return out.transpose([1, 0]) if self._transposed else out

    def matmul(self, x: Tensor) -> Tensor:
        """M @ x, for a vector, a matrix or a batch of matrices."""
        return self._times(x, True)

    def rmatmul(self, x: Tensor) -> Tensor:
        """x @ M. Paddle does not always hand that operator over to M."""
        return self._times(x, False)

    __matmul__ = matmul
    __rmatmul__ = rmatmul

    def solve(self, b: Tensor) -> Tensor:
        """The x with M @ x == b: a vector, a matrix or a batch of them."""
        blocks = self._square_blocks()
        axis = _operand(b, 'b', self.shape, 1)
        dtype, working = _inexact([*self._kinds, b])
        out = block_linalg.solve(
            blocks, self._sizes, as_dtype(b, working), axis
        )
        return as_dtype(out, dtype)

    def inverse(self) -> BlockDiag:
        """The inverse of the blocks as they are now."""
        dtype, working = _inexact(self._kinds)
        like = paddle.zeros([], working)
        found = block_linalg.inverses(self._square_blocks(), self._sizes, like)
        if kind_of(found):
            return BlockDiag(as_dtype(found, dtype))
        return BlockDiag([as_dtype(block, dtype) for block in found])

    def slogdet(self) -> tuple[Tensor, Tensor]:
        """The determinant's sign, and the log of its absolute value.

        As in NumPy, a singular matrix gives 0 and -inf.
        """
        like = paddle.zeros([], _inexact(self._kinds)[1])
        return block_linalg.slogdet(self._square_blocks(), self._sizes, like)

    def _times(self, x: Tensor, left: bool) -> Tensor:
        if self._has_sparse:
            private.leave_sot()  # It cannot hold a sparse tensor.
        state = self._blocks, self._sizes, self._kinds, self._transposed
        return _product(*state, x, left)

    def _dense_blocks(self) -> Any:
        if not self._has_sparse:
            return self._blocks
        return [
            block.to_dense() if kind_of(block) == 'sparse' else block
            for block in self._blocks
        ]

    def _square_blocks(self) -> Any:
        for i, size in enumerate(self._sizes):
            if size[0] != size[1]:
                shape = _shape([size], self._transposed)
                raise ValueError(f'Block {i} must be square, but is {shape}.')
        dense = copy.copy(self)
        dense._blocks = self._dense_blocks()
        return dense.blocks


def _transposed(block: Tensor) -> Tensor:
    if kind_of(block) == 'dense':
        return block_linalg.matrix(block).transpose([1, 0])
    if block.ndim == 1:
        block = paddle.sparse.reshape(block, [1, block.shape[0]])
    return paddle.sparse.transpose(block, [1, 0])
