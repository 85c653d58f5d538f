"""With full_graph=False, a function of fewer than ten ops stays eager."""

import numpy as np
import pytest
from support import IS_2_6

import paddle
from paddle import nn
from paddle.jit import sot, to_static
from paddle.nn import functional as F

CALLS = {
    'layer': nn.ZeroPad3D([2, 1, 1, 1, 1, -1]),
    'F.pad': lambda x: F.pad(x, [1] * 6, value=0.1, data_format='NDHWC'),
    'amounts in a tensor': lambda x: F.pad(x, AMOUNTS),
    'block_diag': lambda x: paddle.block_diag(x, x, x, batched=True),
}
AMOUNTS = paddle.to_tensor([1, 0] * 3, 'int32')


class Net(nn.Layer):
    def __init__(self, call, calls, other_ops):
        super().__init__()
        self.steps = [call] * calls + [paddle.sin] * other_ops

    def forward(self, x):
        for step in self.steps:
            x = step(x)
        return x


@pytest.fixture(autouse=True)
def default_size():
    with sot.utils.min_graph_size_guard(10):
        yield


def input_gradient(net, batch=2):
    x = paddle.full([batch, 1, 2, 2, 2], 0.5)
    x.stop_gradient = False
    net(x).sum().backward()
    return x.grad


def evaluated(*arguments):
    """In eval mode, a compiled network gives its input no gradient."""
    net = Net(*arguments)
    net.eval()
    return to_static(net, full_graph=False)


@pytest.mark.parametrize('name', CALLS)
def test_a_small_network_keeps_its_gradient(name):
    arguments = CALLS[name], 2, 5 if IS_2_6 else 7
    net = evaluated(*arguments)
    for batch in (2, 3, 4):  # SOT then takes the batch for unknown.
        np.testing.assert_array_equal(
            input_gradient(net, batch), input_gradient(Net(*arguments), batch)
        )


@pytest.mark.parametrize(('calls', 'other_ops'), [(2, 8), (10, 0), (12, 0)])
def test_ten_ops_are_compiled(calls, other_ops):
    assert input_gradient(evaluated(CALLS['F.pad'], calls, other_ops)) is None
