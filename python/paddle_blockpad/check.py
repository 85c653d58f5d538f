"""paddle-blockpad check: the package against NumPy, on the user's device."""

from __future__ import annotations

import itertools
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from ._pad.f_pad import pad
from ._paddle.promotion import DTYPES
from ._paddle.tensors import dtype_name
from .functions import block_diag, sparse_block_diag
from .layers import ZeroPad2D
from .linear_operator import BlockDiag
from .masks import block_diag_indices, block_diag_mask

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from numpy.typing import ArrayLike

    from paddle import Tensor

    from ._paddle.types import Array

    Function = Callable[..., Tensor]
    Reference = Callable[..., Array]
    Shapes = Sequence[tuple[int, ...]]


def _on_diagonal(*blocks: Array) -> Array:
    blocks = tuple(blocks[0]) if blocks[0].ndim == 3 else blocks
    ends = np.cumsum([block.shape[1] for block in blocks])
    strips = [
        np.pad(block, [(0, 0), (end - block.shape[1], ends[-1] - end)])
        for block, end in zip(blocks, ends)
    ]
    return np.concatenate(strips)


# Each takes other ops: the function, the same in NumPy, and the input shapes.
_CASES: dict[str, list[Any]] = {
    'block_diag': [
        (block_diag, _on_diagonal, shapes)
        for shapes in ([(2, 3), (1, 2)], [(1, 2)] * 16, [(3, 2, 2)])
    ],
    'ZeroPad': [
        (
            ZeroPad2D([-1, 2, 1, 0]),
            lambda x: np.pad(x[..., 1:], [(0, 0), (0, 0), (1, 0), (0, 2)]),
            [(2, 2, 3, 4)],
        ),
        (
            ZeroPad2D(1, 'NHWC'),
            lambda x: np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]),
            [(2, 3, 4, 2)],
        ),
    ],
    'F.pad': [
        (
            lambda x: pad(x, [1, 0, 0, 2], value=1),
            lambda x: np.pad(x, [(1, 0), (0, 2)], constant_values=1),
            [(2, 3)],
        )
    ],
}


def _inputs(shapes: Shapes, dtype: str) -> tuple[list[Array], list[Tensor]]:
    """Small whole numbers, which every dtype holds, and tensors of them."""
    random = np.random.default_rng(0)
    top = 2 if dtype == 'bool' else 6
    arrays = [random.integers(0, top, shape, 'int32') for shape in shapes]
    tensors = [paddle.to_tensor(array).astype(dtype) for array in arrays]
    for x in tensors:
        x.stop_gradient = 'float' not in dtype and 'complex' not in dtype
    return arrays, tensors


def _compare(out: Tensor, expected: ArrayLike, dtype: str) -> None:
    np.testing.assert_equal(dtype_name(out), dtype)
    wide = out.astype('float32') if dtype == 'bfloat16' else out
    np.testing.assert_array_equal(wide.numpy(), expected)


def _values(
    function: Function, reference: Reference, shapes: Shapes, dtype: str
) -> None:
    arrays, tensors = _inputs(shapes, dtype)
    out = function(*tensors)
    _compare(out, reference(*arrays), dtype)
    if not out.stop_gradient:  # Without a gradient, other ops run.
        constants = [x.detach() for x in tensors]
        _compare(function(*constants), reference(*arrays), dtype)
        out.backward(out.detach())
        _compare(tensors[0].grad, _kept(reference, arrays), dtype)


def _kept(reference: Reference, arrays: list[Array]) -> Array:
    """The first input, with zeros for the elements that the result lacks."""
    numbers = np.arange(1, arrays[0].size + 1).reshape(arrays[0].shape)
    numbers += 1  # A fill of 1 is none of them.
    seen = reference(numbers, *map(np.zeros_like, arrays[1:]))
    return arrays[0] * np.isin(numbers, seen)


def _derivatives(
    function: Function, reference: Reference, shapes: Shapes
) -> None:
    arrays, tensors = _inputs(shapes, 'float32')
    y, x = function(*tensors) ** 4, _kept(reference, arrays)
    for order, expected in enumerate([4 * x**3, 12 * x**2, 24 * x], 1):
        (y,) = paddle.grad(y, tensors[0], create_graph=order < 3)
        np.testing.assert_allclose(y.numpy(), expected, 1e-5)


def _auto_cast(
    function: Function, reference: Reference, shapes: Shapes
) -> None:
    arrays, tensors = _inputs(shapes, 'float32')
    for level, promote in itertools.product(['O1', 'O2'], [True, False]):
        with paddle.amp.auto_cast(level=level, use_promote=promote):
            out, stock = function(*tensors), paddle.concat(tensors[:1])
        _compare(out, reference(*arrays), dtype_name(stock))


class _Calling(paddle.nn.Layer):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.function(*inputs)


def _to_static(
    function: Function, reference: Reference, shapes: Shapes
) -> None:
    compiled = paddle.jit.to_static(_Calling(function), full_graph=True)
    _values(lambda *inputs: compiled(inputs), reference, shapes, 'float32')


