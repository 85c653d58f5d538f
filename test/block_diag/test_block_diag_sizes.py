"""An impossible output is refused at once, and a sparse one stays sparse."""

import pytest

import paddle
from paddle_blockpad._block_diag import eager, sparse


def test_unequal_blocks_beyond_all_memory():
    blocks = [paddle.ones([300, 200]), paddle.ones([200, 300])] * 50_000
    with pytest.raises(MemoryError):
        paddle.block_diag(blocks)  # 2.5 PB, beyond any address space.


def test_a_stack_is_refused_before_it_is_split(python_path, monkeypatch):
    monkeypatch.delattr(eager, '_tracked_stack')
    stack = paddle.ones([10**7, 1, 1])
    stack.stop_gradient = False
    with pytest.raises(MemoryError):
        paddle.block_diag(stack)


def test_a_huge_sparse_batch_beside_a_block_of_zeros():
    size = 10**12
    one = paddle.sparse.sparse_coo_tensor([[7], [1], [0]], [5.0], [size, 2, 2])
    zeros = paddle.zeros([2, 2]).to_sparse_coo(2)
    out = paddle.sparse.block_diag(zeros, one, batched=True)
    assert list(out.shape) == [size, 4, 4]
    assert (out.indices().tolist(), out.values().tolist()) == (
        [[7], [3], [2]],
        [5],
    )


def test_a_sparse_result_is_refused_before_any_entry_is_made(monkeypatch):
    monkeypatch.delattr(sparse, 'run_positions')
    monkeypatch.delattr(sparse, '_entries')
    block = paddle.ones([1000, 1000])
    with pytest.raises(MemoryError):
        paddle.sparse.block_diag([block] * 10**5)
    with pytest.raises(MemoryError):
        paddle.sparse.block_diag(
            paddle.ones([10**6, 1, 1]), block, batched=True
        )
