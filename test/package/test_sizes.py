"""An impossible output is refused at once, and a sparse one stays sparse."""

import pytest

import paddle
from paddle import nn
from paddle_blockpad import BlockDiag, block_diag_indices
from paddle_blockpad.ops import block_sparse, masks, sparse


@pytest.mark.parametrize('dtype', ['float32', 'uint8'])
def test_a_padding_beyond_all_memory(dtype):
    x = paddle.ones([1, 1, 2, 2], dtype)
    with pytest.raises((ValueError, MemoryError), match=r'2\*\*63|alloc'):
        nn.ZeroPad2D(2**30 - 1)(x)
    with pytest.raises(ValueError, match=r'2\*\*63'):
        nn.ZeroPad2D(2**31 - 1)(x)


def test_unequal_blocks_beyond_all_memory():
    blocks = [paddle.ones([300, 200]), paddle.ones([200, 300])] * 50_000
    with pytest.raises(MemoryError):
        paddle.block_diag(blocks)  # 2.5 PB, beyond any address space.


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


def hollow(size):
    return paddle.sparse.sparse_coo_tensor([[0], [0]], [1.0], [size, size])


@pytest.mark.parametrize(
    'call',
    [
        lambda: block_diag_indices([2 * 10**7]),
        lambda: BlockDiag([hollow(10**4)] * 1000).to_dense(),
        lambda: BlockDiag([hollow(10**4)] * 10**5).inverse(),
        lambda: paddle.sparse.block_diag([paddle.ones([1000, 1000])] * 10**5),
        lambda: paddle.sparse.block_diag(
            paddle.ones([10**6, 1, 1]), paddle.ones([1000, 1000]), batched=True
        ),
    ],
)
def test_no_memory_fills_before_the_refusal(call, monkeypatch):
    for module, name in [
        (masks, 'indices_on_host'),
        (block_sparse, 'to_dense'),
        (sparse, 'run_positions'),
        (sparse, '_entries'),
    ]:
        monkeypatch.delattr(module, name)  # These make the parts.
    with pytest.raises(MemoryError):
        call()
