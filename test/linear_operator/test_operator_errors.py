"""The errors of BlockDiag, also for a result that is too large."""

import numpy as np
import pytest
from operator_cells import one_block

import paddle
from paddle_blockpad import BlockDiag
from paddle_blockpad._operator import sparse


@pytest.mark.parametrize(('dtype', 'c'), [('int64', 10**20), ('uint8', -1)])
def test_a_factor_beyond_an_integer_dtype(dtype, c):
    with pytest.raises(ValueError, match=f'fit into {dtype}'):
        c * BlockDiag(paddle.ones([1]).astype(dtype))


@pytest.fixture(scope='module')
def huge():
    """Operators whose results would take hundreds of GB, or more."""
    tall = [paddle.ones([20_000 + i, 1]) for i in range(50)]
    return BlockDiag([paddle.eye(500, dtype='float64')] * 200_000), BlockDiag(
        tall * 100
    )


@pytest.mark.parametrize(
    'call',
    [
        lambda op, _: -op,
        lambda op, _: op + op,
        lambda op, _: op.inverse(),
        lambda *_: BlockDiag(paddle.eye(1000)).add_diagonal(
            paddle.ones([10**6, 1])
        ),
        lambda op, _: op.map(paddle.abs),
        lambda _, tall: tall @ tall.T,
        lambda _, tall: (
            tall @ paddle.ones([1]).as_strided([5000, 20_000], [0, 0])
        ),
    ],
)
def test_a_result_that_is_too_large_is_refused_at_once(call, huge):
    with pytest.raises(MemoryError):
        call(*huge)


@pytest.mark.parametrize(
    ('call', 'message'),
    [
        (lambda op: op.from_dense(paddle.eye(32), 32), 'size of each block'),
        (lambda op: op * paddle.ones([2]), r'a Tensor of shape \[2\]'),
        (
            lambda op: op + paddle.eye(2),
            r'other side of \+ must be a BlockDiag',
        ),
        (lambda op: op - paddle.eye(2), 'add_diagonal'),
    ],
)
def test_messages_name_the_cause(call, message):
    with pytest.raises(TypeError, match=message):
        call(one_block(np.eye(2)))


def test_errors():
    eye = paddle.eye(2)
    op, wide = BlockDiag(eye, eye), BlockDiag(eye, paddle.ones([2, 3]))
    hollow, b = BlockDiag(eye, 1 - eye), paddle.ones([4])
    for error, message, call in (
        (TypeError, 'cannot be negated', lambda: -BlockDiag(eye > 0)),
        (TypeError, 'divided by a number or a Tensor', lambda: op / eye),
        (TypeError, 'divided by a number.*BlockDiag', lambda: op / op),
        (TypeError, 'unsupported operand', lambda: 1 / op),
        (TypeError, 'd must be a number.*list', lambda: op.add_diagonal([1])),
        (
            ValueError,
            r'or \[\.\.\., 4\].*\[2\]',
            lambda: op.add_diagonal(eye[0]),
        ),
        (ValueError, 'Block 1 must be square', lambda: wide.add_diagonal(1)),
        (
            ValueError,
            'axes of d must',
            lambda: op.add_diagonal(paddle.ones([3, 4])).add_diagonal(
                paddle.ones([2, 4])
            ),
        ),
        (ValueError, 'Block 1 must be square', wide.eigh),
        (ValueError, 'Block 1 must be sq', lambda: wide.triangular_solve(b)),
        (ValueError, 'Block 1 is singular', lambda: hollow.triangular_solve(b)),
        (ValueError, 'b must have size 4', lambda: op.triangular_solve(eye)),
        (
            TypeError,
            'upper must be a bool',
            lambda: op.triangular_solve(b, 'L'),
        ),
    ):
        with pytest.raises(error, match=message):
            call()


def hollow(size):
    return paddle.sparse.sparse_coo_tensor([[0], [0]], [1.0], [size, size])


def test_an_operator_is_refused_before_a_block_is_made_dense(monkeypatch):
    monkeypatch.delattr(sparse, '_dense_block')
    with pytest.raises(MemoryError):
        BlockDiag([hollow(10**4)] * 1000).to_dense()
    with pytest.raises(MemoryError):
        BlockDiag([hollow(10**4)] * 10**5).inverse()
