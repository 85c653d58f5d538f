"""What the docs promise of ONNX Runtime; see engine_table.py."""

import engine_table
import engines
import numpy as np
import pytest
from differential import assert_right, cases
from programs import PROGRAMS, RANDOM
from support import HELPERS, example, needs_onnx, pairwise, python

import paddle
from paddle import nn
from paddle_blockpad import block_diag_mask
from paddle_blockpad._paddle.releases import VERSION

pytestmark = needs_onnx
NAMES = {*engine_table.FUNCTIONS, *engine_table.PRODUCTS} - {'indices'}
ROWS = pairwise(
    (name, kind, dtype, *rest)
    for name, kind, dtype, *rest in engine_table.rows()
    if name in NAMES and kind != 'sparse' and dtype != 'complex64'
)


@pytest.mark.parametrize('row', ROWS, ids='-'.join)
def test_onnx_runtime(row):
    engine_table.check(engines.onnx, *row)


def run(function, *arrays):
    declared = [[-1] * array.ndim for array in arrays]
    return engines.onnx(lambda xs: [function(*xs)], arrays, declared)[0]


@pytest.mark.parametrize(
    ('function', 'right', 'wrong'),
    [
        (lambda x: block_diag_mask(x, size=4), [2, 2], [3, 3]),
        (block_diag_mask, [3, 1], [3, -1]),
        (lambda x: block_diag_mask([1], key_lengths=x), [1], [0]),
        (nn.ZeroPad1D([-5, 4]), [1] * 5, [1] * 3),
    ],
)
def test_a_graphs_checks_are_kept(function, right, wrong):
    expected = function(paddle.to_tensor(right)).numpy()
    np.testing.assert_array_equal(run(function, np.array(right)), expected)
    from onnxruntime.capi.onnxruntime_pybind11_state import Fail

    with pytest.raises(Fail, match='Reshape'):
        run(function, np.array(wrong))


def test_sizes_beyond_float32():
    size = 2**24 + 1

    def mask(keys):
        return block_diag_mask([1, 1], True, key_lengths=keys)

    assert np.flatnonzero(run(mask, np.array([size, 1]))[1]).tolist() == [size]
    out = run(nn.ZeroPad1D([-2, 2]), np.ones(size, 'float32'))
    assert (out.shape, out[-3:].tolist()) == ((size,), [1, 0, 0])


SPARSE = """
import engines, numpy as np, paddle, paddle_blockpad
op = paddle_blockpad.BlockDiag(paddle.eye(2).to_sparse_coo(2))
engines.onnx(lambda xs: [op @ xs[0]], [np.ones(2, 'float32')], [[2]])
"""


def test_a_product_with_sparse_blocks_is_refused():
    import paddle2onnx  # noqa: F401

    env = {'PYTHONPATH': str(HELPERS)}
    result = python('-c', SPARSE, env=env, status=None)
    assert result.returncode
    assert 'unsupported operators' in result.stderr


# paddle2onnx ends the process on a channels-last convolution.
EXPORTED = [name for name in [*PROGRAMS, *RANDOM] if not name.endswith('C')]


@pytest.mark.parametrize(('name', 'unknown'), cases(EXPORTED[:45]))
def test_a_network_at_the_default_opset(users, name, unknown):
    import paddle2onnx  # noqa: F401

    with users.saved('package', False, name, unknown) as serve:
        assert_right(serve('stock', 'onnx'))


class Filled(nn.PReLU):
    def forward(self, x):
        alias = {'input' if VERSION >= (3, 2) else 'x': x}
        y = nn.functional.pad(**alias, pad=[1, 0], value=1.5)
        return nn.functional.pad(y, [0, 1], value=x.max()), self._weight * 2


@pytest.mark.parametrize('batch', [1, -1])
def test_fills(case, batch):
    server = example('serve')['onnx_server'](
        case.save(Filled(), [[batch, 1, 2]])
    )
    assert server(np.array([[[3, 2]]], 'f4')).tolist() == [[[1.5, 3, 2, 3]]]
