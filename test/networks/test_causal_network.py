import numpy as np
import pytest
from block_diag_test_utils import reference
from support import example, needs_onnx
from tensor_test_utils import sample

import paddle
from paddle import nn

causal = example('causal_network')
RUNTIMES = [
    'paddle',
    pytest.param(
        'onnx',
        marks=needs_onnx,
    ),
]


@pytest.fixture(scope='module')
def series():
    return causal['load_series']()


@pytest.fixture(scope='module')
def net(series):
    return causal['train'](series)


def test_it_halves_the_error_of_repeating_last_year(net, series):
    error = causal['held_out_error']
    assert error(net(series), series) < error(series, series) / 2


def test_outputs_never_depend_on_later_inputs(net, series):
    array = series.numpy()[..., :40]
    before = net(paddle.to_tensor(array)).numpy()
    for year in range(40):
        changed = array + (np.arange(40) >= year)
        after = net(paddle.to_tensor(changed)).numpy()
        np.testing.assert_array_equal(after[..., :year], before[..., :year])
        assert after[0, 0, year] != before[0, 0, year]


@pytest.mark.parametrize('runtime', RUNTIMES)
def test_served_model_equals_eager(net, series, serve, tmp_path, runtime):
    arrays = [series.numpy(), series.numpy()[..., :60].reshape(3, 1, 20)]
    expected = [net(paddle.to_tensor(array)).numpy() for array in arrays]
    causal['save'](net, str(tmp_path / 'model'))
    served = serve(runtime, tmp_path / 'model', arrays)
    assert len(served) == 2
    for actual, eager in zip(served, expected):
        np.testing.assert_allclose(actual, eager, atol=1e-5)


class Bare(nn.Layer):
    """Nothing follows the operators, so their fill is in the output."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(2, 2)
        self.linear.weight.set_value(np.eye(2, dtype='float32'))
        self.pad = nn.ZeroPad2D([0, 0, 3, -1])

    def forward(self, x):
        y = self.pad(self.linear(x))
        return paddle.block_diag(y[0], paddle.block_diag(y), x.sum())


@pytest.mark.parametrize('runtime', RUNTIMES)
def test_the_exported_fill_is_zero(serve, tmp_path, runtime):
    spec = paddle.static.InputSpec([None, None, 2])
    paddle.jit.save(Bare(), str(tmp_path / 'model'), input_spec=[spec])
    arrays = [sample((1, 4, 2)), sample((3, 7, 2))]
    served = serve(runtime, tmp_path / 'model', arrays)
    assert len(served) == 2
    for actual, x in zip(served, arrays):
        y = np.pad(x[:, :-1], [(0, 0), (3, 0), (0, 0)])
        assert actual.tobytes() == reference([y[0], *y, x.sum()]).tobytes()
    if runtime == 'onnx' and paddle.__version__ == '3.3.1':  # Fill is garbage.
        import onnx

        nodes = onnx.load(tmp_path / 'model.onnx').graph.node
        assert 'Pad' not in {node.op_type for node in nodes}
