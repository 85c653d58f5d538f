"""After install(), F.pad keeps stock's answers, and gains the layers'."""

import contextlib
import inspect
import pickle
from unittest import mock

import numpy as np
import pytest
import zero_pad_test_utils as pads
from tensor_test_utils import DTYPES, predict, sample, to_paddle

import paddle
import paddle_blockpad
from paddle import nn
from paddle.jit import to_static
from paddle.nn import functional as F
from paddle_blockpad._pad import f_pad
from paddle_blockpad._pad.f_pad import stock_pad
from paddle_blockpad._paddle.releases import VERSION

VALUES = [0, 0.0, -0.0, 1, 0.1, -3, 2.5, 300, 1e10 + 1, 2**53 + 1, 1e300]
VALUES += [True, -np.inf, np.nan, np.finfo('float32').min]
IS_3 = not paddle.__version__.startswith('2.')


def random_call(seed, dtypes):
    random = np.random.default_rng(seed)

    def pick(options):
        return options[random.integers(len(options))]

    rank = pick([1, 2, 3, 3, 4, 4, 5, 5, 6])
    array = sample(random.integers(2, 5, rank), pick(dtypes))
    pairs = pick([rank, random.integers(1, rank + 1), *[max(rank - 2, 1)] * 3])
    amounts = random.integers(0, 3, 2 * pairs)
    if pairs == rank - 2:  # Otherwise stock may read out of bounds.
        amounts[0] -= pick([0, 0, 0, 1, min(array.shape) - 1])
        forms = [np.array, lambda a: paddle.to_tensor(a, 'int32')]
    form = pick([list, list, tuple, *(forms if pairs == rank - 2 else [])])
    options = {
        'value': pick(VALUES if array.dtype.kind in 'fc' else VALUES[:8])
    }
    if random.random() < 0.7:
        layouts = [name for name in pads.FORMATS if len(name) == rank]
        options['data_format'] = pick([str, str.lower])(
            pick(layouts or ['NCHW'])
        )
    if IS_3 and random.random() < 0.3:
        options['pad_from_left_axis'] = False
    if pairs == rank - 2 and amounts[0] >= 0 and amounts.max() < 2:
        options['mode'] = pick(['constant', 'constant', 'reflect', 'replicate'])
    return array, form(amounts.tolist()), options


def bits(*arrays):
    return [(a.shape, a.dtype, a.tobytes()) for a in arrays]


def eager_answer(function, array, amounts, options):
    x = to_paddle(array, stop_gradient=array.dtype.kind not in 'fc')
    out = function(x, amounts, **options)
    if x.stop_gradient:
        return bits(out.numpy())
    grad = np.arange(np.prod(out.shape)).reshape(list(out.shape)) % 7
    out.backward(to_paddle(grad.astype(array.dtype)))
    return bits(out.numpy(), x.grad.numpy())


def compare(seeds, dtypes, answer):
    """How many calls stock answers, and how many of those ran on our code."""
    answered = ours = 0
    with mock.patch.object(f_pad, 'stock_pad', wraps=stock_pad) as spy:
        for seed in seeds:
            call, expected = random_call(seed, dtypes), None
            with contextlib.suppress(Exception):
                expected = answer(stock_pad, *call)
            if expected is not None:
                spy.reset_mock()
                assert answer(F.pad, *call) == expected, (seed, *call[1:])
                constant = call[2].get('mode', 'constant') == 'constant'
                assert spy.called != constant
                answered, ours = answered + 1, ours + constant
    return answered, ours


def test_every_eager_answer_is_stocks():
    answered, ours = compare(range(3000), [*DTYPES, 'float32'], eager_answer)
    assert answered > 1000
    assert answered * 0.8 < ours


def test_every_answer_in_a_graph_is_stocks_eager_one(case):
    def answer(function, array, amounts, options):
        if function is stock_pad:
            return bits(function(to_paddle(array), amounts, **options).numpy())
        declared = [[-1, *array.shape[1:]]] if array.size % 2 else None
        fed = [array]
        if isinstance(amounts, paddle.Tensor):
            fed.append(amounts.numpy())
            declared = declared and [*declared, fed[1].shape]

        def call(x, computed=amounts):
            return function(x, computed, **options)

        return bits(case.run_static(call, fed, declared)[1])

    dtypes = ['float32', 'float32', 'float64', 'int64', 'int32', 'complex128']
    answered, ours = compare(range(400), dtypes, answer)
    assert answered > 150
    assert answered * 0.8 < ours


