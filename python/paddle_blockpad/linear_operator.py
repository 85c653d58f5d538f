"""BlockDiag, a block-diagonal matrix that stores only its blocks."""

from __future__ import annotations

import copy
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from ._block_diag.arguments import read_blocks
from ._operator import arguments, dispatch, on_paddle, per_group, saving
from ._operator.grouping import Grouping
from ._operator.ops.arithmetic import negative
from ._operator.ops.moves import swap, swapped_axes
from ._operator.ops.operands import arithmetic_dtype, solver_dtype
from ._operator.paddle_matrices import add, divide, multiply
from ._operator.sparse import made_dense, product as sparse_product
from ._operator.storage import Cut, Listed, Stacked, Storage
from ._paddle import autocast, axes, graph, sparse, tracked
from ._paddle.constants import constant
from ._paddle.promotion import inexact, promoted_dtype
from ._paddle.tensors import as_dtype, dtype_name, kind_of, needs_gradient
from ._paddle.to_static import untraced
from .functions import block_diag

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from paddle import Tensor

    from ._paddle.types import Array, Map


class BlockDiag:
    """
    A block-diagonal matrix M that stores only its blocks.

    Products, solutions and determinants are computed block by block, so their
    time and memory do not depend on the zeros between the blocks. Each result
    is the one that NumPy gives for the dense matrix.

    The operator refers to your tensors and does not copy them. So it sees each
    step of an optimizer, and gradients reach the blocks.

    Args:
        blocks (list[Tensor]|Tensor): The blocks, as ``block_diag`` takes them:
            a sequence of tensors of rank 0, 1 or 2, or one tensor of shape
            (n, h, w) that holds n blocks. They may be dense, COO or CSR.
        *more (Tensor): More blocks, for the call ``BlockDiag(A, B, C)``.
        batched (bool, optional): Whether the axes before the last two are batch
            axes, which are broadcast. Default: False.

    Returns:
        BlockDiag, the operator.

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

    # This makes NumPy defer to our __rmul__ in `np.float32(2) * block_diag_op`.
    __array_ufunc__ = None
    # `_storage` is the only instance attribute that BlockDiag sets. A subclass
    # or a user may add others, and copying and pickling preserve those too.
    _storage: Storage

    @untraced
    def __init__(
        self,
        blocks: Iterable[Tensor] = (),
        *more: Tensor,
        batched: bool = False,
    ) -> None:
        if not more and batched is False:
            if sizes := dispatch.sizes_of_plain_list(blocks):
                self._storage = Listed(Grouping([], sizes), list(blocks))
                return
        tensors, shapes, batch, stacked, _ = read_blocks(
            blocks, more, None, batched, True, ('BlockDiag', 'blocks')
        )
        for i, shape in enumerate(shapes):
            if -1 in (shape if stacked else shape[-2:]):
                raise ValueError(
                    f'blocks[{i}] must have a known shape, but got {[*shape]}.'
                )
        if stacked:
            self._storage = Stacked.of(tensors[0])
        else:
            grouping = Grouping(batch, [(1, 1, *s)[-2:] for s in shapes])
            has_sparse = 'sparse' in map(kind_of, tensors)
            self._storage = Listed(grouping, tensors, has_sparse=has_sparse)

    @classmethod
    @untraced
    def from_dense(cls, M: Tensor, sizes: Iterable[Any]) -> BlockDiag:
        """
        Make an operator from the blocks on the diagonal of a dense matrix.

        Args:
            M (Tensor): A matrix. Its elements outside the blocks are ignored.
            sizes (list[int|tuple[int, int]]): The size of each block, as one
                integer or as (height, width). They must add up to M's shape.

        Returns:
            BlockDiag, which refers to M and does not copy it.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag.from_dense(paddle.ones([2, 3]), [1, (1, 2)])
                >>> print(op.to_dense().tolist())
                [[1.0, 0.0, 0.0], [0.0, 1.0, 1.0]]
        """
        op = cls.__new__(cls)
        op._storage = Cut(Grouping([], arguments.read_sizes(M, sizes)), [M])
        return op

    def __getstate__(self) -> dict[str, Any]:
        # Users keep pickles, so every later version of this package must be
        # able to load the dict returned here. docs/design.md lists all formats
        # of this dict that have been written so far.
        attributes = dict(vars(self))
        storage = attributes.pop('_storage')
        stored = storage.T if storage.transposed else storage
        is_cut = isinstance(stored, Cut)
        state = {
            '_blocks': stored.tensors[0] if is_cut else stored.as_given(),
            '_transposed': storage.transposed,
            'batched': bool(stored.batch),
            'cut': stored.grouping.sizes if is_cut else None,
            'attributes': attributes,
        }
        return saving.converted(state, saving.pack)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles from older versions may lack the keys 'cut', 'batched' and
        # 'attributes', so those are read with `get`.
        with saving.eager_mode():
            state = saving.converted(state, saving.unpack)
            blocks, batched = state['_blocks'], state.get('batched', False)
            if cut := state.get('cut'):
                op = BlockDiag.from_dense(blocks, cut)
            else:
                op = BlockDiag(blocks, batched=batched)
        storage = op._storage.T if state['_transposed'] else op._storage
        vars(self).update(state.get('attributes', {}), _storage=storage)

    def __copy__(self) -> BlockDiag:
        return self._with(self._storage)

    def __deepcopy__(self, memo: dict[int, Any]) -> BlockDiag:
        # Put the new object into `memo` before copying the attributes, because
        # an attribute may refer back to `self`.
        other = memo[id(self)] = object.__new__(type(self))
        attributes = dict(vars(self))
        storage = attributes.pop('_storage')
        tensors = copy.deepcopy(storage.tensors, memo)
        other._storage = storage.with_tensors(tensors)
        vars(other).update(copy.deepcopy(attributes, memo))
        return other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """Return M as a NumPy array. bfloat16 becomes float32."""
        if copy is False:
            raise ValueError(
                'copy=False is impossible, because a BlockDiag stores only its '
                'blocks and must build the dense array.'
            )
        with paddle.set_grad_enabled(False):
            dense = self.to_dense()
        if dtype_name(dense) == 'bfloat16':
            dense = dense.astype('float32')
        return np.asarray(dense.numpy(), dtype)

    def __repr__(self) -> str:
        count = sum(len(g.members) for g in self._storage.grouping.groups)
        dtype = self._storage.dtype()
        return f'BlockDiag(shape={self.shape}, blocks={count}, dtype={dtype})'

    @property
    @untraced
    def shape(self) -> list[int]:
        """
        The shape of the matrix M.

        Returns:
            list[int], the sizes of any batch axes, then the height and the
            width.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.ones([1, 2]), paddle.ones([1, 1]))
                >>> print(op.shape)
                [2, 3]
        """
        return list(self._storage.shape)

    @property
    @untraced
    def dtype(self) -> Any:
        """
        The dtype of the matrix M.

        Returns:
            paddle.dtype, the dtype to which all the blocks are promoted.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.eye(2), paddle.ones([1], 'float64'))
                >>> print(op.dtype == paddle.float64)
                True
        """
        return paddle.zeros([], self._storage.dtype()).dtype

    @property
    @untraced
    def blocks(self) -> tuple[Tensor, ...] | Tensor:
        """
        The blocks on the diagonal of M.

        Returns:
            tuple[Tensor]|Tensor, a tuple of the blocks, or one tensor of shape
            (n, h, w) if they were given that way.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.ones([1, 2]), paddle.ones([1, 1]))
                >>> print([block.tolist() for block in op.blocks])
                [[[1.0, 1.0]], [[1.0]]]
        """
        stored, transposed = self._storage.as_given(), self._storage.transposed
        if kind_of(stored):
            return _transposed(stored) if transposed else stored
        return tuple(map(_transposed, stored) if transposed else stored)

    @property
    @untraced
    def T(self) -> BlockDiag:
        """
        The transpose of M.

        Returns:
            BlockDiag, which refers to the same tensors and copies nothing.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.to_tensor([[1.0, 2.0]]))
                >>> print(op.T.to_dense().tolist())
                [[1.0], [2.0]]
        """
        return self._with(self._storage.T)

    @property
    @untraced
    def H(self) -> BlockDiag:
        """
        The conjugate transpose of M.

        Returns:
            BlockDiag, which equals ``T`` unless the blocks are complex.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.to_tensor([[1 + 2j]]))
                >>> print(op.H.to_dense().tolist())
                [[(1-2j)]]
        """
        dtype = self._storage.dtype()
        real = 'complex' not in dtype
        return self.T if real else self.T._elementwise(paddle.conj, dtype)

    @untraced
    def to_dense(self) -> Tensor:
        """
        Build the whole matrix M, with its zeros.

        Returns:
            Tensor, a new dense tensor with the operator's shape.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.ones([2, 1, 1]))
                >>> print(op.to_dense().tolist())
                [[1.0, 0.0], [0.0, 1.0]]
        """
        storage = self._storage
        # Check that the whole matrix fits in memory before spending time and
        # memory on making the sparse blocks dense.
        if storage.has_sparse:
            storage.check_fits_in_memory(math.prod(storage.shape[-2:]))
        blocks = made_dense(storage).as_given()
        out = block_diag(blocks, batched=bool(storage.batch))
        return swap(out) if storage.transposed else out

    def matmul(self, x: Tensor | BlockDiag) -> Any:
        """
        Compute the product ``M @ x``. The operator ``@`` calls this method.

        Args:
            x (Tensor|BlockDiag): A vector, a matrix, a batch of matrices, or an
                operator whose blocks can be multiplied by those of M.

        Returns:
            Tensor, or a BlockDiag if x is one.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.ones([1, 2]), paddle.ones([1, 1]))
                >>> print(op.matmul(paddle.to_tensor([1.0, 2.0, 4.0])).tolist())
                [3.0, 4.0]
        """
        if isinstance(x, BlockDiag):
            return self._with_operator('@', 'times', x)
        return self._times(x, False)

    def rmatmul(self, x: Tensor) -> Tensor:
        """
        Compute the product ``x @ M``.

        The expression ``x @ op`` reaches this method only in eager mode on
        Paddle 3.3, so call the method by its name.

        Args:
            x (Tensor): A vector, a matrix, or a batch of matrices.

        Returns:
            Tensor, the product.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.ones([1, 2]), paddle.ones([1, 1]))
                >>> print(op.rmatmul(paddle.to_tensor([1.0, 2.0])).tolist())
                [1.0, 1.0, 2.0]
        """
        return self._times(x, True)

    __matmul__ = matmul
    __rmatmul__ = rmatmul

    def __add__(self, other: BlockDiag) -> BlockDiag:
        """
        Compute ``M + other``.

        Args:
            other (BlockDiag): An operator whose blocks have the same sizes as
                those of M.

        Returns:
            BlockDiag, the sum.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.to_tensor([[1.0, 2.0]]))
                >>> print((op + op).to_dense().tolist())
                [[2.0, 4.0]]
        """
        return self._sum(add, '+', other)

    def __sub__(self, other: BlockDiag) -> BlockDiag:
        """
        Compute ``M - other``.

        Args:
            other (BlockDiag): An operator whose blocks have the same sizes as
                those of M.

        Returns:
            BlockDiag, the difference.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.to_tensor([[1.0, 2.0]]))
                >>> print((op - op).to_dense().tolist())
                [[0.0, 0.0]]
        """
        return self._sum(operator.sub, '-', other)

    @untraced
    def __mul__(self, c: complex | Tensor) -> BlockDiag:
        """
        Compute ``M * c``. For a matrix product, use ``@``.

        Args:
            c (number|Tensor): A number, or a tensor of shape [] or [1].

        Returns:
            BlockDiag, with every block multiplied by ``c``.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.to_tensor([[1.0, 2.0]]))
                >>> print((op * 3).to_dense().tolist())
                [[3.0, 6.0]]
        """
        c = arguments.read_scalar(c, 'scaled', 'For a matrix product, use @.')
        factor, dtype = self._as_tensor(c)
        # If `c` is a tensor, copy it, because the user may overwrite it before
        # the backward pass reads it.
        if kind_of(c):
            factor = tracked.copy(factor)
        trains = needs_gradient(factor)
        return self._elementwise(lambda x: multiply(x, factor), dtype, trains)

    __rmul__ = __mul__

    @untraced
    def __truediv__(self, c: complex | Tensor) -> BlockDiag:
        """
        Compute ``M / c``.

        Args:
            c (number|Tensor): A number, or a tensor of shape [] or [1].

        Returns:
            BlockDiag, with every block divided by ``c``.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.to_tensor([[1.0, 2.0]]))
                >>> print((op / 2).to_dense().tolist())
                [[0.5, 1.0]]
        """
        c = arguments.read_scalar(c, 'divided', 'For a matrix, use solve.')
        divisor, dtype = self._as_tensor(c, inexact)
        return self._elementwise(lambda x: divide(x, divisor), dtype)

    @untraced
    def __neg__(self) -> BlockDiag:
        """
        Compute ``-M``.

        Returns:
            BlockDiag, with every block negated.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.to_tensor([[1.0, 2.0]]))
                >>> print((-op).to_dense().tolist())
                [[-1.0, -2.0]]
        """
        dtype = self._storage.dtype()
        if dtype == 'bool':
            raise TypeError('A BlockDiag of dtype bool cannot be negated.')
        return self._elementwise(negative, dtype)

    @untraced
    def add_diagonal(self, d: complex | Tensor) -> BlockDiag:
        """
        Compute ``M + diag(d)``. The blocks must be square.

        Args:
            d (number|Tensor): What to add to the diagonal of the n x n matrix.
                A number, or a tensor of shape () or (1,), is added to every
                element of the diagonal. A tensor of shape (n,) has a value for
                each. With shape (..., n) or (..., 1), the leading axes are a
                batch, which is broadcast with that of M.

        Returns:
            BlockDiag, the sum.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.eye(2), paddle.eye(1))
                >>> d = paddle.to_tensor([1.0, 2.0, 3.0])
                >>> print(op.add_diagonal(d).diagonal().tolist())
                [2.0, 3.0, 4.0]
        """
        grouping = self._storage.grouping
        arguments.check_square(grouping)
        arguments.check_diagonal(d, grouping.shape)
        addend, dtype = self._as_tensor(d)
        if needs_gradient(addend):
            addend = tracked.copy(addend)
        self._storage.check_fits_in_memory(batch=addend.shape[:-1])
        blocks = self._group_tensors(dtype_name(addend))
        outs = per_group.add_diagonal(grouping, blocks, addend)
        return self._result(outs, dtype)

    @untraced
    def map(self, f: Callable[[Tensor], Tensor]) -> BlockDiag:
        """
        Apply a function to every block.

        Args:
            f (Callable): It is called once for each size of block, with all n
                blocks of that size in one tensor of shape (..., n, h, w). It
                may change the last two sizes and the dtype.

        Returns:
            BlockDiag, whose blocks are the results of f.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.ones([2, 2]), paddle.ones([1, 3]))
                >>> sums = op.map(lambda b: b.sum([-2, -1], keepdim=True))
                >>> print(sums.diagonal().tolist())
                [4.0, 3.0]
        """
        blocks = self._group_tensors(self._storage.dtype())
        found = per_group.mapped(f, self._storage.grouping.groups, blocks)
        outs = [found.get(i, x) for i, x in enumerate(blocks)]
        return self._result(outs, promoted_dtype([*found.values()] or blocks))

    def solve(self, b: Tensor | BlockDiag) -> Any:
        """
        Solve ``M @ x == b`` for x. The blocks must be square and not singular.

        Args:
            b (Tensor|BlockDiag): A vector, a matrix, a batch of matrices, or an
                operator whose blocks have the same heights as those of M.

        Returns:
            Tensor, or a BlockDiag if b is one. Integers give float64.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(2 * paddle.eye(2), 4 * paddle.eye(1))
                >>> print(op.solve(paddle.ones([3])).tolist())
                [0.5, 0.5, 0.25]
        """
        return self._solve(b, None)

    @untraced
    def triangular_solve(
        self, b: Tensor | BlockDiag, upper: bool = True
    ) -> Any:
        """
        Solve ``M @ x == b`` for x, reading only one triangle of M.

        Args:
            b (Tensor|BlockDiag): The right-hand side, as for ``solve``.
            upper (bool, optional): Whether to read the upper triangle, or the
                lower. Default: True.

        Returns:
            Tensor, or a BlockDiag if b is one.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.ones([2, 2]))
                >>> print(op.triangular_solve(paddle.ones([2])).tolist())
                [0.0, 1.0]
        """
        if not isinstance(upper, (bool, np.bool_)):
            raise TypeError(f'upper must be a bool, but got {upper!r}.')
        return self._solve(b, bool(upper))

    def inverse(self) -> BlockDiag:
        """
        Invert M. The blocks must be square and not singular.

        Returns:
            BlockDiag, with the inverse of each block.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(2 * paddle.eye(2), 4 * paddle.eye(1))
                >>> print(op.inverse().diagonal().tolist())
                [0.5, 0.5, 0.25]
        """
        return self._factor('inverse')

    def cholesky(self) -> BlockDiag:
        """
        Factor a positive definite M. Only its lower triangle is read.

        Returns:
            BlockDiag, the lower triangular L with ``L @ L.H == M``.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(paddle.to_tensor([[4.0, 2.0], [2.0, 2.0]]))
                >>> print(op.cholesky().to_dense().tolist())
                [[2.0, 0.0], [1.0, 1.0]]
        """
        return self._factor('cholesky')

    @untraced
    @autocast.suspended()
    def eigh(self) -> tuple[Tensor, BlockDiag]:
        """
        Diagonalize a Hermitian M. Only its lower triangle is read.

        Returns:
            A tuple of a Tensor and a BlockDiag. The tensor has the eigenvalues,
            block after block, and in ascending order within each block. The
            columns of the BlockDiag are the eigenvectors.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(3 * paddle.eye(2), paddle.eye(1))
                >>> values, vectors = op.eigh()
                >>> print(values.tolist())
                [3.0, 3.0, 1.0]
        """
        arguments.check_square(self._storage.grouping)
        dtype = inexact(self._storage.dtype())
        blocks = self._group_tensors(solver_dtype(dtype))
        values, vectors = per_group.eigh(self._storage.grouping, blocks)
        values = as_dtype(values, dtype) if 'float16' in dtype else values
        return values, self._result(vectors, dtype)

    @untraced
    @autocast.suspended()
    def slogdet(self) -> tuple[Tensor, Tensor]:
        """
        Compute the determinant of M, in a form that does not overflow.

        Returns:
            A tuple of two Tensors: the sign of the determinant, and the log of
            its absolute value. For a singular M, they are 0 and -inf.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> sign, log = BlockDiag(-paddle.eye(3)).slogdet()
                >>> print(sign.item(), log.item())
                -1.0 0.0
        """
        storage = self._dense_square_storage()
        return dispatch.choose([storage]).slogdet(storage)

    @untraced
    def diagonal(self) -> Tensor:
        """
        Read the diagonal of M. The blocks must be square.

        Returns:
            Tensor, a new tensor of shape (..., n) for an n x n matrix.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(2 * paddle.eye(2), paddle.eye(1))
                >>> print(op.diagonal().tolist())
                [2.0, 2.0, 1.0]
        """
        storage = self._dense_square_storage()
        return dispatch.choose([storage], columns=0).diagonal(storage)

    @untraced
    def trace(self) -> Tensor:
        """
        Sum the diagonal of M. The blocks must be square.

        Returns:
            Tensor, with the shape of the batch. Integers give int64.

        Examples:
            .. code-block:: python

                >>> import paddle
                >>> from paddle_blockpad import BlockDiag

                >>> op = BlockDiag(2 * paddle.eye(2), paddle.eye(1))
                >>> print(op.trace().item())
                5.0
        """
        dtype = self._storage.dtype()
        dtype = dtype if dtype == inexact(dtype) else 'int64'
        if 0 in self._storage.shape:
            return on_paddle.constant_for_batch(
                self._dense_square_storage(), 0, dtype
            )
        x = self.diagonal()
        return as_dtype(as_dtype(x, arithmetic_dtype(dtype, x)).sum(-1), dtype)

    def _with(self, storage: Storage) -> BlockDiag:
        """Return a shallow copy of `self` whose blocks come from `storage`."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _storage=storage)
        return other

    def _result(self, tensors: list[Tensor], dtype: str) -> BlockDiag:
        """Wrap the output of an operation as a BlockDiag of `dtype`.

        `tensors` has one tensor of new blocks for each group in
        `self._storage`. A group is a stack of same-sized blocks, or a single
        block (see grouping.py).
        """
        tensors = [as_dtype(x, dtype) for x in tensors]
        return self._with(self._storage.with_results(tensors))

    def _dense_square_storage(self) -> Storage:
        """Return the storage with sparse blocks made dense.

        Raise an error if any block is not square.
        """
        arguments.check_square(self._storage.grouping)
        return made_dense(self._storage)

    def _group_tensors(
        self, dtype: str, are_read: bool = False
    ) -> list[Tensor]:
        return dispatch.group_tensors(
            made_dense(self._storage), dtype, are_read
        )

    def _as_tensor(
        self, c: Any, result_of: Callable[[str], str] = str
    ) -> tuple[Tensor, str]:
        """Return `(tensor, dtype)` for arithmetic between `c` and the blocks.

        `dtype` is the dtype that the arithmetic must return. It is found by
        promoting the dtypes of `c` and the blocks, and then calling
        `result_of`. Division passes a `result_of` that turns ints into floats.

        `tensor` is `c` in the dtype to compute in, which may be wider than
        `dtype`. For example, int8 arithmetic is computed in int32.
        """
        if arguments.is_number(c):
            own = result_of(self._storage.dtype())
            number, dtype = arguments.read_number(c, own)
            c = constant(number, self._storage.tensors[0])
        else:
            c = graph.variable(c)
            dtype = result_of(self._storage.dtype(c))
        return as_dtype(c, arithmetic_dtype(dtype, c)), dtype

    def _times(self, x: Tensor, on_rows: bool) -> Tensor:
        storage = self._storage
        if storage.has_sparse:
            return self._sparse_times(x, on_rows)
        return dispatch.product(storage, storage.tensors, x, on_rows)

    # @untraced makes to_static(full_graph=False) skip this method while it
    # traces, because the traced graph cannot hold a sparse tensor.
    @untraced
    def _sparse_times(self, x: Tensor, on_rows: bool) -> Tensor:
        return sparse_product(self._storage, x, on_rows)

    @untraced
    @autocast.suspended()
    def _solve(self, b: Any, upper: bool | None) -> Any:
        arguments.check_square(self._storage.grouping)
        if isinstance(b, BlockDiag):
            return self._with_operator('solve', 'solve', b, upper)
        arguments.check_operand(b, 'b', self._storage.shape, False)
        storage = made_dense(self._storage)
        return dispatch.choose([storage], b).solve(storage, b, upper)

    @untraced
    @autocast.suspended()
    def _factor(self, method: str) -> BlockDiag:
        """Return a BlockDiag of each block's inverse or Cholesky factor.

        `method` is 'inverse' or 'cholesky'.
        """
        storage = self._dense_square_storage()
        storage.check_fits_in_memory()
        outs = dispatch.choose([storage]).blockwise(method, [storage])
        return self._with(storage.with_results(outs))

    def _paired(self, other: BlockDiag, symbol: str) -> list[Storage]:
        sides = made_dense(self._storage), made_dense(other._storage)
        return arguments.paired(*sides, symbol)

    @untraced
    def _with_operator(
        self, symbol: str, method: str, other: BlockDiag, *options: Any
    ) -> BlockDiag:
        """Return `self @ other` or `self.solve(other)`, block by block."""
        left, right = sides = self._paired(other, symbol)
        pairs = zip(left.grouping.groups, right.grouping.groups)
        count = sum(len(a.members) * a.size[0] * b.size[1] for a, b in pairs)
        left.check_fits_in_memory(count, right.batch)
        outs = dispatch.choose(sides).blockwise(method, sides, *options)
        return self._with(left.with_results(outs))

    @untraced
    def _sum(self, f: Callable[..., Tensor], symbol: str, other: Any) -> Any:
        """Return the sum or the difference of two operators."""
        if not isinstance(other, BlockDiag):
            arguments.refuse_tensor(symbol, other)
            return NotImplemented
        dtype = self._storage.dtype(*other._storage.one_of_each_dtype())
        working = arithmetic_dtype(dtype, self._storage.tensors[0])
        sides = self._paired(other, symbol)
        blocks = (dispatch.group_tensors(side, working) for side in sides)
        outs = [on_paddle.unless_empty(f, *pair) for pair in zip(*blocks)]
        return self._with(sides[0])._result(outs, dtype)

    def _elementwise(
        self, f: Map, dtype: str, are_read: bool = False
    ) -> BlockDiag:
        """Return a BlockDiag with `f` applied to each element of the blocks.

        `f` must map 0 to 0, because in eager mode it is applied only to the
        stored values of a sparse block.

        Pass `are_read=True` if the backward pass of `f` reads the blocks. The
        blocks are then copied before `f` is applied, so that the gradient is
        right even if the user overwrites a block before calling backward.
        """
        storage = self._storage
        working = arithmetic_dtype(dtype, storage.tensors[0])

        def of_dense(x: Tensor) -> Tensor:
            return as_dtype(
                x if 0 in x.shape else f(as_dtype(x, working)), dtype
            )

        def of_block(x: Tensor) -> Tensor:
            if kind_of(x) == 'sparse':
                where, values = sparse.entries(x)
                return sparse.coo_tensor(where, of_block(values), list(x.shape))
            return of_dense(
                tracked.copy(x) if are_read or needs_gradient(x) else x
            )

        if storage.has_sparse and paddle.in_dynamic_mode():
            return self._with(
                storage.with_tensors([*map(of_block, storage.tensors)])
            )
        blocks = self._group_tensors(working, are_read)
        return self._result(list(map(of_dense, blocks)), dtype)


def _transposed(block: Tensor) -> Tensor:
    if kind_of(block) == 'dense':
        return swap(axes.with_rank(graph.variable(block), 2))
    if block.ndim == 1:
        block = paddle.sparse.reshape(block, [1, block.shape[0]])
    return paddle.sparse.transpose(block, swapped_axes(block.ndim, -1))
