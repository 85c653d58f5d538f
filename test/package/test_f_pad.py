"""install(pad=True): F.pad keeps stock's answers, and gains the layers'."""

import contextlib
import functools
from unittest import mock

import numpy as np
import pytest
import zero_pad_test_utils as pads
from support import paddle_fault
from tensor_test_utils import DTYPES, predict, sample, to_paddle, to_static

import paddle
import paddle_blockpad
from paddle import nn
from paddle.nn import functional as F
from paddle_blockpad import f_pad
from paddle_blockpad.f_pad import stock_pad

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
    answered = 0
    with mock.patch.object(f_pad, 'pad_axes', wraps=f_pad.pad_axes) as spy:
        for seed in seeds:
            call, expected = random_call(seed, dtypes), None
            with contextlib.suppress(Exception):
                expected = answer(stock_pad, *call)
            if expected is not None:
                answered += 1
                assert answer(F.pad, *call) == expected, (seed, *call[1:])
    return answered, spy.call_count


def test_every_eager_answer_is_stocks(with_pad):
    answered, ours = compare(range(3000), [*DTYPES, 'float32'], eager_answer)
    assert answered > 1000
    assert answered / 2 < ours < answered


def test_every_answer_in_a_graph_is_stocks(with_pad, case):
    def answer(function, array, amounts, options):
        declared = [[-1, *array.shape[1:]]] if array.size % 2 else None
        fed = [array]
        if isinstance(amounts, paddle.Tensor):
            fed.append(amounts.numpy())
            declared = declared and [*declared, fed[1].shape]

        def call(x, computed=amounts):
            return function(x, computed, **options)

        return bits(case.run_static(call, fed, declared)[1])

    dtypes = ['float32', 'float32', 'float64', 'int64']
    answered, ours = compare(range(300), dtypes, answer)
    assert answered > 150
    assert answered / 2 < ours < answered


def test_plain_install_leaves_it_alone():
    assert F.pad is F.common.pad is stock_pad
    paddle_blockpad.install(pad=True)
    assert F.pad is F.common.pad is f_pad.pad
    paddle_blockpad.uninstall()
    paddle_blockpad.install()
    assert F.pad is F.common.pad is stock_pad


ROUTES = {
    'F.pad': lambda x: F.pad(x, [1, 0, 0, 2]),
    'F.zeropad2d': lambda x: F.zeropad2d(x, [1, 0, 0, 2]),
    'Pad2D': lambda x: nn.Pad2D([1, 0, 0, 2])(x),
}


@pytest.mark.filterwarnings('ignore:(?s).*zeropad2d')
@pytest.mark.parametrize('route', ROUTES)
def test_all_dtypes_and_a_third_derivative(with_pad, case, route):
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


def test_a_fill_has_no_derivative(with_pad):
    x = paddle.to_tensor([[[3.0]]], stop_gradient=False)
    seed = paddle.to_tensor([[[1.0, 1.0]]], stop_gradient=False)
    out = nn.Pad1D([1, 0], value=5.0)(x)
    (grad,) = paddle.grad(out, x, seed, create_graph=True)
    assert out.tolist() == [[[5, 3]]]
    assert paddle.grad(grad, seed)[0].tolist() == [[[0, 1]]]


def derivative_by_the_weights(x, w, amounts, layout):
    """On stock, each fill of 7 leaves 98 here, where 0 is right."""
    x.stop_gradient = w.stop_gradient = False
    padded = F.pad(x, amounts, value=7.0, data_format=layout)
    y = (w * padded * padded).sum()
    if not paddle.in_dynamic_mode():
        (first,) = paddle.static.gradients(y, x)
        return paddle.static.gradients(first.sum(), w)[0]
    (first,) = paddle.grad(y, x, create_graph=True)
    return paddle.grad(first.sum(), w)[0]


@pytest.mark.parametrize('batch', ['eager', 1, -1])
@pytest.mark.parametrize(
    ('amounts', 'layout'),
    [([1, 1], 'NCL'), ([0, 0, 0, 0, 1, 1], 'NCL'), ([1, 1], 'NLC')],
)
def test_the_second_derivative_beside_a_fill(
    with_pad, case, amounts, layout, batch, request
):
    if layout == 'NLC' and batch != 'eager':
        request.applymarker(paddle_fault('2.6.2', reason='it is pad3d there'))
    shape = (1, 1, -1) if layout == 'NCL' else (1, -1, 1)
    arrays = [np.reshape(a, shape).astype('f4') for a in ([1, 2, 3], [1] * 5)]
    function = functools.partial(
        derivative_by_the_weights, amounts=amounts, layout=layout
    )
    if batch == 'eager':
        out = function(*map(to_paddle, arrays)).numpy()
    else:
        declared = [(batch, *array.shape[1:]) for array in arrays]
        out = case.run_static(function, arrays, declared)[1]
    assert out.ravel().tolist() == [0, 2, 4, 6, 0]


@pytest.mark.parametrize('dtype', ['bool', 'uint8', 'float16'])
def test_a_fill_in_a_dtype_that_stock_lacks(with_pad, dtype):
    out = F.pad(paddle.zeros([1]).astype(dtype), [1, 0], value=1)
    assert out.tolist() == [1, 0]


@pytest.mark.parametrize('dtype', ['int32', 'int64'])
def test_constant_amounts_keep_sizes_known(with_pad, case, dtype):
    def call(x):
        return F.pad(x, [paddle.full([], 1, dtype)] * 4)

    array = sample((2, 3, 4, 4))
    known, out = case.run_static(call, [array])
    case.assert_same(out, pads.reference(array, [1] * 4))
    assert known == ([2, 3, 6, 6] if IS_3 else [2, 3, -1, -1])


def test_an_amount_that_changes_in_place_is_no_constant(with_pad, case):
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


def test_compiled_and_served(with_pad, case):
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
