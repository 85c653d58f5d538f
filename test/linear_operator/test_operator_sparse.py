"""BlockDiag with COO and CSR blocks."""

import io
import threading

import numpy as np
import pytest
from block_diag_test_utils import reference
from operator_cells import leaf
from tensor_test_utils import sample, to_paddle

import paddle
from paddle_blockpad import BlockDiag
from paddle_blockpad._operator import sparse
from paddle_blockpad._operator.ops import arithmetic


def trainable_csr():
    return paddle.sparse.sparse_csr_tensor(
        [0, 1, 2], [1, 0], [2.0, 3.0], [2, 2], stop_gradient=False
    )


@pytest.mark.parametrize(
    'loss',
    [
        lambda b: (BlockDiag(b, b) @ paddle.to_tensor([1.0, 2, 0, 3])).sum(),
        lambda b: (
            (BlockDiag(b).T.to_dense()[1] * 5).sum()
            + (BlockDiag(b) @ paddle.to_tensor([1.0, 0])).sum()
        ),
        lambda b: (
            paddle.sparse.block_diag(b, b).values()
            @ paddle.to_tensor([2.0, 1, 3, 0])
        ),
    ],
)
def test_a_csr_block_gets_a_csr_gradient(loss):
    block = trainable_csr()
    y = loss(block)
    for passes in (1, 2, 3):
        with pytest.raises((OSError, RuntimeError), match='call backward'):
            paddle.grad(y, block, retain_graph=True)
        y.backward(retain_graph=True)
        assert block.grad.is_sparse_csr()
        assert block.grad.to_dense().tolist() == [[0, 5 * passes], [passes, 0]]


def test_the_gradient_of_a_computed_csr_block():
    source = trainable_csr()
    block = paddle.sparse.square(source)
    y = (BlockDiag(block, block) @ paddle.ones([4])).sum()
    grads = paddle.grad(y, [block, source], retain_graph=True)
    assert [g.values().tolist() for g in grads] == [[2, 2], [8, 12]]
    y.backward()
    assert source.grad.values().tolist() == [8, 12]


def test_a_csr_block_stays_usable_in_paddles_sparse_ops():
    block = (paddle.eye(2) * 3).to_sparse_csr()
    block.stop_gradient = False
    BlockDiag(block) @ paddle.ones([2])
    paddle.sparse.square(block).backward()
    assert block.grad.to_dense().tolist() == [[6, 0], [0, 6]]


def test_a_sampled_product_of_several_chunks(monkeypatch):
    monkeypatch.setattr(arithmetic, '_MOST_GATHERED', 4)
    random = np.random.default_rng(0)
    where, (a, b) = random.integers(0, 3, (2, 7)), random.random((2, 3, 2))
    out = arithmetic.sampled_product(*map(to_paddle, (*where, a, b)))
    np.testing.assert_allclose(out.numpy(), (a @ b.T)[tuple(where)])


def test_sparse_blocks_stay_sparse():
    op = BlockDiag(paddle.eye(2).to_sparse_coo(2), paddle.ones([1]))
    assert (-op / 2).blocks[0].is_sparse_coo()
    np.testing.assert_array_equal(-op / 2, -np.eye(3) / 2)


def test_a_csr_block_that_also_goes_to_a_sparse_op_raises():
    """Paddle would silently drop the operator's share of the gradient."""
    block, x = trainable_csr(), paddle.ones([2])
    outs = [(BlockDiag(block) @ x).sum(), paddle.sparse.square(block)]
    with pytest.raises((OSError, RuntimeError), match='Use a COO block'):
        paddle.autograd.backward(outs)
    assert block.grad is None
    # In separate passes, each gradient arrives.
    paddle.sparse.square(block).backward()
    (BlockDiag(block) @ x).sum().backward()
    assert block.grad.values().tolist() == [5, 7]


