"""Models that we did not write, unmodified, under install()."""

from unittest import mock

import numpy as np
import pytest
from bench.published import MODELS
from support import needs_onnx

import paddle
from paddle_blockpad._pad import f_pad


def build(name):
    paddle.seed(0)
    net, shape = MODELS[name]()
    net.eval()
    return net, np.random.default_rng(0).random([1, *shape[1:]], 'float32')


@pytest.mark.parametrize('name', MODELS)
def test_outputs_and_gradients_equal_stocks(name, request):
    net, array = build(name)

    def step():
        x = paddle.to_tensor(array, stop_gradient=False)
        out = net(x)
        out.square().sum().backward()
        return out.numpy().tobytes(), x.grad.numpy().tobytes()

    with mock.patch.object(f_pad, '_constant', wraps=f_pad._constant) as spy:
        ours = step()
    assert spy.called
    request.getfixturevalue('stock')
    assert ours == step()


@pytest.mark.parametrize(
    'runtime', ['paddle', pytest.param('onnx', marks=needs_onnx)]
)
@pytest.mark.parametrize('name', MODELS)
def test_served_equals_eager(name, runtime, serve, case):
    net, array = build(name)
    expected = net(paddle.to_tensor(array)).numpy()
    (served,) = serve(runtime, case.save(net, [array.shape]), [array])
    tolerance = 1e-4 * np.abs(expected).max()
    np.testing.assert_allclose(served, expected, atol=tolerance)
