"""A compiled network has one program, whoever asks for it and how."""

import numpy as np
import pytest
from support import IS_2_6, RELEASE, op_names
from tensor_test_utils import predict, sample, to_paddle

import paddle
from paddle import nn
from paddle.jit import to_static
from paddle.static import InputSpec

SHAPE = [2, 4, 4, 4]


class Net(nn.Layer):
    def __init__(self, layout='NCHW'):
        super().__init__()
        options = {'data_format': layout, 'bias_attr': False}
        self.layers = nn.Sequential(
            nn.Conv2D(4, 4, 1, **options),
            nn.ZeroPad2D([1, 2, 0, 1], layout),
            nn.Conv2D(4, 4, 3, **options),
        )

    def forward(self, x):
        y = self.layers(x)
        return y if self.training else nn.functional.softmax(y)


@pytest.fixture
def trained():
    """A compiled net after one step, an input, and the net's answer to it."""
    net, array = to_static(Net(), full_graph=True), sample(SHAPE)
    out = net(to_paddle(array))
    out.sum().backward()
    return net, array, out.numpy()


def test_save_without_a_spec_writes_the_program_that_ran_last(
    trained, tmp_path
):
    net, array, _ = trained
    net.eval()
    validated = net(to_paddle(array)).numpy()
    net.train()
    paddle.jit.save(net, str(tmp_path / 'm'))
    served = predict(str(tmp_path / 'm'), [array])
    np.testing.assert_allclose(served, validated, atol=1e-5)


def test_a_concrete_program_can_be_served(trained, tmp_path):
    net, array, expected = trained
    program, _ = net.forward.get_concrete_program(InputSpec(SHAPE))
    for parameter in net.parameters():
        tensor = paddle.static.global_scope().var(parameter.name).get_tensor()
        tensor.set(parameter.numpy(), paddle.CPUPlace())
    paddle.enable_static()
    try:
        paddle.static.save_inference_model(
            str(tmp_path / 'm'),
            list(program.inputs[1:]),
            list(program.outputs),
            paddle.static.Executor(),
            program=program.main_program,
        )
    finally:
        paddle.disable_static()
    served = predict(str(tmp_path / 'm'), [array])
    np.testing.assert_allclose(served, expected, atol=1e-4)


def test_the_program_and_its_outputs_belong_together(trained, tmp_path):
    net, array, expected = trained
    assert net.forward.main_program is net.forward.main_program
    assert type(net.forward.program_cache).__module__.startswith('paddle.')
    paddle.jit.save(net, str(tmp_path / 'm'), output_spec=net.forward.outputs)
    served = predict(str(tmp_path / 'm'), [array])
    np.testing.assert_allclose(served, expected, atol=1e-4)


@pytest.mark.parametrize('layout', ['NCHW', 'NHWC'])
@pytest.mark.parametrize('batch', [2, -1])
def test_training_and_serving_have_the_same_ops(layout, batch, tmp_path):
    spec = [InputSpec([batch, *SHAPE[1:]])]
    trained = to_static(Net(layout), input_spec=spec, full_graph=True)
    trained(to_paddle(sample(SHAPE))).sum().backward()
    (program,) = trained.forward.program_cache.concrete_programs()
    paddle.jit.save(Net(layout), str(tmp_path / 'm'), input_spec=spec)
    served = paddle.jit.load(str(tmp_path / 'm')).program()

    def between_the_convolutions(program):
        names = op_names(program)
        first, second = (i for i, n in enumerate(names) if n == 'conv2d')
        return [
            name for name in names[first + 1 : second] if name != 'parameter'
        ]

    names = between_the_convolutions(served)
    assert between_the_convolutions(program.main_program) == names
    slow_concat = RELEASE == '3.0.0' and batch == -1
    stocks_op = IS_2_6 or slow_concat or layout == 'NHWC'
    assert ('pad3d' if stocks_op else 'concat') in names


class Mixed(nn.PReLU):
    def forward(self, x):
        padded = nn.ZeroPad2D([1, -1, 0, 2], 'NHWC')(x) * self._weight
        empty = nn.ZeroPad1D(1)(x[:, :0])
        return padded, empty, paddle.block_diag(x[0, 0], x[:, 0, 0])


@pytest.mark.parametrize('declared', [SHAPE, [-1, 4, 4, 4], [-1] * 4])
def test_a_model_for_paddle_lite_has_no_float64(case, declared):
    """Paddle Lite, which reads the models of 2.6, cannot cast to float64.

    Paddle 3 needs that cast, to keep the empty tensor away from oneDNN.
    """
    text = str(paddle.jit.load(case.save(Mixed(), [declared])).program())
    assert ('float64' in text or 'f64' in text) != IS_2_6
