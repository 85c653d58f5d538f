"""pickles/ holds what 79b11ed wrote on each Paddle. Never rewrite it."""

import pickle

from support import ROOT

import paddle
import paddle_blockpad


def test_layers_and_functions_open():
    path = ROOT / 'test/package/pickles' / f'{paddle.__version__}.pickle'
    content = path.read_bytes()
    for module in ('layers', 'functions', 'ops.sparse'):
        assert f'paddle_blockpad.{module}'.encode() in content
    stored = pickle.loads(content)
    assert stored['functions'] == [paddle.block_diag, paddle.sparse.block_diag]
    layers = stored['own'] + stored['wired']
    assert list(map(repr, layers)) == stored['reprs']
    assert list(map(type, layers)) == [
        getattr(owner, f'ZeroPad{n}D')
        for owner in (paddle_blockpad, paddle.nn)
        for n in (1, 2, 3)
    ]
    for layer in layers:
        assert layer(paddle.to_tensor([1, 2])).tolist() == [0, 1]