@pytest.mark.parametrize('is_leaf', [True, False])
def test_paddle_grad_never_returns_a_part_of_a_csr_gradient(is_leaf):
    block = trainable_csr() if is_leaf else paddle.sparse.abs(trainable_csr())
    x = leaf([1, 1], 'float32')
    outs = [(BlockDiag(block) @ x).sum(), paddle.sparse.sin(block)]
    for _ in range(2):
        assert paddle.grad(outs, x, retain_graph=True)[0].tolist() == [3, 2]
        for wanted in ([block], [x, block]):
            with pytest.raises((OSError, RuntimeError), match='Use a COO'):
                paddle.grad(outs, wanted, retain_graph=True)


def test_a_refused_paddle_grad_does_not_affect_the_next_backward():
    block = trainable_csr()
    y = (BlockDiag(block) @ paddle.ones([2])).sum()
    with pytest.raises((OSError, RuntimeError), match='Use a COO'):
        paddle.grad(y, block)
    paddle.sparse.square(block).backward()
    assert block.grad.values().tolist() == [4, 6]


def test_a_coo_block_with_two_uses_gets_the_sum():
    block = trainable_csr().detach().to_sparse_coo(2)
    block.stop_gradient = False
    op = BlockDiag(block, paddle.sparse.square(block))
    (grad,) = paddle.grad((op @ paddle.ones([4])).sum(), block)
    assert grad.values().tolist() == [5, 7]


def test_two_threads_make_the_first_product(monkeypatch):
    op, x = BlockDiag(paddle.eye(2).to_sparse_coo(2)), paddle.ones([2])
    both_inside, positions = threading.Barrier(2), sparse.stored_positions

    def slowly(blocks):
        both_inside.wait(60)
        return positions(blocks)

    monkeypatch.setattr(sparse, 'stored_positions', slowly)
    other = threading.Thread(target=op.matmul, args=[x])
    other.start()
    first = op @ x
    other.join()
    assert first.tolist() == (op @ x).tolist() == (op.T @ x).tolist() == [1, 1]


STACKS = {
    'coo': lambda x: x.to_sparse_coo(3),
    'hybrid coo': lambda x: x.to_sparse_coo(2),
    'csr': lambda x: x.to_sparse_csr(),
}


@pytest.mark.parametrize('kind', STACKS)
def test_a_sparse_stack(kind):
    array = sample((4, 2, 3)) * (sample((4, 2, 3)) > 4)
    stack, m = STACKS[kind](to_paddle(array)), reference(list(array))
    op, x = BlockDiag(stack), sample((12, 2))
    assert op.blocks is stack and op.shape == [8, 12]
    assert (2 * op).blocks.is_sparse_coo()
    file = io.BytesIO()
    paddle.save(op.T, file)
    file.seek(0)
    for out, expected in (
        (op @ to_paddle(x), m @ x),
        (op.T.rmatmul(to_paddle(x.T.copy())), x.T @ m.T),
        (-op @ to_paddle(x[:, 0].copy()), -m @ x[:, 0]),
        (op @ op.T, m @ m.T),
        (op + BlockDiag(list(map(to_paddle, array))), 2 * m),
        (paddle.load(file), m.T),
    ):
        np.testing.assert_array_equal(np.asarray(out), expected, strict=True)


@pytest.mark.parametrize('kind', ['coo', 'csr'])
def test_the_gradient_of_a_sparse_stack(kind):
    stack = STACKS[kind](paddle.to_tensor([[[1.0, 0]], [[2, 3]]]))
    stack.stop_gradient = False
    x = leaf([1, 2, 3, 4], 'float32')
    (BlockDiag(stack) @ x).sum().backward()
    assert stack.grad.values().tolist() == [1, 3, 4]
    assert x.grad.tolist() == [1, 0, 2, 3]


@pytest.mark.parametrize('shape', [(2, 2, 1), (0, 2, 2)])
def test_a_sparse_stack_without_values(shape):
    dense = BlockDiag(paddle.zeros(shape))
    where = paddle.zeros([3, 0], 'int64')
    stack = paddle._C_ops.sparse_sparse_coo_tensor(
        paddle.zeros([0]), where, shape
    )
    op, x = BlockDiag(stack), paddle.ones(dense.shape[1:])
    assert (op @ x).tolist() == (dense @ x).tolist()
    assert op.to_dense().tolist() == dense.to_dense().tolist()
