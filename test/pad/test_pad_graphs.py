"""The forms of a pad in a graph: gradients, fills, and the older IR."""

import numpy as np
import pytest
import zero_pad_test_utils as pads
from block_diag_test_utils import reference
from support import IRS, IS_2_6, older_ir, op_names, paddle_fault
from tensor_test_utils import Net, predict, sample, to_paddle

import paddle
from paddle import nn, static
from paddle.jit import to_static
from paddle.nn import functional as F

CALLS = {
    'zeros': lambda x: F.pad(x, [1, 0, 1, 0]),
    'fill and crop': lambda x: F.pad(x, [1, -1, 1, 0], value=2.0),
    'channels last': lambda x: F.pad(x, [1, 0, 1, 0], data_format='NHWC'),
    'every axis': lambda x: F.pad(x, [1, 0] * 4),
    'blocks': lambda x: paddle.block_diag(x, x, batched=True),
    'stack': lambda x: paddle.block_diag(x.reshape([-1, 4, 4])),
}


@pytest.mark.parametrize('ir', IRS)
@pytest.mark.parametrize('batch', [2, -1])
@pytest.mark.parametrize('name', CALLS)
def test_gradients_may_be_asked_for_afterwards(case, name, batch, ir):
    """Paddle's own gradient checker works in that order."""
    array = sample((2, 3, 4, 4))
    leaf = to_paddle(array, stop_gradient=False)
    expected = CALLS[name](leaf)
    expected = [expected.numpy(), paddle.grad(expected, leaf)[0].numpy()]
    paddle.enable_static()
    case.addCleanup(paddle.disable_static)
    with ir(), static.program_guard(static.Program(), static.Program()):
        x = static.data('x', [batch, 3, 4, 4])
        y = x if name != 'stack' else x.reshape([-1, 4, 4])
        source, y = (
            y,
            (paddle.block_diag if name == 'stack' else CALLS[name])(y),
        )
        assert source.stop_gradient and y.stop_gradient
        source.stop_gradient = y.stop_gradient = False
        outs = [y, *static.gradients(y, source)]
        outs = static.Executor().run(feed={'x': array}, fetch_list=outs)
    for out, wanted in zip(outs, expected):
        case.assert_same(out.reshape(wanted.shape), wanted)


FILLS = [
    ('float64', 0.1),
    ('float64', -1e300),
    ('int32', 2**31 - 1),
    ('int64', 2**40 + 1),
    ('int64', 2**53 + 1),
    ('int64', 2**63 - 1),
    ('float32', np.nan),
    ('float32', -np.inf),
    ('float32', None),
]


@pytest.mark.parametrize(('dtype', 'value'), FILLS)
@pytest.mark.parametrize(
    ('amounts', 'layout'),
    [([1, 0], 'NCL'), ([1, 0], 'NLC'), ([0, 0, 0, 0, 1, 0], 'NCL')],
)
def test_a_compiled_fill_is_the_eager_one(case, amounts, layout, dtype, value):
    def call(x):
        return F.pad(x, amounts, value=value, data_format=layout)

    array = sample((2, 2, 2), dtype)
    expected = call(to_paddle(array)).numpy()
    if len(amounts) == 6:
        np.testing.assert_equal(expected[0, 0, 0], np.array(value or 0, dtype))
    outs = [to_static(call, full_graph=False)(to_paddle(array)).numpy()]
    for declared in ([2, 2, 2], [-1, 2, 2], [-1] * 3):
        outs.append(case.run_static(call, [array], [declared])[1])
    with older_ir():
        outs.append(case.run_static(call, [array])[1])
    for out in outs:
        np.testing.assert_array_equal(out, expected, strict=True)


def test_a_float64_tensor_as_a_fill(case):
    def call(x, value):
        return F.pad(x, [1, 0], value=value)

    arrays = [np.ones(1), np.array(0.1)]
    assert case.run_static(call, arrays)[1].tolist() == [0.1, 1]


def test_a_model_with_a_fill_of_nan_loads(case):
    net = nn.Sequential(nn.PReLU(), nn.Pad1D([1, 0], value=np.nan))
    loaded = paddle.jit.load(case.save(net, [[-1, 1, 1]]))
    np.testing.assert_equal(
        loaded(paddle.ones([1, 1, 1])).numpy(), [[[np.nan, 1]]]
    )


