"""PaddleSlim prunes filters through a pad, as it does on stock."""

import pytest
from support import paddle_fault

import paddle
from paddle import nn
from paddle_blockpad._paddle.releases import TESTED_RELEASES


class Computed(nn.Layer):
    def forward(self, x):
        odd = paddle.shape(x)[2] % 2
        return nn.functional.pad(x, paddle.stack([odd, odd + 1] * 2))


PADS = {
    'zeros': (lambda: nn.ZeroPad2D(1), 'NCHW'),
    'nothing added': (lambda: nn.ZeroPad2D(0), 'NCHW'),
    'fill': (lambda: nn.Pad2D(1, value=-1.0), 'NCHW'),
    'crop': (lambda: nn.ZeroPad2D([-1, 1, 0, 1]), 'NCHW'),
    'computed': (Computed, 'NCHW'),
    'channels last': (lambda: nn.ZeroPad2D([1, -1, 1, 1], 'NHWC'), 'NHWC'),
    'channels last, fill': (
        lambda: nn.Pad2D(1, 'constant', 2.0, 'NHWC'),
        'NHWC',
    ),
}


@paddle_fault(
    *TESTED_RELEASES[1:],
    raises=(ImportError, AttributeError),
    reason='PaddleSlim 2.6 needs Paddle 2.6',
)
@pytest.mark.parametrize('name', PADS)
def test_filters_are_pruned_through_a_pad(name, request):
    request.addfinalizer(paddle.disable_static)  # The import may enable it.
    from paddleslim.dygraph import L1NormFilterPruner

    make, layout = PADS[name]
    first = nn.Conv2D(3, 8, 3, data_format=layout)
    second = nn.Conv2D(8, 4, 3, data_format=layout)
    net = nn.Sequential(first, nn.ReLU(), make(), second)
    shape = [1, 3, 8, 8] if layout == 'NCHW' else [1, 8, 8, 3]
    L1NormFilterPruner(net, shape).prune_vars({first.weight.name: 0.5}, 0)
    assert first.weight.shape == [4, 3, 3, 3]
    assert second.weight.shape == [4, 4, 3, 3]
