"""What install() changes in the predictor's Config."""

import os
from pathlib import Path

import pytest
from support import IS_2_6

from paddle import nn
from paddle.inference import Config


class Padded(nn.PReLU):
    """No op but the pad tells the layout of this one."""

    def forward(self, x):
        x = nn.functional.pad(x, self.amounts, data_format=self.layout)
        return x * self._weight


def saved(case, layout, amounts=(1, 1, 1, 1)):
    net = Padded()
    net.layout, net.amounts = layout, amounts
    path = case.save(net, [[-1] * 4])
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


def test_padded_channels_keep_onednn(case):
    config = Config(*saved(case, 'NCHW', [0, 0, 2, 2, 0, 0, 0, 0]))
    assert config.mkldnn_enabled() == Config().mkldnn_enabled()


@pytest.mark.parametrize('switch', ['', '_int8', '_bfloat16'])
def test_turning_onednn_on_gives_stocks_settings(case, switch, request):
    files = saved(case, 'NHWC')

    def settings():
        config = Config(*files)
        if IS_2_6:  # Paddle 3 lists its passes only when it makes a predictor.
            config.pass_builder().append_pass('graph_viz_pass')
            config.delete_pass('fc_fuse_pass')
            config.delete_pass('conv_bias_mkldnn_fuse_pass')
        getattr(config, f'enable_mkldnn{switch}')()
        passes = config.pass_builder().all_passes() if IS_2_6 else ['']
        on = config.mkldnn_enabled(), config.mkldnn_int8_enabled()
        return on, passes[0], sorted(passes)

    ours = settings()
    request.getfixturevalue('stock')
    assert ours == settings()


def test_a_path_that_is_not_utf_8(case, tmp_path):
    model, weights = saved(case, 'NHWC')
    path = bytes(tmp_path) + b'/\xff' + Path(model).suffix.encode()
    os.rename(model, path)
    assert not Config(path, weights).mkldnn_enabled()


@pytest.mark.parametrize('content', [b'{"1.pad"', b'\x1a\x03pad\xff'])
def test_a_bad_file_is_left_to_the_predictor(tmp_path, content):
    (tmp_path / 'model').write_bytes(content)
    config = Config(str(tmp_path / 'model'), '')
    assert config.mkldnn_enabled() == Config().mkldnn_enabled()
