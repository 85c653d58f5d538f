"""pickles/ holds what each release wrote on each Paddle. Never rewrite it."""

import pickle

import numpy as np
import pytest
from support import RELEASE, ROOT

import paddle
import paddle_blockpad

# A Paddle that came later than the files opens those of the last one before it.
WRITER = min(RELEASE, '3.3.1')


def stored_by(release):
    folder = ROOT / 'test/stored/pickles' / release
    return (folder / f'{WRITER}.pickle').read_bytes()


@pytest.mark.parametrize('release', ['79b11ed', '41ad1cf'])
def test_layers_open(release):
    assert b'paddle_blockpad.layers' in stored_by(release)
    stored = pickle.loads(stored_by(release))
    layers = stored['own'] + stored['wired']
    assert list(map(repr, layers)) == stored['reprs']
    assert list(map(type, layers)) == [
        getattr(owner, f'ZeroPad{n}D')
        for owner in (paddle_blockpad, paddle.nn)
        for n in (1, 2, 3)
    ]
    for layer in layers:
        assert layer(paddle.to_tensor([1, 2])).tolist() == [0, 1]


def test_functions_open():
    for module in ('functions', 'ops.sparse'):
        assert f'paddle_blockpad.{module}'.encode() in stored_by('79b11ed')
    first = [paddle.block_diag, paddle.sparse.block_diag]
    assert pickle.loads(stored_by('79b11ed'))['functions'] == first
    assert pickle.loads(stored_by('41ad1cf'))['functions'] == [
        *first,
        paddle_blockpad.block_diag_mask,
        paddle_blockpad.block_diag_indices,
        paddle_blockpad.BlockDiag,
        paddle.nn.functional.pad,
    ]


def test_operators_open():
    operators = pickle.loads(stored_by('41ad1cf'))['operators']
    # Paddle pickles a tensor from 3.3 on.
    assert len(operators) == (5 if WRITER == '3.3.1' else 0)
    for op, dense in operators.values():
        assert op.to_dense().tolist() == dense
        product = op @ paddle.ones([op.shape[1]], op.dtype)
        assert product.tolist() == list(map(sum, dense))
        assert pickle.loads(pickle.dumps(op.T)).T.to_dense().tolist() == dense


def checkpoint_and_pickle(release):
    folder = ROOT / 'test/stored/pickles' / release
    yield paddle.load(str(folder / f'{WRITER}.pdparams'))
    if WRITER == '3.3.1':
        yield pickle.loads(stored_by(release))


def test_the_checkpoints_and_pickles_of_format_3_open():
    for stored in checkpoint_and_pickle('78b61fc'):
        assert stored['model']['weight'].tolist() == [[1, 2], [3, 4]]
        assert len(stored['operators']) == 8
        for op, dense in stored['operators'].values():
            assert op.to_dense().astype('float32').tolist() == dense


def test_the_checkpoints_and_pickles_of_format_4_open():
    for stored in checkpoint_and_pickle('4293d58'):
        assert len(stored['operators']) == 7
        for op, dense, kinds in stored['operators'].values():
            assert op.to_dense().tolist() == dense
            product = op @ paddle.ones([op.shape[-1]], op.dtype)
            assert product.tolist() == np.sum(dense, -1).tolist()
            own = op.T.blocks if op._storage.transposed else op.blocks
            seen = [(x.is_sparse_coo(), x.is_sparse_csr()) for x in own]
            assert seen == list(map(tuple, kinds))
        assert not stored['operators']['trainable'][0].blocks[0].stop_gradient


def test_the_checkpoints_and_pickles_of_format_5_open():
    for stored in checkpoint_and_pickle('4fb96ac'):
        op = stored['operator']
        assert op.T.blocks.is_sparse_coo()
        assert op.T.to_dense().tolist() == [[1, 2, 0, 0], [0, 0, 0, 3]]
        assert (op.name, op.parts['dense'].tolist()) == ('mine', [4])
        assert op.parts['sparse'].to_dense().tolist() == [[1, 0], [0, 1]]
