"""Saved models in the default predictor, and the ops that they hold."""

import numpy as np
import pytest
from block_diag_test_utils import reference
from support import ROOT, paddle_fault, python
from tensor_test_utils import Net, predict, sample, to_paddle

import paddle
from paddle import nn
from paddle_blockpad._paddle.releases import TESTED_RELEASES


class Unchanged(Net):
    def forward(self, x):
        return self.layers[0](x), self.layers[1](x)


@paddle_fault(
    '2.6.2',
    raises=AssertionError,
    reason='its predictor turns any -0.0 into 0.0',
)
@pytest.mark.parametrize('batch', [1, -1])
def test_channels_last_keeps_every_bit(case, batch):
    array = np.array([[[7], [-0.0], [np.inf], [np.nan]]], 'float32')
    net = Unchanged(nn.ZeroPad1D([-1, 1], 'NLC'), nn.PReLU())
    served = predict(case.save(net, [[batch, 4, 1]]), [array])
    case.assert_same(served, np.pad(array[:, 1:], [(0, 0), (0, 1), (0, 0)]))


EMPTY_INPUT = """
import numpy as np, paddle
from paddle import nn
from tensor_test_utils import TensorCase, predict

class Rest(nn.Layer):
    def forward(self, x):
        return x[1:]

def twice(between):
    return [nn.ZeroPad2D(1), between, nn.ZeroPad2D(1), nn.PReLU()]

case = TensorCase()
pad, last, four = nn.ZeroPad2D, nn.PReLU, [-1, 6, 6, 6]
for layers, declared, shape, expected in [
    ([pad(1), nn.Conv2D(6, 4, 3)], four, [0, 6, 6, 6], [0, 4, 6, 6]),
    ([pad([1, -1, 2, 0]), last()], four, [0, 6, 6, 6], [0, 6, 8, 6]),
    ([pad(1, 'NHWC'), last()], four, [0, 6, 6, 6], [0, 8, 8, 6]),
    ([pad(1), last()], [1, 6, 6, 6], [0, 6, 6, 6], [0, 6, 8, 8]),
    ([pad(1), last()], [2, 6], [0, 6], [2, 8]),
    ([pad(1), last()], [-1, 6, 6], [0, 6, 6], [0, 8, 8]),
    ([pad(1), last()], [1, -1, -1], [1, 0, 6], [1, 2, 8]),
    ([pad(1), last()], [1, 6, -1], [1, 6, 0], [1, 8, 2]),
    (twice(nn.ReLU()), four, [0, 6, 6, 6], [0, 6, 10, 10]),
    (twice(Rest()), four, [1, 6, 6, 6], [0, 6, 10, 10]),
]:
    path = case.save(nn.Sequential(*layers), [declared])
    x = np.ones(shape, 'float32')
    try:
        out = predict(path, [x])
    except (RuntimeError, ValueError):
        print('refused')
    else:
        print('right' if list(out.shape) == expected else out.shape)
"""


def test_an_empty_input_gives_a_result_or_an_exception(tmp_path):
    (tmp_path / 'program.py').write_text(EMPTY_INPUT)
    env = {'PYTHONPATH': str(ROOT / 'test/legacy_test')}
    run = '-m', 'paddle_blockpad', 'run', 'program.py'
    outcomes = python(*run, cwd=tmp_path, env=env).stdout.split()
    assert len(outcomes) == 10
    assert set(outcomes) <= {'right', 'refused'}


@paddle_fault(
    *TESTED_RELEASES[1:],
    raises=RuntimeError,
    reason='oneDNN raises for an empty batch, as on stock',
)
def test_an_empty_batch_with_a_fill(case):
    net = Unchanged(nn.Pad2D(1, value=1.5), nn.PReLU())
    out = predict(case.save(net, [[-1, 2, 3, 3]]), [sample([0, 2, 3, 3])])
    assert out.shape == (0, 2, 5, 5)


class Joined(nn.Layer):
    def __init__(self):
        super().__init__()
        self.block = self.create_parameter([1, 2])

    def forward(self, x):
        return paddle.block_diag(x, self.block)


class Sized(Joined):
    def forward(self, x):
        rows = paddle.shape(x).astype('int64')
        pad = nn.ZeroPad1D([rows[0] + rows[1], 0 - rows[0]])
        return pad(paddle.block_diag(x)), self.block * 2


def test_sizes_that_the_graph_adds_and_scales(case):
    """The predictor can lose a factor after a sum; see onednn-lost-scale.md."""
    net, stack = Sized(), sample((3, 2, 4))
    for declared in ([-1, 2, 4], [-1, -1, 4], [-1] * 3):
        served = predict(case.save(Sized(), [declared]), [stack])
        case.assert_same(served, net(to_paddle(stack))[0].numpy())


def test_a_block_with_no_rows(case):
    net, empty = Joined(), sample((0, 3))
    served = predict(case.save(net, [[-1, 3]]), [empty])
    case.assert_same(served, reference([empty, net.block.numpy()]))
