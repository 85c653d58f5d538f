"""A later Paddle may drop a private name, or change a public one."""

import functools
import re
import sys

import numpy as np
import pytest
from block_diag_test_utils import reference
from support import ROOT, python
from tensor_test_utils import sample, to_paddle

import paddle
from paddle import nn
from paddle.jit import to_static
from paddle_blockpad import BlockDiag, block_diag_mask
from paddle_blockpad._paddle import private

WITHOUT_NAMES = """
import zlib, warnings, paddle, paddle.jit.sot
paddle.__version__ = '4.0rc0'
for name in ('ZeroPad1D', 'ZeroPad3D'):  # Any later Paddle has these.
    vars(paddle.nn).setdefault(name, paddle.nn.ZeroPad2D)
del paddle.framework.LayerHelper, paddle.framework.in_pir_mode
del paddle.base.core.AmpLevel, paddle.base.core.eval_frame_skip_file_prefix
vars(paddle.base.core).pop('_get_amp_attrs', None)

with warnings.catch_warnings(record=True) as caught:
    from paddle_blockpad import block_diag, install
    install()
    x = paddle.to_tensor([2.0], stop_gradient=False)
    paddle.nn.functional.pad(block_diag(x, x), [1, 0, 0, 0]).sum().backward()
    print(x.grad.tolist())
print(*(warning.message for warning in caught))
paddle.enable_static()
try:
    block_diag(paddle.static.data('x', [2]))
except NotImplementedError as error:
    print(error)
"""


def test_a_missing_name_costs_only_its_feature():
    env = {'PADDLE_BLOCKPAD_NATIVE': '0'}
    result = python('-c', WITHOUT_NAMES, env=env)
    grad, warned, error = result.stdout.splitlines()
    assert grad == '[2.0]'
    for text in ('skip_file_prefix', '_get_amp_attrs', 'paddle-blockpad check'):
        assert text in warned
    assert re.search(r'paddle\.framework\.in_pir_mode.* 4\.0rc0', error)


def test_a_missing_op_is_named():
    with pytest.raises(NotImplementedError, match=r'_C_ops\.no_such.*Paddle'):
        private.C_ops.no_such()


def test_private_names_are_in_one_module():
    inner = r'base|framework|jit\.(sot|dy2static)|_C_ops'
    pattern = re.compile(rf'paddle\.({inner})\b|from paddle import .*({inner})')
    package = ROOT / 'python/paddle_blockpad'
    users = [p for p in package.rglob('*.py') if pattern.search(p.read_text())]
    assert users == [package / '_paddle/private.py']


@pytest.fixture
def like_pytorch(monkeypatch):
    """paddle.enable_compat(level=2) gives these names another meaning, for
    callers outside Paddle. Here such a call fails."""

    def only_for_paddle(function):
        @functools.wraps(function)
        def call(*args, **kwargs):
            caller = sys._getframe(1).f_globals['__name__']
            assert not caller.startswith('paddle_blockpad'), function
            return function(*args, **kwargs)

        return call

    names = 'split unique sort min max equal median is_sparse'.split()
    owners = paddle, paddle.Tensor, paddle.pir.Value
    routes = [(o, name) for o in owners for name in names if hasattr(o, name)]
    for owner, name in [(nn.functional, 'pad'), *routes]:
        monkeypatch.setattr(owner, name, only_for_paddle(getattr(owner, name)))


def test_with_pytorchs_meanings(like_pytorch, case):
    x = sample((1, 2, 3, 4))
    expected = np.pad(x, [(0, 0)] * 3 + [(1, 0)])
    layer = nn.ZeroPad2D([1, 0, 0, 0])
    case.assert_same(layer(to_paddle(x)), expected)
    case.assert_same(to_static(layer, full_graph=True)(to_paddle(x)), expected)

    twice = paddle.sparse.sparse_coo_tensor([[0, 0]], [1.0, 2.0], [1])
    blocks = twice, 2 * paddle.eye(2), paddle.ones([])
    dense = reference([[3.0], 2 * np.eye(2), 1.0]).astype('float32')
    case.assert_same(paddle.sparse.block_diag(blocks).to_dense(), dense)
    op = BlockDiag(blocks)
    b = paddle.to_tensor(np.ones(4, 'complex64'))
    np.testing.assert_allclose(op.solve(op @ b), 1, 1e-6)
    assert BlockDiag.from_dense(op.to_dense(), [1, 3]).slogdet()[0] == 1
    assert block_diag_mask([1]).tolist() == [[True]]
