import einops
import numpy as np
import pytest
import zero_pad_test_utils as pads
from block_diag_test_utils import reference
from einops.layers.paddle import Rearrange, Reduce
from tensor_test_utils import sample, to_paddle

import paddle

OPERATORS = {
    'pad': (
        lambda x: paddle.nn.ZeroPad2D([1, -1, 2, 0])(x),
        lambda x: pads.reference(x, [1, -1, 2, 0]),
    ),
    'block_diag': (
        lambda x: paddle.block_diag(x, x),
        lambda x: reference([x, x]),
    ),
}


def layer_or_function(layer, function, *arguments, **sizes):
    def call(x):
        if isinstance(x, np.ndarray):
            return function(x, *arguments, **sizes)
        return layer(*arguments, **sizes)(x)

    return call


STEPS = {
    'rearrange': lambda x: einops.rearrange(x, '(a b) c -> c (b a)', a=2),
    'transpose': lambda x: einops.rearrange(x, 'a b -> b a'),
    'reduce': lambda x: einops.reduce(x, '(a k) b -> a b', 'sum', k=2),
    'repeat': lambda x: einops.repeat(x, 'a b -> a (k b)', k=2),
    'pack': lambda x: einops.pack([x, x[:, 1]], 'a *')[0],
    'Rearrange': layer_or_function(Rearrange, einops.rearrange, 'a b -> b a'),
    'Reduce': layer_or_function(
        Reduce, einops.reduce, 'a (b k) -> a b', 'sum', k=2
    ),
}


@pytest.mark.parametrize('order', ['before', 'after'])
@pytest.mark.parametrize('step', STEPS)
@pytest.mark.parametrize('operator', OPERATORS)
def test_values_and_gradients(operator, step, order):
    def chain(function, x):
        if order == 'before':
            return function(STEPS[step](x))
        return STEPS[step](function(x))

    ours, theirs = OPERATORS[operator]
    array = sample((4, 6))
    x = to_paddle(array, stop_gradient=False)
    out = chain(ours, x)
    np.testing.assert_array_equal(out.numpy(), chain(theirs, array))

    # The chain is linear, so NumPy gives its gradient one element at a time.
    weights = sample(out.shape)
    (out * to_paddle(weights)).sum().backward()
    basis = np.eye(24).reshape(24, 4, 6)
    expected = [(chain(theirs, unit) * weights).sum() for unit in basis]
    np.testing.assert_array_equal(x.grad.numpy().ravel(), expected)
