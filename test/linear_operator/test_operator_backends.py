"""The extension beside Paddle's ops, on blocks of which some are empty."""

import numpy as np
import pytest
from block_diag_test_utils import reference
from tensor_test_utils import to_paddle

import paddle
from paddle_blockpad import BlockDiag

SIZES = [2, 9, 0, 2, 3, 2, 2, 0]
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


def operator(kind):
    random = np.random.default_rng(0)
    leads = [(2,) if (kind, n) == ('batched', 3) else () for n in SIZES]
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


@pytest.mark.parametrize('kind', ['list', 'cut', 'result', 'batched'])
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
        [(1, 0), (0, 1), (1, 1), (2, 0)],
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
    np.testing.assert_allclose(op @ op.T, m @ m.T)
    np.testing.assert_allclose(paddle.grad(right, y)[0].numpy(), m.sum(0))


@pytest.mark.parametrize('number', [4, 6])
def test_an_error_has_the_blocks_own_number(number):
    blocks = [to_paddle(np.eye(n) * (i != number)) for i, n in enumerate(SIZES)]
    with pytest.raises(ValueError, match=f'^Block {number} is singular.$'):
        BlockDiag(blocks).inverse()


def test_an_operator_and_its_transpose_take_turns():
    """They share the cache of their strips, whose sizes are the same here."""
    m, x = np.array([[1.0, 2], [3, 4]]), np.array([[1.0, 0], [1, 5]])
    op, operand = BlockDiag(to_paddle(m)), to_paddle(x)
    batch = BlockDiag(to_paddle(m[None]), batched=True)
    for ours, theirs in (op, m), (batch, m[None]):
        for a, dense in [(ours, theirs), (ours.T, theirs.swapaxes(-1, -2))] * 2:
            np.testing.assert_array_equal(a @ operand, dense @ x)
        for a, dense in [(ours, theirs), (ours.T, theirs.swapaxes(-1, -2))] * 2:
            np.testing.assert_array_equal(a.rmatmul(operand), x @ dense)


@pytest.mark.parametrize('batched_side', [0, 1])
def test_every_block_of_a_product_has_the_batch_of_either_side(batched_side):
    sides = [[paddle.eye(2), paddle.eye(0), paddle.eye(1)] for _ in range(2)]
    sides[batched_side][0] = paddle.eye(2).expand([3, 2, 2])
    a, b = (BlockDiag(side, batched=True) for side in sides)
    for out in (a @ b, a.solve(b)):
        assert [list(x.shape) for x in out.blocks] == [
            [3, n, n] for n in (2, 0, 1)
        ]
        np.testing.assert_array_equal(out, [np.eye(3)] * 3)