def test_the_latest_install_decides():
    def is_routed():
        x = paddle.ones([1])
        with mock.patch.object(f_pad, '_constant', return_value=x):
            return F.pad(x, [1, 0]) is x

    assert is_routed()
    paddle_blockpad.install(pad=False)
    assert not is_routed()
    paddle_blockpad.install()
    assert is_routed()


def test_it_keeps_its_signature_and_its_pickle():
    assert inspect.signature(F.pad) == inspect.signature(stock_pad)
    assert pickle.loads(pickle.dumps(F.pad)) is F.pad


def in_mode(case, mode, function, arrays):
    """function's result: eager, or in a graph with known or unknown sizes."""
    if mode == 'eager':
        return function(*map(to_paddle, arrays)).numpy()
    declared = [
        (-1, *a.shape[1:]) if mode == 'unknown' and a.ndim else a.shape
        for a in arrays
    ]
    return case.run_static(function, arrays, declared)[1]


MODES = 'eager', 'known', 'unknown'
ROW, CUBE = np.array([1, 2, 3], 'f4'), np.arange(8, dtype='f4').reshape(2, 2, 2)


@pytest.mark.parametrize('mode', MODES)
@pytest.mark.parametrize(
    ('array', 'amounts', 'expected'),
    [
        (ROW, lambda: paddle.to_tensor([1, 2]), [0, 1, 2, 3, 0, 0]),
        (ROW, lambda: np.array([1, 0]), [0, 1, 2, 3]),
        (ROW, lambda: [-1, 1], [2, 3, 0]),
        (ROW, lambda: 1, [0, 1, 2, 3, 0]),
        (ROW, lambda: [paddle.to_tensor([1]), np.int8(0)], [0, 1, 2, 3]),
        (ROW, lambda: [paddle.to_tensor(1.0), 0], [0, 1, 2, 3]),
        (ROW[None], lambda: paddle.to_tensor([1, 0, 0, -2]), [[0], [1]]),
        (CUBE, lambda: (0, 0, 1, -1), [[[0, 0], [0, 1]], [[0, 0], [4, 5]]]),
        (ROW[None, None], lambda: [-5, 4], [[[0, 0]]]),
        (ROW[None, None], lambda: range(2), [[[1, 2, 3, 0]]]),
    ],
)
def test_the_amounts_of_the_layers(case, mode, array, amounts, expected):
    out = in_mode(case, mode, lambda x: F.pad(x, amounts()), [array])
    assert out.tolist() == expected