@pytest.mark.parametrize('layout', pads.FORMATS)
def test_an_unknown_batch_brings_no_transposes(case, layout, request):
    if layout == 'NDHWC':
        reason = "its concat needs them, and oneDNN's pad3d ignores NDHWC"
        request.applymarker(
            paddle_fault('3.0.0', raises=AssertionError, reason=reason)
        )
    n = len(layout) - 2
    net = Net(getattr(nn, f'ZeroPad{n}D')(1, layout))
    loaded = paddle.jit.load(case.save(net, [[-1] + [4] * (n + 1)]))
    program = loaded.program()
    for name, op in zip(op_names(program), program.global_block().ops):
        if 'transpose' in name:  # One that moves no axis checks a fill.
            order = op.attr('axis') if IS_2_6 else op.attrs()['perm']
            assert order == sorted(order)


class Joined(nn.PReLU):
    def forward(self, x):
        blocks = nn.ZeroPad1D([2, -1])(x * self._weight), x
        return paddle.block_diag(blocks)


def test_a_pdmodel_is_written_under_the_guard(case):
    net, array = Joined(), sample((2, 3))
    expected = reference([pads.reference(array / 4, [2, -1]), array])
    with older_ir():
        path = case.save(net, [[-1, 3]])
    case.assert_same(predict(path, [array]), expected)


@pytest.mark.parametrize('amounts', [[1, 2, 0, 1], [5, 0, 0, 0], [1, -1, 0, 0]])
@pytest.mark.parametrize('layout', ['NCHW', 'NHWC'])
def test_an_empty_batch_in_the_executor(case, layout, amounts):
    array, layer = sample((0, 3, 3, 3)), nn.ZeroPad2D(amounts, layout)
    out = case.run_static(layer, [array], [(-1, 3, 3, 3)])[1]
    case.assert_same(out, pads.reference(array, amounts, layout))


@pytest.mark.parametrize('dtype', ['float32', 'complex64', 'int64', 'bool'])
@pytest.mark.parametrize('amounts', [[0, 0], [0] * 6])
def test_a_compiled_pad_by_nothing_is_a_copy(case, amounts, dtype):
    array = sample((2, 3, 4), dtype)
    x = to_paddle(array)
    out = to_static(nn.Pad1D(amounts), full_graph=True)(x)
    case.assert_same(out, array)
    assert out.data_ptr() != x.data_ptr()


@pytest.mark.parametrize('mode', ['constant', 'reflect'])
def test_the_older_ir_keeps_a_name(case, mode):
    names = []

    def call(x):
        outs = [F.pad(x, [1] * 6, mode, data_format='NCDHW', name='by_f')]
        outs.append(nn.ZeroPad3D(1, name='by_layer')(x))
        names.extend(out.name.split('.')[0] for out in outs)
        return outs[0] + outs[1]

    with older_ir():
        out = case.run_static(call, [sample([1, 1, 2, 2, 2])])[1]
    assert (names, out.shape) == (['by_f', 'by_layer'], (1, 1, 4, 4, 4))


@pytest.mark.parametrize('value', [2.0, -np.inf])
@pytest.mark.parametrize('dtype', ['float32', 'float64'])
def test_a_fill_after_a_channels_last_pooling(case, dtype, value):
    """This pad runs on pad3d, whose own fill would leak into the result."""

    def second_derivative(x, w):
        x.stop_gradient = w.stop_gradient = False
        F.max_pool2d(x, 1, data_format='NHWC')
        padded = F.pad(x, [1, 1, 0, 0], value=value, data_format='NHWC')
        (first,) = static.gradients(padded * w, x)
        return paddle.concat([padded, *static.gradients(first, w)])

    arrays = [np.ones((1, 1, n, 1), dtype) for n in (2, 4)]
    out = case.run_static(second_derivative, arrays)[1]
    assert out.reshape(2, 4).tolist() == [[value, 1, 1, value], [0, 1, 1, 0]]


@pytest.mark.parametrize('ir', IRS)
@pytest.mark.parametrize('amounts', [[-1, -2], [-3, 0], [0, -3]])
def test_a_spatial_axis_may_be_cropped_to_nothing(case, amounts, ir):
    with ir():
        known, out = case.run_static(nn.ZeroPad1D(amounts), [sample((2, 2, 3))])
    assert known == list(out.shape) == [2, 2, 0]
