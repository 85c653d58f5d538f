"""Copies of a BlockDiag: as an array, by `copy`, and with a subclass."""

import copy
import io
import pickle

import numpy as np
import pytest
from operator_cells import small_operator
from support import paddle_fault
from tensor_test_utils import (
    DTYPES,
)

import paddle
from paddle_blockpad import BlockDiag
from paddle_blockpad._paddle.releases import TESTED_RELEASES as ALL


@pytest.mark.parametrize('shape', [(2, 2), (3, 1, 1), (1, 2, 2), (1,)])
def test_the_diagonal_is_no_view(shape):
    block = paddle.ones(shape)
    BlockDiag(block).diagonal()[0] = 9
    assert (block == 1).all()


def test_results_keep_a_subclass():
    class Named(BlockDiag):
        pass

    op = Named(paddle.eye(2))
    op.name = 'mine'
    for out in (op.T, op.inverse(), -op, op @ op, op + op, op.eigh()[1]):
        assert (type(out), out.name) == (Named, 'mine')


@pytest.mark.parametrize('dtype', DTYPES)
def test_the_array(dtype):
    op, dense = small_operator(dtype)
    array = np.asarray(op)
    assert array.dtype == ('float32' if dtype == 'bfloat16' else dtype)
    np.testing.assert_array_equal(array, dense)
    assert np.asarray(op, 'complex128').dtype == 'complex128'


def test_the_array_of_trainable_blocks_is_a_copy():
    block = paddle.to_tensor([[1.0, 2.0]], stop_gradient=False)
    op = BlockDiag(block).T
    np.asarray(op)[:] = 0
    assert np.asarray(op).tolist() == [[1], [2]]
    assert isinstance(np.float32(2) * op, BlockDiag)
    with pytest.raises(ValueError, match='copy=False is impossible'):
        op.__array__(copy=False)


class Scaled(BlockDiag):
    def __init__(self, block):
        super().__init__(block)
        self.notes, self.itself = ['mine'], self
        self.parts = {'block': block, 'mask': block.to_sparse_coo(2)}


def through_a_checkpoint(op):
    file = io.BytesIO()
    paddle.save({'op': op}, file)
    file.seek(0)
    return paddle.load(file)['op']


@pytest.mark.parametrize(
    'twin',
    [
        copy.deepcopy,
        through_a_checkpoint,
        pytest.param(
            lambda op: pickle.loads(pickle.dumps(op)),
            marks=paddle_fault(
                *ALL[:4], raises=TypeError, reason='Paddle pickles no tensor'
            ),
        ),
    ],
)
def test_a_copy_has_its_own_attributes(twin):
    op = Scaled(2 * paddle.eye(2))
    other = twin(op)
    op.notes.append('changed')
    assert (type(other), other.notes) == (Scaled, ['mine'])
    assert other.itself is other
    assert other.parts['block'] is other.blocks[0] is not op.blocks[0]
    assert other.parts['mask'].values().tolist() == [2, 2]
    assert copy.copy(op).notes is op.notes