def _close(out: Tensor, expected: Array) -> None:
    wide = out.astype('float32') if 'float16' in dtype_name(out) else out
    np.testing.assert_allclose(wide.numpy(), expected, 1e-3, 1e-3)


def _products(dtype: str) -> None:
    arrays, tensors = _inputs([*[(2, 3), (1, 2)] * 4, (20, 2)], dtype)
    op, x = BlockDiag(tensors[:-1]), tensors[-1]
    expected = _on_diagonal(*arrays[:-1]) @ arrays[-1]
    out = op @ x
    _compare(out, expected > 0 if dtype == 'bool' else expected, dtype)
    if not out.stop_gradient:
        out.backward(paddle.ones_like(out))
        sums = _on_diagonal(*arrays[:-1]).sum(0)
        _close(x.grad, np.stack([sums, sums], 1))


def _solvers(dtype: str) -> None:
    sizes = [2, 3] * 4 + [40]
    arrays, tensors = _inputs([(n, n) for n in sizes], dtype)
    root = _on_diagonal(*arrays) + 200 * np.eye(sum(sizes))
    op = BlockDiag(x + 200 * paddle.eye(len(x)).astype(dtype) for x in tensors)
    b, inverse = paddle.ones([len(root)]).astype(dtype), np.linalg.inv(root)
    _close(op.solve(b) * 200, inverse.sum(1) * 200)
    _close(op.inverse().to_dense() * 200, inverse * 200)
    _close((op @ op.H).cholesky().to_dense(), np.linalg.cholesky(root @ root.T))
    _close(op.trace(), root.trace())
    _close(
        op.triangular_solve(b) * 200, np.linalg.inv(np.triu(root)).sum(1) * 200
    )
    values = ((op + op.H) / 2).add_diagonal(-200).eigh()[0]
    _close(values.sort(), np.linalg.eigvalsh((root + root.T) / 2) - 200)
    for out, expected in zip(op.slogdet(), np.linalg.slogdet(root)):
        _close(out, expected)
    (first,) = paddle.grad(op.slogdet()[1], tensors[0], create_graph=True)
    _close(first * 200, inverse[:2, :2].T * 200)
    first.sum().backward()
    second = -np.outer(inverse[:2, :2].sum(0), inverse[:2, :2].sum(1))
    _close(tensors[0].grad * 200**2, second * 200**2)


def _sparse(dtype: str) -> None:
    arrays, (a, b, c, x) = _inputs([(2, 3), (1, 2), (2, 2), (7, 2)], dtype)
    blocks = a.detach().to_sparse_coo(2), b, c.detach().to_sparse_csr()
    dense = _on_diagonal(*arrays[:-1])
    _compare(sparse_block_diag(blocks).to_dense(), dense, dtype)
    _compare(BlockDiag(blocks) @ x, dense @ arrays[-1], dtype)


def _masks(compiled: bool) -> None:
    def both(lengths: Tensor) -> tuple[Tensor, Tensor]:
        mask = block_diag_mask(lengths, True, size=4)
        return mask, block_diag_indices(lengths, True)

    function: Function = _Calling(both)
    if compiled:
        function = paddle.jit.to_static(function, full_graph=True)
    mask, indices = function([paddle.to_tensor([1, 3])])
    expected = _on_diagonal(np.tri(1), np.tri(3))
    _compare(mask, expected, 'bool')
    _compare(indices, expected.nonzero(), 'int64')


def _checks() -> Iterator[tuple[str, Any, list[Any]]]:
    """Each one's title, its function, and the arguments of each call."""
    for operator, cases in _CASES.items():
        for dtype in DTYPES:
            yield f'{operator}, {dtype}', _values, [(*c, dtype) for c in cases]
        yield f'{operator}, derivatives to the third order', _derivatives, cases
        yield f'{operator}, auto_cast', _auto_cast, cases
        yield f'{operator}, to_static', _to_static, cases
    for dtype in DTYPES:
        yield f'BlockDiag, products in {dtype}', _products, [[dtype]]
    for dtype in ('float32', 'float64', 'complex64', 'complex128'):
        yield f'BlockDiag, solvers in {dtype}', _solvers, [[dtype]]
    for dtype in ('int32', 'int64', 'float32', 'float64'):
        yield f'sparse blocks and results, {dtype}', _sparse, [[dtype]]
    yield 'masks', _masks, [[False]]
    yield 'masks, to_static', _masks, [[True]]


def check() -> bool:
    """Print a line for each check on the current device; did all pass?"""
    print(f'Paddle {paddle.__version__} on {paddle.get_device()}')
    failed = 0
    for title, function, calls in _checks():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter('ignore')
                for arguments in calls:
                    function(*arguments)
        except Exception as error:
            failed += 1
            reason = ' '.join(f'{type(error).__name__}: {error}'.split())
            print(f'FAILED  {title}: {reason[:300]}', flush=True)
        else:
            print(f'ok      {title}', flush=True)
    return not failed
