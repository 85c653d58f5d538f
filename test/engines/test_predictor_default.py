"""After install(), the predictor keeps channels-last models off oneDNN."""

import os
from pathlib import Path

import numpy as np
import pytest
from tensor_test_utils import predict, sample, to_paddle

import paddle
from paddle import nn
from paddle.inference import Config


class Doubled(nn.Layer):
    def forward(self, y):
        return paddle.concat([y, y * 2], 1)


def pad(layout):
    return getattr(nn, f'ZeroPad{len(layout) - 2}D')(1, layout)


def conv(layout, bias=False):
    layer = getattr(nn, f'Conv{len(layout) - 2}D')
    return layer(8, 8, 3, data_format=layout, bias_attr=bias)


NETS = {
    'activation first': lambda f: [nn.ReLU(), pad(f), conv(f)],
    'activation between': lambda f: [pad(f), nn.Sigmoid(), conv(f)],
    'bias': lambda f: [pad(f), conv(f, bias=None)],
    'concat': lambda f: [conv(f), pad(f), Doubled()],
}


@pytest.mark.parametrize('layout', ['NLC', 'NHWC', 'NDHWC'])
@pytest.mark.parametrize('name', NETS)
def test_channels_last_networks_are_right(case, name, layout):
    net = nn.Sequential(*NETS[name](layout))
    array = sample([2] + [8] * (len(layout) - 1)) - 5
    expected = net(to_paddle(array)).numpy()
    out = predict(case.save(net, [array.shape]), [array])
    np.testing.assert_allclose(out, expected, atol=1e-4)


def saved(case, layout):
    path = case.save(nn.Sequential(pad(layout), conv(layout)), [[1, 8, 8, 8]])
    suffix = '.json' if os.path.exists(path + '.json') else '.pdmodel'
    return path + suffix, path + '.pdiparams'


def from_memory(config, model, weights):
    model, weights = Path(model).read_bytes(), Path(weights).read_bytes()
    config.set_model_buffer(model, len(model), weights, len(weights))


@pytest.mark.parametrize('layout', ['NCHW', 'NHWC'])
@pytest.mark.parametrize(
    'load',
    [
        lambda config, *files: config.set_model(*files),
        lambda config, model, _: config.set_prog_file(model),
        from_memory,
    ],
)
def test_each_way_to_name_a_model(case, layout, load):
    files, default = saved(case, layout), Config().mkldnn_enabled()
    plain, chosen = Config(), Config()
    chosen.enable_mkldnn()
    chosen = Config(chosen)
    load(plain, *files)
    load(chosen, *files)
    assert chosen.mkldnn_enabled()
    for config in (plain, Config(plain), Config(*files)):
        assert config.mkldnn_enabled() == (default and layout == 'NCHW')
        getattr(config, 'enable_onednn', config.enable_mkldnn)()
        assert Config(config).mkldnn_enabled()
