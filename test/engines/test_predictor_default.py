"""When install() turns oneDNN off in the predictor, and when it must not."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import IRS, IS_2_6, older_ir, python
from tensor_test_utils import predict, sample, to_paddle

import paddle
import paddle_blockpad
from paddle import nn
from paddle.inference import Config
from paddle.nn import functional as F

SHAPE = [2, 4, 4, 4]


def transposed_and_pooled(x, amount):
    x = F.pad(x.flatten(2), [0, 0, 0, amount, 0, 0])
    return F.adaptive_avg_pool1d(x.transpose([0, 2, 1]), 1)


# Each function, and what keeps oneDNN off for it: a 'pad', which always does,
# the 'layout', which does unless the program enables oneDNN, or nothing.
MODELS = {
    'channels first': (lambda x: F.pad(x, [1] * 4), None),
    'reflected': (
        lambda x: F.pad(x, [1] * 4, 'reflect', data_format='NHWC'),
        None,
    ),
    'nothing added': (lambda x: transposed_and_pooled(x, 0), None),
    'float64': (lambda x: F.pad(x.astype('float64'), [1] * 8), None),
    'pad op': (lambda x: transposed_and_pooled(x, 1), 'pad'),
    'NHWC pad': (
        lambda x: F.pad(x, [1] * 4, data_format='NHWC'),
        None if IS_2_6 else 'pad',
    ),
    'convolution': (
        lambda x: F.conv2d(x, paddle.ones([4, 4, 1, 1]), data_format='NHWC'),
        'layout',
    ),
    'pooling': (lambda x: F.max_pool2d(x, 2, data_format='NHWC'), 'layout'),
    'batch norm': (
        lambda x: F.batch_norm(
            x, *map(paddle.ones, [[4]] * 4), data_format='NHWC'
        ),
        'layout',
    ),
}


class Model(nn.PReLU):
    def forward(self, x):
        return MODELS[self.model][0](x * self._weight)


def build(name):
    net = Model()
    net.model = name
    return net


def saved_by_stock(case, name, ir=IRS[0]):
    """Return the model's file and the parameters' file."""
    paddle_blockpad.uninstall()
    try:
        net = build(name)
        with ir():
            path = case.save(net, [SHAPE])
    finally:
        paddle_blockpad.install()
    suffix = '.json' if os.path.exists(path + '.json') else '.pdmodel'
    return path + suffix, path + '.pdiparams'


def settings(config):
    passes = config.pass_builder().all_passes()
    return config.mkldnn_enabled(), config.mkldnn_int8_enabled(), passes


@pytest.mark.parametrize('ir', IRS)
@pytest.mark.parametrize('name', MODELS)
def test_onednn_is_off_only_for_cause(case, name, ir, capsys, request):
    files, cause = saved_by_stock(case, name, ir), MODELS[name][1]
    capsys.readouterr()
    config = Config(*files)
    default = settings(config)
    config.enable_mkldnn()
    enabled, lines = settings(config), capsys.readouterr().err.splitlines()
    array, path = sample(SHAPE), os.path.splitext(files[0])[0]
    expected = build(name)(to_paddle(array)).numpy()
    for onednn in {False, cause == 'pad'}:
        out = predict(path, [array], onednn)
        np.testing.assert_allclose(out, expected, 1e-5)

    request.getfixturevalue('stock')
    on = settings(Config(*files))
    for found, is_off in (default, cause), (enabled, cause == 'pad'):
        if is_off:
            assert not found[0]
            assert not [p for p in found[2] if 'mkldnn' in p or 'onednn' in p]
        else:
            assert found == on
    assert len(lines) == (bool(cause) and on[0])
    assert all('oneDNN is off' in x and 'full speed' in x for x in lines)


def from_memory(kind):
    def load(config, *files):
        model, weights = (kind(Path(f).read_bytes()) for f in files)
        config.set_model_buffer(model, len(model), weights, len(weights))

    return load


def from_a_folder(config, model, _):
    name = '__model__' + '.json' * model.endswith('.json')
    shutil.copy(model, Path(model).with_name(name))
    config.set_model(os.path.dirname(model))


@pytest.mark.parametrize('name', ['channels first', 'pooling'])
@pytest.mark.parametrize(
    'load',
    [
        lambda config, *files: config.set_model(*files),
        lambda config, model, _: config.set_prog_file(model),
        from_memory(bytes),
        from_memory(bytearray),
        from_a_folder,
    ],
)
def test_each_way_to_name_a_model(case, name, load):
    files, default = saved_by_stock(case, name), Config().mkldnn_enabled()
    plain, chosen = Config(), Config()
    chosen.enable_mkldnn()
    chosen = Config(chosen)
    load(plain, *files)
    load(chosen, *files)
    assert chosen.mkldnn_enabled()
    for config in (plain, Config(plain), Config(*files)):
        assert config.mkldnn_enabled() == (default and name != 'pooling')
        getattr(config, 'enable_onednn', config.enable_mkldnn)()
        assert Config(config).mkldnn_enabled()


@pytest.mark.parametrize('switch', ['', '_int8', '_bfloat16'])
def test_turning_onednn_on_gives_stocks_settings(case, switch, request):
    files = saved_by_stock(case, 'pooling', older_ir)

    def edited():
        config = Config(*files)
        config.pass_builder().append_pass('graph_viz_pass')
        config.delete_pass('fc_fuse_pass')
        config.delete_pass('operator_scale_onednn_fuse_pass')
        getattr(config, f'enable_mkldnn{switch}')()
        return settings(config)

    ours = edited()
    request.getfixturevalue('stock')
    assert ours == edited()


def test_a_deleted_pass_stays_deleted(case, request):
    files = saved_by_stock(case, 'pooling')

    def is_listed():
        config = Config(*files)
        config.delete_pass('fc_fuse_pass')
        config.enable_memory_optim()
        copy = Config(config)  # The predictor makes such a copy.
        return 'fc_fuse_pass' in copy.pass_builder().all_passes()

    ours = is_listed()
    request.getfixturevalue('stock')
    assert ours == is_listed()


@pytest.mark.parametrize('disabled', [False, True])
def test_the_next_model_gets_the_programs_setting(case, disabled):
    safe = saved_by_stock(case, 'channels first')
    config, fresh = Config(*saved_by_stock(case, 'pad op')), Config(*safe)
    if disabled:
        config.disable_mkldnn()
        fresh.disable_mkldnn()
    config.set_model(*safe)
    assert settings(config) == settings(fresh)


def test_a_path_that_is_not_utf_8(case, tmp_path):
    model, weights = saved_by_stock(case, 'pooling')
    path = bytes(tmp_path) + b'/\xff' + Path(model).suffix.encode()
    os.rename(model, path)
    assert not Config(path, weights).mkldnn_enabled()


@pytest.mark.parametrize('content', [b'{"1.pad"', b'\x1a\x03pad\xff', b''])
def test_a_bad_file_is_left_to_the_predictor(tmp_path, content):
    (tmp_path / 'model').write_bytes(content)
    config = Config(str(tmp_path / 'model'), '')
    assert config.mkldnn_enabled() == Config().mkldnn_enabled()


WITHOUT_THE_OLD_NAMES = """
import paddle_blockpad
from paddle.inference import Config

for name in [name for name in vars(Config) if 'mkldnn' in name]:
    setattr(Config, name.replace('mkldnn', 'onednn'), vars(Config)[name])
    delattr(Config, name)
paddle_blockpad.install()
print(Config(*{}).onednn_enabled())
"""


def test_a_paddle_without_the_mkldnn_names(case):
    program = WITHOUT_THE_OLD_NAMES.format(saved_by_stock(case, 'pooling'))
    assert python('-c', program).stdout == 'False\n'
