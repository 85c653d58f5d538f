"""An impossible output is refused at once."""

import pytest

import paddle
from paddle_blockpad import BlockDiag
from paddle_blockpad._operator import sparse


def hollow(size):
    return paddle.sparse.sparse_coo_tensor([[0], [0]], [1.0], [size, size])


def test_an_operator_is_refused_before_a_block_is_made_dense(monkeypatch):
    monkeypatch.delattr(sparse, '_dense_block')
    with pytest.raises(MemoryError):
        BlockDiag([hollow(10**4)] * 1000).to_dense()
    with pytest.raises(MemoryError):
        BlockDiag([hollow(10**4)] * 10**5).inverse()
