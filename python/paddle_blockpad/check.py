"""The `paddle-blockpad check` command, which compares the package with NumPy.

The checks run on Paddle's current device. So a user can try the package on a
device or a Paddle release that the project's own tests do not cover.
"""

from __future__ import annotations

import itertools
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from ._pad.f_pad import pad
from ._paddle.promotion import DTYPES
from ._paddle.tensors import dtype_name, is_on_cpu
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


def _numpy_block_diag(*blocks: Array) -> Array:
    """Return block_diag in NumPy, for 2-D blocks or one 3-D stack of them."""
    blocks = tuple(blocks[0]) if blocks[0].ndim == 3 else blocks
    ends = np.cumsum([block.shape[1] for block in blocks])
    strips = [
        np.pad(block, [(0, 0), (end - block.shape[1], ends[-1] - end)])
        for block, end in zip(blocks, ends)
    ]
    return np.concatenate(strips)


# Each case is (function, its NumPy reference, input shapes). A function has
# several cases if different inputs make it run different Paddle ops.
_CASES: dict[str, list[Any]] = {
    'block_diag': [
        (block_diag, _numpy_block_diag, shapes)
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
    """Return random arrays of these shapes, and the same values as tensors.

    The values are small whole numbers, so every dtype holds them exactly.
    Floating-point and complex tensors are trainable.
    """
    random = np.random.default_rng(0)
    top = 2 if dtype == 'bool' else 6
    arrays = [random.integers(0, top, shape, 'int32') for shape in shapes]
    tensors = [paddle.to_tensor(array).astype(dtype) for array in arrays]
    for x in tensors:
        x.stop_gradient = 'float' not in dtype and 'complex' not in dtype
    return arrays, tensors


def _assert_equal(out: Tensor, expected: ArrayLike, dtype: str) -> None:
    np.testing.assert_equal(dtype_name(out), dtype)
    wide = out.astype('float32') if dtype == 'bfloat16' else out
    np.testing.assert_array_equal(wide.numpy(), expected)


def _check_values_and_gradient(
    function: Function, reference: Reference, shapes: Shapes, dtype: str
) -> None:
    """Check the result of `function`, and the gradient of its first input."""
    arrays, tensors = _inputs(shapes, dtype)
    out = function(*tensors)
    _assert_equal(out, reference(*arrays), dtype)
    # If the inputs were trainable, also check the result for detached inputs,
    # for which the function runs different ops. Then check the gradient.
    if not tensors[0].stop_gradient:
        constants = [x.detach() for x in tensors]
        _assert_equal(function(*constants), reference(*arrays), dtype)
        out.backward(out.detach())
        _assert_equal(
            tensors[0].grad, _surviving_input(reference, arrays), dtype
        )


def _surviving_input(reference: Reference, arrays: list[Array]) -> Array:
    """Return the gradient that out.backward(out) should give the first input.

    The functions under test only move elements, so out.backward(out) sends each
    output value back to the input element that it came from. The gradient is
    thus arrays[0], with 0 for each element that is missing from the output. For
    example, if [4, 5, 6] is cropped to [5, 6], the gradient is [0, 5, 6].
    """
    # Run `reference` on numbered elements, to see which ones reach the output.
    # Start the numbers at 2, so that none can be mistaken for a padding value,
    # which is 0 or 1 in these checks.
    numbers = 2 + np.arange(arrays[0].size).reshape(arrays[0].shape)
    seen = reference(numbers, *map(np.zeros_like, arrays[1:]))
    return arrays[0] * np.isin(numbers, seen)


def _check_derivatives(
    function: Function, reference: Reference, shapes: Shapes
) -> None:
    """Check the first three derivatives of function(x) ** 4."""
    arrays, tensors = _inputs(shapes, 'float32')
    y, x = function(*tensors) ** 4, _surviving_input(reference, arrays)
    wanted = [4 * x**3, 12 * x**2, 24 * x]
    if not is_on_cpu(y):
        # On devices other than the CPU, padding runs Paddle's own op. That op
        # has no third derivative, so check only the first two.
        wanted.pop()
    for order, expected in enumerate(wanted, 1):
        (y,) = paddle.grad(y, tensors[0], create_graph=order < len(wanted))
        np.testing.assert_allclose(y.numpy(), expected, 1e-5)


def _check_auto_cast(
    function: Function, reference: Reference, shapes: Shapes
) -> None:
    """Check that under auto_cast the result has the dtype that concat gives."""
    arrays, tensors = _inputs(shapes, 'float32')
    for level, promote in itertools.product(['O1', 'O2'], [True, False]):
        with paddle.amp.auto_cast(level=level, use_promote=promote):
            out, stock = function(*tensors), paddle.concat(tensors[:1])
        _assert_equal(out, reference(*arrays), dtype_name(stock))


class _FunctionLayer(paddle.nn.Layer):
    """A layer that calls a function with a list of inputs, for to_static."""

    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.function(*inputs)


def _check_to_static(
    function: Function, reference: Reference, shapes: Shapes
) -> None:
    compiled = paddle.jit.to_static(_FunctionLayer(function), full_graph=True)
    _check_values_and_gradient(
        lambda *inputs: compiled(inputs), reference, shapes, 'float32'
    )


def _assert_close(out: Tensor, expected: Array) -> None:
    wide = out.astype('float32') if 'float16' in dtype_name(out) else out
    np.testing.assert_allclose(wide.numpy(), expected, 1e-3, 1e-3)


def _check_products(dtype: str) -> None:
    """Check `BlockDiag @ x`, and its gradient with respect to x."""
    arrays, tensors = _inputs([*[(2, 3), (1, 2)] * 4, (20, 2)], dtype)
    op, x = BlockDiag(tensors[:-1]), tensors[-1]
    expected = _numpy_block_diag(*arrays[:-1]) @ arrays[-1]
    out = op @ x
    _assert_equal(out, expected > 0 if dtype == 'bool' else expected, dtype)
    if not x.stop_gradient:
        out.backward(paddle.ones_like(out))
        sums = _numpy_block_diag(*arrays[:-1]).sum(0)
        _assert_close(x.grad, np.stack([sums, sums], 1))


def _check_solvers(dtype: str) -> None:
    """Check BlockDiag's solvers, factorizations and slogdet derivatives."""
    sizes = [2, 3] * 4 + [40]
    arrays, tensors = _inputs([(n, n) for n in sizes], dtype)
    # Add 200 to the diagonal, so that the blocks are well conditioned.
    root = _numpy_block_diag(*arrays) + 200 * np.eye(sum(sizes))
    op = BlockDiag(x + 200 * paddle.eye(len(x)).astype(dtype) for x in tensors)
    b, inverse = paddle.ones([len(root)]).astype(dtype), np.linalg.inv(root)
    # The entries of the inverse are about 1/200 or less. Multiply by 200 before
    # comparing, or the absolute tolerance would hide errors in such entries.
    _assert_close(op.solve(b) * 200, inverse.sum(1) * 200)
    _assert_close(op.inverse().to_dense() * 200, inverse * 200)
    _assert_close(
        (op @ op.H).cholesky().to_dense(), np.linalg.cholesky(root @ root.T)
    )
    _assert_close(op.trace(), root.trace())
    _assert_close(
        op.triangular_solve(b) * 200, np.linalg.inv(np.triu(root)).sum(1) * 200
    )
    values = ((op + op.H) / 2).add_diagonal(-200).eigh()[0]
    _assert_close(values.sort(), np.linalg.eigvalsh((root + root.T) / 2) - 200)
    for out, expected in zip(op.slogdet(), np.linalg.slogdet(root)):
        _assert_close(out, expected)
    (first,) = paddle.grad(op.slogdet()[1], tensors[0], create_graph=True)
    _assert_close(first * 200, inverse[:2, :2].T * 200)
    first.sum().backward()
    second = -np.outer(inverse[:2, :2].sum(0), inverse[:2, :2].sum(1))
    _assert_close(tensors[0].grad * 200**2, second * 200**2)


def _check_sparse(dtype: str) -> None:
    """Check sparse_block_diag and BlockDiag on COO, dense and CSR blocks."""
    arrays, (a, b, c, x) = _inputs([(2, 3), (1, 2), (2, 2), (7, 2)], dtype)
    blocks = a.detach().to_sparse_coo(2), b, c.detach().to_sparse_csr()
    dense = _numpy_block_diag(*arrays[:-1])
    _assert_equal(sparse_block_diag(blocks).to_dense(), dense, dtype)
    _assert_equal(BlockDiag(blocks) @ x, dense @ arrays[-1], dtype)


def _check_masks(compiled: bool) -> None:
    def both(lengths: Tensor) -> tuple[Tensor, Tensor]:
        mask = block_diag_mask(lengths, True, size=4)
        return mask, block_diag_indices(lengths, True)

    function: Function = _FunctionLayer(both)
    if compiled:
        function = paddle.jit.to_static(function, full_graph=True)
    mask, indices = function([paddle.to_tensor([1, 3])])
    expected = _numpy_block_diag(np.tri(1), np.tri(3))
    _assert_equal(mask, expected, 'bool')
    _assert_equal(indices, expected.nonzero(), 'int64')


def _checks() -> Iterator[tuple[str, Any, list[Any]]]:
    """Yield each check as (title, function, calls).

    `calls` holds one list of arguments for each call of the function.
    """
    for operator, cases in _CASES.items():
        for dtype in DTYPES:
            yield (
                f'{operator}, {dtype}',
                _check_values_and_gradient,
                [(*c, dtype) for c in cases],
            )
        yield f'{operator}, higher derivatives', _check_derivatives, cases
        yield f'{operator}, auto_cast', _check_auto_cast, cases
        yield f'{operator}, to_static', _check_to_static, cases
    for dtype in DTYPES:
        yield f'BlockDiag, products in {dtype}', _check_products, [[dtype]]
    for dtype in ('float32', 'float64', 'complex64', 'complex128'):
        yield f'BlockDiag, solvers in {dtype}', _check_solvers, [[dtype]]
    for dtype in ('int32', 'int64', 'float32', 'float64'):
        yield f'sparse blocks and results, {dtype}', _check_sparse, [[dtype]]
    yield 'masks', _check_masks, [[False]]
    yield 'masks, to_static', _check_masks, [[True]]


def check() -> bool:
    """Run every check, print a line for each, and return whether all passed."""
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
