"""Operators of which the kernel takes only some blocks, against NumPy."""

import numpy as np
import pytest
from block_diag_test_utils import reference
from tensor_test_utils import to_paddle

import paddle
from paddle_blockpad import BlockDiag, linear_operator
from paddle_blockpad._operator import dispatch

SIZES = [
    2,
    6,
    0,
    2,
    3,
    2,
    7,
    6,
    2,
    0,
]  # From 6 rows on, Paddle's ops take over.
MEMBERS = {
    'vector': lambda op, x: op @ x[:, 0],
    'matrix': lambda op, x: op @ x,
    'batch': lambda op, x: op @ x.reshape([2, -1, 1]),
    'rows': lambda op, x: op.rmatmul(x.T),
    'solve': lambda op, x: op.solve(x),
    'triangle': lambda op, x: op.triangular_solve(x, False),
    'square': lambda op, x: (op @ op.T).to_dense(),
    'quotient': lambda op, x: op.solve(op.T).to_dense(),
    'inverse': lambda op, x: op.inverse() @ x,
    'cholesky': lambda op, x: (op @ op.T).cholesky() @ x,
    'slogdet': lambda op, x: paddle.multiply(*op.slogdet()),
    'diagonal': lambda op, x: op.diagonal(),
    'sum': lambda op, x: (op * 3 - op.T) @ x,
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for module in (dispatch, linear_operator):
        monkeypatch.setattr(module, 'LARGEST_TO_MULTIPLY', 5)
        monkeypatch.setattr(module, 'LARGEST_TO_FACTOR', 5)


def operator(kind):
    random = np.random.default_rng(0)
    leads = [
        (2,) if n == {'batched': 7, 'small batched': 3}.get(kind) else ()
        for n in SIZES
    ]
    arrays = [
        random.random((*b, n, n)) + n * np.eye(n) for b, n in zip(leads, SIZES)
    ]
    if kind == 'cut':
        matrix = to_paddle(reference(arrays), stop_gradient=False)
        return BlockDiag.from_dense(matrix, SIZES).T, [matrix]
    blocks = [to_paddle(a, stop_gradient=False) for a in arrays]
    op = BlockDiag(blocks, batched='batched' in kind)
    return op * 1 if kind == 'result' else op, [
        x for x in blocks if 0 not in x.shape
    ]


def two_orders(name, kind):
    op, leaves = operator(kind)
    array = np.random.default_rng(1).random((sum(SIZES), 2))
    leaves.append(to_paddle(array, stop_gradient=False))
    out = MEMBERS[name](op, leaves[-1])
    loss = (out * out).sum() + (leaves[-1] * leaves[-1]).sum()
    first = paddle.grad(loss, leaves, create_graph=True)
    second = paddle.grad(sum((x * x).sum() for x in first), leaves)
    return [x.numpy() for x in (out, *first, *second)]


@pytest.mark.parametrize(
    'kind', ['list', 'cut', 'result', 'batched', 'small batched']
)
@pytest.mark.parametrize('name', MEMBERS)
def test_members_and_two_orders_are_as_on_paddles_ops(name, kind, request):
    ours = two_orders(name, kind)
    request.getfixturevalue('python_path')
    for found, expected in zip(ours, two_orders(name, kind)):
        np.testing.assert_allclose(found, expected, 1e-8, 1e-8, strict=True)


@pytest.mark.parametrize(
    'shapes',
    [
        [(2, 0), (1, 2), (0, 3)],
        [(1, 1), (0, 2)],
        [(3, 0), (2, 2)],
        [(1, 6), (2, 1)],
    ],
    ids=str,
)
def test_oblong_and_empty_blocks(shapes):
    arrays = [np.random.default_rng(0).random(shape) for shape in shapes]
    op, m = BlockDiag(list(map(to_paddle, arrays))), reference(arrays)
    x, y = (
        to_paddle(np.arange(n, dtype='f8'), stop_gradient=False)
        for n in m.shape
    )
    left, right = op.rmatmul(x), op @ y
    np.testing.assert_allclose(left.numpy(), x.numpy() @ m)
    np.testing.assert_allclose(right.numpy(), m @ y.numpy())
    np.testing.assert_allclose(op.T @ op, m.T @ m)
    np.testing.assert_allclose(paddle.grad(right, y)[0].numpy(), m.sum(0))


@pytest.mark.parametrize('number', [4, 7])
def test_an_error_has_the_blocks_own_number(number):
    blocks = [to_paddle(np.eye(n) * (i != number)) for i, n in enumerate(SIZES)]
    with pytest.raises(ValueError, match=f'^Block {number} is singular.$'):
        BlockDiag(blocks).inverse()
