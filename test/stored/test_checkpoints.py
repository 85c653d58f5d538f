"""paddle.save, pickle and copy, for all that the package offers."""

import copy
import io
import pickle

import numpy as np
import pytest
from operator_cells import KINDS, Cell, operator
from tensor_test_utils import DTYPES, dtype_of, sample, to_paddle

import paddle
import paddle_blockpad
from paddle import nn
from paddle_blockpad import BlockDiag, block_diag_indices, block_diag_mask


def through_a_checkpoint(thing, **options):
    file = io.BytesIO()
    paddle.save({'model': {'w': paddle.ones([2])}, 'thing': thing}, file)
    file.seek(0)
    loaded = paddle.load(file, **options)
    assert np.array(loaded['model']['w']).tolist() == [1, 1]
    return loaded['thing']


def assert_same_operator(op, original):
    assert repr(op) == repr(original)
    assert op.to_dense().tolist() == original.to_dense().tolist()


@pytest.mark.parametrize('kind', KINDS)
def test_operators(kind):
    cell = Cell(kind, 'map', 'float64')
    leaves = cell.leaves(['first', 'rest'], compiled=False)
    op = operator(kind, [cell.sparse.get(i, x) for i, x in enumerate(leaves)])
    for original in (op, op.T, 2 * op, op.T @ op):
        assert_same_operator(through_a_checkpoint(original), original)
    assert_same_operator(through_a_checkpoint(op, return_numpy=True), op)


@pytest.mark.parametrize('dtype', DTYPES)
def test_an_operator_keeps_its_dtype_and_its_repeated_block(dtype):
    block = to_paddle(sample((1, 2), dtype))
    first, second = through_a_checkpoint(BlockDiag(block, block)).blocks
    assert first is second
    assert (dtype_of(first), first.tolist()) == (dtype, block.tolist())


def test_an_operator_alone_and_in_static_mode(tmp_path):
    op, path = BlockDiag(paddle.eye(2)).T, str(tmp_path / 'op')
    paddle.save(op, path)
    paddle.enable_static()
    try:
        loaded = paddle.load(path)
    finally:
        paddle.disable_static()
    assert_same_operator(loaded, op)


@pytest.mark.parametrize(
    'twin',
    [
        through_a_checkpoint,
        lambda op: pickle.loads(pickle.dumps(op)),
        copy.deepcopy,
        copy.copy,
    ],
)
def test_sparse_blocks(twin):
    coo = paddle.sparse.sparse_coo_tensor(
        [[1, 0, 1], [0, 1, 0]], [1.0, 2.0, 3.0], [2, 2], stop_gradient=False
    )
    hollow = paddle.zeros([1, 2])
    blocks = [
        coo,
        paddle.eye(2).to_sparse_csr(),
        paddle.ones([2]).to_sparse_coo(1),
    ]
    op = BlockDiag(*blocks, hollow.to_sparse_coo(2), hollow.to_sparse_csr()).T
    other = twin(op)
    assert_same_operator(other, op)
    found = [(x.is_sparse_csr(), x.stop_gradient) for x in other.T.blocks]
    assert found == [(x.is_sparse_csr(), x.stop_gradient) for x in op.T.blocks]


def test_results_functions_and_a_layers_state(case):
    x = paddle.ones([2, 2])
    joined = paddle.sparse.block_diag(x, x)
    tensors = [
        paddle.block_diag(x, x),
        nn.ZeroPad1D(1)(x),
        nn.functional.pad(x, [1, 0, 0, 1], value=2),
        block_diag_mask([[1, 2], [1]], dtype='float32'),
        block_diag_indices([1, 2]),
        joined.indices(),
        joined.values(),
    ]
    for loaded, tensor in zip(through_a_checkpoint(tensors), tensors):
        case.assert_same(loaded, tensor.numpy())
    names = [getattr(paddle_blockpad, name) for name in paddle_blockpad.__all__]
    assert through_a_checkpoint(names) == names
    net = nn.Sequential(nn.ZeroPad1D(1), nn.Linear(4, 1), nn.ZeroPad3D(0))
    assert list(through_a_checkpoint(net.state_dict())) == [
        '1.weight',
        '1.bias',
    ]
