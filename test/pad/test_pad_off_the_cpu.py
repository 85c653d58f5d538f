"""Off the CPU, a pad runs stock's op wherever that op is right.

No GPU is used here. The package is told that a CPU tensor is somewhere else.
"""

from unittest import mock

import numpy as np
import pytest
import zero_pad_test_utils as pads
from tensor_test_utils import sample, to_paddle

import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle_blockpad._pad import eager
from paddle_blockpad._paddle.private import C_ops


@pytest.fixture
def ops(python_path, monkeypatch):
    """The names of the padding and joining ops that have run."""
    monkeypatch.setattr(eager, 'is_on_cpu', lambda x: False)
    spy = mock.Mock()
    for name in ('pad', 'pad3d', 'concat'):
        getattr(spy, name).side_effect = getattr(paddle._C_ops, name)
        for owner in (C_ops, paddle._C_ops):
            monkeypatch.setattr(owner, name, getattr(spy, name))
    return lambda: [call[0] for call in spy.mock_calls]


def trainable(array):
    return to_paddle(array, stop_gradient=False)


@pytest.mark.parametrize(
    ('shape', 'amounts', 'layout', 'op'),
    [
        ((2, 3, 4), [1, -2], 'NCL', 'pad3d'),
        ((2, 3, 4, 5), [1, 2, 3, 0], 'NCHW', 'pad3d'),
        ((2, 3, 4, 5, 2), [1, 2, 3, 0, 0, 1], 'NDHWC', 'pad3d'),
        ((3, 4), [1, 2], 'NCL', 'pad'),
    ],
)
def test_a_layer_runs_one_op(case, ops, shape, amounts, layout, op):
    array = sample(shape)
    x = trainable(array)
    out = pads.zero_pad(amounts, layout)(x)
    assert ops() == [op]
    case.assert_same(out, pads.reference(array, amounts, layout))
    grad = sample(out.shape)
    out.backward(to_paddle(grad))
    expected = pads.reference_gradient(shape, grad, amounts, layout)
    case.assert_same(x.grad, expected)


def test_f_pad_runs_one_op(ops):
    x = paddle.ones([1, 1, 1])
    assert F.pad(x, [1, 0], value=2, data_format='NCL').tolist() == [[[2, 1]]]
    assert F.pad(x, [0, 0, 1, 0, 0, 0], value=2).tolist() == [[[2], [1]]]
    assert ops() == ['pad3d', 'pad']


@pytest.mark.parametrize(
    ('array', 'amounts', 'value'),
    [
        (np.ones((1, 1, 2), 'uint8'), [1, 0], 1),
        (np.ones((1, 1, 2), 'int64'), [1, 0], 2**53 + 1),
        (np.ones((1, 1, 0), 'float32'), [1, 0], 0),
        (np.ones(2, 'float32'), [1, -1], 0),
    ],
)
def test_what_stock_gets_wrong(ops, array, amounts, value):
    out = F.pad(to_paddle(array), amounts, value=value, data_format='NCL')
    kept = array.size + amounts[1]
    assert out.numpy().ravel().tolist() == [value, *[1] * kept]


def test_a_fill_has_no_derivative(ops):
    x, seed = trainable(np.ones((1, 1, 1))), trainable(np.ones((1, 1, 2)))
    out = nn.Pad1D([1, 0], value=5.0)(x)
    (grad,) = paddle.grad(out, x, seed, create_graph=True)
    assert paddle.grad(grad, seed)[0].tolist() == [[[0, 1]]]


def test_higher_derivatives_on_request(ops, request):
    switch = paddle.base.core.set_prim_eager_enabled
    request.addfinalizer(lambda: switch(False))
    switch(True)
    x = trainable(np.full((1, 1, 1), 2.0))
    y = nn.ZeroPad1D(1)(x)
    y = y * y * y * y
    for order in (1, 2, 3):
        (y,) = paddle.grad(y, x, create_graph=order < 3)
    assert y.item() == 48
