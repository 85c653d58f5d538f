"""A saved model runs at other sizes than it declares, as it does on stock."""

import numpy as np
import pytest
import zero_pad_test_utils as pads
from block_diag_test_utils import reference
from support import IRS
from tensor_test_utils import predict, sample, to_paddle

import paddle
from paddle import nn
from paddle.nn import functional as F


class Calling(nn.PReLU):
    """The predictor cannot load a model that has no parameter (2.6 and 3.0)."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x), self._weight * 2


class Joining(nn.PReLU):
    def forward(self, a, b):
        return paddle.block_diag(a, b), self._weight * 2


def servers(case, net, declared, ir=IRS[0]):
    """Return a function of arrays for each way to run the saved model."""
    with ir():
        path = case.save(net, declared)

    def load(*arrays):
        return paddle.jit.load(path)(*map(to_paddle, arrays))[0].numpy()

    def serve(*arrays):
        return predict(path, arrays)

    # On Paddle 3, jit.load only opens the models of the default IR.
    return [serve, load] if ir is IRS[0] else [serve]


@pytest.mark.parametrize('ir', IRS)
@pytest.mark.parametrize(
    ('amounts', 'declared', 'shape'),
    [
        ([0, -2], [1, 1, 10], [1, 1, 20]),
        ([-1, -2], [1, 1, 10], [2, 1, 4]),
        ([8, 0], [-1, 2, 100], [1, 2, 5]),
        ([1, 1, 1, 1], [1, 2, 4, 4], [4, 2, 4, 4]),
        ([2, -1, -1, 1], [1, 2, 4, 4], [3, 2, 6, 3]),
        ([1, 0, 0, 1, 1, -1], [2, 3, 4], [3, 2, 5]),
    ],
)
def test_a_pad(case, amounts, declared, shape, ir):
    array = sample(shape)
    for serve in servers(case, Calling(nn.ZeroPad1D(amounts)), [declared], ir):
        case.assert_same(serve(array), pads.reference(array, amounts))


@pytest.mark.parametrize('ir', IRS)
def test_a_crop_beyond_a_shorter_axis_raises(case, ir):
    for serve in servers(
        case, Calling(nn.ZeroPad1D([-5, 4])), [[1, 1, 10]], ir
    ):
        with pytest.raises(ValueError, match=r'(?i)reshape'):
            serve(sample([1, 1, 3]))


def test_a_fill(case):
    array = sample([3, 2, 2])
    expected = np.pad(array, [(0, 0), (0, 0), (3, 0)], constant_values=1.5)
    for serve in servers(
        case, Calling(nn.Pad1D([3, 0], value=1.5)), [[1, 2, 8]]
    ):
        case.assert_same(serve(array), expected)


@pytest.mark.parametrize(
    ('declared', 'shape'),
    [([2, 3], [4, 1]), ([1, 2, 3], [1, 3, 2]), ([2, 2, 2], [3, 1, 4])],
)
def test_one_block_and_a_stack(case, declared, shape):
    array = sample(shape)
    expected = reference(list(array) if array.ndim == 3 else [array])
    for serve in servers(case, Calling(paddle.block_diag), [declared]):
        case.assert_same(serve(array), expected)


@pytest.mark.parametrize('shape', [(0, 2, 2), (2, 2, 0)])
def test_an_empty_stack_fails_the_check_of_its_sizes(case, shape):
    """The check is a reshape. The ops after it may crash on an empty input."""
    for serve in servers(case, Calling(paddle.block_diag), [[2, 2, 2]]):
        with pytest.raises(ValueError, match=r"'shape' in ReshapeOp"):
            serve(sample(shape))


@pytest.mark.parametrize('shapes', [[(2, 3), (2, 3)], [(3, 2), (3, 2)]])
def test_listed_blocks_of_other_sizes_raise(case, shapes):
    """Stock returns a wrong matrix for the first pair, with no error."""
    for serve in servers(case, Joining(), [[2, 2], [2, 2]]):
        with pytest.raises(ValueError):
            serve(*map(sample, shapes))


def test_a_block_that_was_declared_empty_may_not_grow(case):
    blocks = [sample((2, 2)), sample((2, 0))]
    for serve in servers(case, Joining(), [[2, 2], [2, 0]]):
        case.assert_same(serve(*blocks), reference(blocks))
        with pytest.raises(ValueError):
            serve(sample((2, 3)), sample((2, 1)))


@pytest.mark.parametrize('ir', IRS)
def test_declared_sizes_stay_known(case, ir):
    def call(x):
        return F.pad(x, [2, -1, -1, 0], value=1.0)

    with ir():
        known, _ = case.run_static(call, [sample([2, 3, 4, 5])])
    assert known == [2, 3, 3, 6]
