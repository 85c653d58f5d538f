from support import command, paddle_fault

from paddle_blockpad.wiring import TESTED_RELEASES

PROGRAM = """
import paddle, paddleslim
from paddle import nn

net = nn.Sequential(
    nn.Conv2D(3, 8, 3), nn.ReLU(), nn.ZeroPad2D(1), nn.Conv2D(8, 4, 3)
)
pruner = paddleslim.dygraph.L1NormFilterPruner(net, [1, 3, 8, 8])
pruner.prune_vars({net[0].weight.name: 0.5}, 0)
print(net[0].weight.shape, net[3].weight.shape)
"""


@paddle_fault(*TESTED_RELEASES[1:], reason='PaddleSlim 2.6 needs Paddle 2.6')
def test_filters_are_pruned_through_a_pad():
    result = command('run', '-c', PROGRAM)
    assert result.stdout.endswith('[4, 3, 3, 3] [4, 4, 3, 3]\n')