@pytest.mark.parametrize(
    ('arguments', 'error', 'message'),
    [
        (([-5, 4, 0, 0],), ValueError, 'crops 5'),
        (([-5, 1],), ValueError, 'crops 5'),
        (([(1, 1), (0, 0)],), TypeError, r'flat list, such as \[left'),
        (([0.5, 1],), TypeError, r'pad\[0\] must be an integer'),
        ((np.ones(8, 'int32'),), ValueError, 'at most 3 pairs'),
        (([1, 1], 'constant', 1j), TypeError, 'value must be a real'),
        (([1, 1], 'constant', 0, 'NCHW'), ValueError, 'data_format'),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        F.pad(paddle.ones([1, 1, 3]), *arguments)


def test_a_wrong_keyword_is_reported_for_pad():
    with pytest.raises(
        TypeError, match=r"^pad\(\) got an unexpected .* 'vaule'"
    ):
        F.pad(paddle.ones([1]), [1, 1], vaule=1)


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize(
    ('mode', 'value', 'expected'),
    [('constant', 7.0, [7, 1, 2]), ('reflect', 0.0, [2, 1, 2])],
)
def test_a_layer_whose_fill_was_changed(mode, value, expected, compiled):
    layer = nn.ZeroPad1D([1, 0])
    layer._mode = mode
    setattr(layer, 'value' if VERSION >= (3, 3) else '_value', value)
    call = to_static(layer, full_graph=True) if compiled else layer
    assert call(paddle.to_tensor([[[1.0, 2.0]]])).tolist() == [[expected]]


def test_a_bug_of_ours_is_not_hidden():
    with mock.patch.object(f_pad, 'read_fill', side_effect=TypeError('a bug')):
        with pytest.raises(TypeError, match='a bug'):
            F.pad(paddle.ones([1]), np.array([1, 1]))


@pytest.mark.parametrize('amounts', [[1], [1, 0, 2], [1, 0, 2, 0, 5, 5]])
def test_lists_of_any_length_as_on_paddle_3(amounts):
    x = paddle.ones([1, 2])
    if IS_3:
        assert F.pad(x, amounts).tolist() == stock_pad(x, amounts).tolist()
    else:
        with pytest.raises(ValueError, match='pad must hold'):
            F.pad(x, amounts)


@pytest.mark.parametrize('seed', range(40) if f_pad.stock_compat_pad else [])
def test_the_pad_of_paddle_compat(seed):
    array, amounts, options = random_call(seed, ['float32', 'float64'])
    call = array, amounts, {'value': options['value']}
    pad = paddle.compat.nn.functional.pad
    with mock.patch.object(f_pad, '_constant', wraps=f_pad._constant) as spy:
        ours = eager_answer(pad, *call)
    assert spy.called
    expected = pads.reference(array, np.asarray(amounts).tolist())
    assert ours[0][0] == expected.shape
    if array.ndim < 6:
        assert ours == eager_answer(f_pad.stock_compat_pad, *call)


ROUTES = {
    'F.pad': lambda x: F.pad(x, [1, 0, 0, 2]),
    'F.zeropad2d': lambda x: F.zeropad2d(x, [1, 0, 0, 2]),
    'Pad2D': lambda x: nn.Pad2D([1, 0, 0, 2])(x),
}


@pytest.mark.filterwarnings('ignore:(?s).*zeropad2d')
@pytest.mark.parametrize('route', ROUTES)
def test_all_dtypes_and_a_third_derivative(case, route):
    for dtype in DTYPES:
        array = sample((1, 2, 2, 3), dtype)
        out = ROUTES[route](to_paddle(array))
        case.assert_same(out, pads.reference(array, [1, 0, 0, 2]))
    x = paddle.full([1, 1, 1, 1], 2.0)
    x.stop_gradient = False
    y = ROUTES[route](x) ** 5
    for expected in (80, 160, 240):
        (y,) = paddle.grad(y, x, create_graph=expected < 240)
        assert y.item() == expected


def test_a_fill_has_no_derivative():
    x = paddle.to_tensor([[[3.0]]], stop_gradient=False)
    seed = paddle.to_tensor([[[1.0, 1.0]]], stop_gradient=False)
    out = nn.Pad1D([1, 0], value=5.0)(x)
    (grad,) = paddle.grad(out, x, seed, create_graph=True)
    assert out.tolist() == [[[5, 3]]]
    assert paddle.grad(grad, seed)[0].tolist() == [[[0, 1]]]


FILLED = {
    'pad3d': lambda x: F.pad(x, [1, 1], value=7, data_format='NCL'),
    'pad': lambda x: F.pad(x, [0, 0, 0, 0, 1, 1], value=7),
    'channels last': lambda x: F.pad(x, [1, 1], value=7, data_format='NLC'),
    'inexact': lambda x: F.pad(x, [1, 1], value=0.1, data_format='NCL'),
    'tensor': lambda x: F.pad(x, [1, 1], value=x.sum(), data_format='NCL'),
    'tensor, pad': lambda x: F.pad(x, [0, 0, 0, 0, 1, 1], value=x.sum()),
}
if VERSION >= (3, 2):
    FILLED['alias'] = lambda x: F.pad(input=x, pad=[1, 1], value=7)
if VERSION >= (3, 3):
    FILLED['compat'] = lambda x: paddle.compat.nn.functional.pad(
        x, [1, 1], value=7
    )


@pytest.mark.parametrize('mode', MODES)
@pytest.mark.parametrize('dtype', ['float32', 'float64'])
@pytest.mark.parametrize('form', FILLED)
def test_the_second_derivative_beside_a_fill(case, form, dtype, mode):
    """On stock, each fill of 7 leaves 98 here, where 0 is right."""

    def by_the_weights(x, w):
        x.stop_gradient = w.stop_gradient = False
        padded = FILLED[form](x)
        y = (w * padded * padded).sum()
        if not paddle.in_dynamic_mode():
            (first,) = paddle.static.gradients(y, x)
            return paddle.static.gradients(first.sum(), w)[0]
        (first,) = paddle.grad(y, x, create_graph=True)
        return paddle.grad(first.sum(), w)[0]

    shape = (1, -1, 1) if form == 'channels last' else (1, 1, -1)
    arrays = [np.reshape(a, shape).astype(dtype) for a in (ROW, [1] * 5)]
    out = in_mode(case, mode, by_the_weights, arrays)
    assert out.ravel().tolist() == [0, 2, 4, 6, 0]


@pytest.mark.parametrize('mode', MODES)
@pytest.mark.parametrize('dtype', ['float32', 'float64', 'int64', 'bool'])
@pytest.mark.parametrize('amounts', [[1, 0], [0, 0, 0, 0, 1, 0]])
def test_a_fill_that_is_a_tensor(case, mode, dtype, amounts):
    def call(x, value):
        return F.pad(x, amounts, value=value, data_format='NCL')

    arrays = [np.zeros((1, 1, 1), dtype), np.array(2.5, 'float32')]
    expected = np.array([[[2.5, 0]]]).astype(dtype)
    case.assert_same(in_mode(case, mode, call, arrays), expected)


@pytest.mark.parametrize('mode', MODES)
@pytest.mark.parametrize('value', [2**53 + 1, 2**63 - 1, -(2**63)])
def test_a_large_integer_fill_is_exact(case, mode, value):
    def call(x, tensor):
        return F.pad(F.pad(x, [1, 0], value=value), [0, 1], value=tensor)

    arrays = [np.zeros(1, 'int64'), np.array([value])]
    assert in_mode(case, mode, call, arrays).tolist() == [value, 0, value]


@pytest.mark.parametrize('dtype', ['bool', 'uint8', 'float16'])
def test_a_fill_in_a_dtype_that_stock_lacks(dtype):
    out = F.pad(paddle.zeros([1]).astype(dtype), [1, 0], value=1)
    assert out.tolist() == [1, 0]


@pytest.mark.parametrize('dtype', ['int32', 'int64'])
def test_constant_amounts_keep_sizes_known(case, dtype):
    def call(x):
        return F.pad(x, [paddle.full([], 1, dtype)] * 4)

    array = sample((2, 3, 4, 4))
    known, out = case.run_static(call, [array])
    case.assert_same(out, pads.reference(array, [1] * 4))
    assert known == ([2, 3, 6, 6] if IS_3 else [2, 3, -1, -1])


def test_an_amount_that_changes_in_place_is_no_constant(case):
    def call(x):
        amount = paddle.full([], 1, 'int64')
        paddle.increment(amount)
        return F.pad(x, [amount, 0], data_format='NCL')

    assert case.run_static(call, [sample((1, 1, 1))])[1].shape == (1, 1, 3)


class Masked(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.linear.weight.set_value(sample((3, 3)))  # So that sums are exact.

    def forward(self, x):
        y = F.pad(self.linear(x), [0, 0, 1, 2, 0, 1], value=-np.inf)
        return F.pad(y, [0, paddle.shape(x)[1] % 2], data_format='NCL')


def test_compiled_and_served(case):
    net, array = Masked(), sample((2, 3, 3))
    linear = net.linear(to_paddle(array)).numpy()
    expected = np.pad(linear, [(0, 0), (1, 2), (0, 1)], constant_values=-np.inf)
    expected = np.pad(expected, [(0, 0), (0, 0), (0, 1)])
    served = predict(case.save(net, [[-1, -1, 3]]), [array])
    case.assert_same(served, expected)
    for full_graph in (True, False):
        twin = Masked()
        twin.set_state_dict(net.state_dict())
        out = to_static(twin, full_graph=full_graph)(to_paddle(array))
        case.assert_same(out, expected)


class ComputedEverywhere(nn.PReLU):
    def forward(self, x):
        rows = paddle.shape(x)[0]
        amounts = [rows, rows - 1, 1 - rows, rows]
        return F.pad(x, amounts, value=x.max()), self._weight * 2


def test_computed_amounts_for_every_axis_can_be_saved(case):
    array = sample((2, 3))
    served = predict(case.save(ComputedEverywhere(), [[-1, 3]]), [array])
    expected = np.pad(
        array[:, 1:], [(2, 1), (0, 2)], constant_values=array.max()
    )
    case.assert_same(served, expected)
