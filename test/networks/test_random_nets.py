"""Seeded small nets with pads, compiled and served, against eager mode."""

import numpy as np
import pytest
from support import example
from tensor_test_utils import predict

import paddle
from paddle import nn
from paddle.jit import to_static
from paddle_blockpad._paddle.releases import VERSION

FORMATS = ['NCL', 'NLC', 'NCHW', 'NHWC', 'NCDHW', 'NDHWC']
SEEDS = range(48)
HAS_ONNX = not paddle.__version__.startswith('2.')
onnx_server = example('serve')['onnx_server']


class Net(nn.Layer):
    def __init__(self, layers):
        super().__init__()
        self.layers = nn.Sequential(*layers)
        # The predictor cannot load a model with no parameter (2.6 and 3.0).
        self.spare = self.create_parameter([1])

    def forward(self, x):
        return self.layers(x), paddle.sin(self.spare)


def random_net(seed):
    """A net, its input, and the declared shape."""
    random, layout = np.random.default_rng(seed), FORMATS[seed % 6]
    n, options = len(layout) - 2, {'data_format': layout}
    paddle.seed(seed)

    def pad():
        amounts = random.integers(-(random.random() < 0.2), 3, 2 * n).tolist()
        value = random.choice([0, 0, 0.5])
        if value:
            return getattr(nn, f'Pad{n}D')(amounts, value=value, **options)
        return getattr(nn, f'ZeroPad{n}D')(amounts, **options)

    def conv():
        return getattr(nn, f'Conv{n}D')(8, 8, 2, **options)

    def pool():  # The 1-D layers have no data_format.
        if n == 1:
            return nn.MaxPool1D(2, 1) if layout == 'NCL' else nn.Identity()
        kind = random.choice(['Max', 'Avg'])
        return getattr(nn, f'{kind}Pool{n}D')(2, 1, **options)

    def norm():
        layer = getattr(nn, f'BatchNorm{n}D')(8, **options)
        layer.bias.set_value(paddle.rand([8]))  # So that a wrong axis shows.
        return layer

    makers = [pad, conv, conv, pool, norm, nn.ReLU, nn.Sigmoid]
    chosen = list(random.choice(makers, random.integers(1, 4)))
    chosen.insert(random.integers(len(chosen) + 1), pad)
    net = Net([make() for make in chosen])
    net.eval()
    # Equal sizes would let permuted axes keep their shape.
    spatial = [8] * n if seed % 4 == 0 else random.integers(8, 11, n).tolist()
    shape = [2, 8, *spatial] if layout[1] == 'C' else [2, *spatial, 8]
    hidden = random.choice(['', 'N', 'NDHWL'])
    declared = [-1 if a in hidden else s for a, s in zip(layout, shape)]
    return net, random.standard_normal(shape, 'float32'), declared


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize('seed', SEEDS)
class TestRandomNet:
    def test_training(self, seed):
        results = []
        for compiled in (False, True):
            net, array, declared = random_net(seed)
            if compiled and seed % 5:
                spec = [paddle.static.InputSpec(declared)]
                net = to_static(net, input_spec=spec, full_graph=True)
            elif compiled:
                net = to_static(net, full_graph=False)
            for layer in net.sublayers(include_self=True):
                layer.training = True
            x = paddle.to_tensor(array, stop_gradient=False)
            out = net(x)[0]
            (out * paddle.rand(out.shape)).sum().backward()
            results.append([out.numpy(), x.grad.numpy()])
        for eager, static in zip(*results):
            assert_close(static, eager)

    def test_predictor(self, case, seed):
        net, array, declared = random_net(seed)
        expected = net(paddle.to_tensor(array))[0].numpy()
        assert_close(predict(case.save(net, [declared]), [array]), expected)


# paddle2onnx 2 needs Paddle 3, and ends the process on a channels-last conv.
@pytest.mark.parametrize('seed', SEEDS[::2] if HAS_ONNX else [])
def test_onnx_runtime(case, seed):
    net, array, declared = random_net(seed)
    expected = net(paddle.to_tensor(array))[0].numpy()
    assert_close(onnx_server(case.save(net, [declared]))(array), expected)


class Filled(nn.PReLU):
    def forward(self, x):
        alias = {'input' if VERSION >= (3, 2) else 'x': x}
        y = nn.functional.pad(**alias, pad=[1, 0], value=1.5)
        return nn.functional.pad(y, [0, 1], value=x.max()), self._weight * 2


@pytest.mark.parametrize('batch', [1, -1] if HAS_ONNX else [])
def test_fills_in_onnx_runtime(case, batch):
    server = onnx_server(case.save(Filled(), [[batch, 1, 2]]))
    assert server(np.array([[[3, 2]]], 'f4')).tolist() == [[[1.5, 3, 2, 3]]]
