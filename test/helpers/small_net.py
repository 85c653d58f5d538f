"""A small network that uses ZeroPad1D and block_diag, for training tests.

Run as a script, this file is one of two DataParallel processes. It trains on
its half of the batch, and saves the gradients to the path in its first
argument.
"""

import sys

import numpy as np

import paddle
from paddle import nn


class SmallNet(nn.Layer):
    def __init__(self):
        super().__init__()
        paddle.seed(0)
        self.pad = nn.ZeroPad1D([1, 0])
        self.a = self.create_parameter([2, 1])
        self.b = self.create_parameter([3, 1])

    def forward(self, x):
        return paddle.tanh(self.pad(x) @ paddle.block_diag(self.a, self.b))


def batch():
    return paddle.to_tensor(np.random.default_rng(0).random((8, 4), 'float32'))


def gradients(net, out):
    """Backpropagate a loss of `out`, and return all gradients as one array."""
    out.square().mean().backward()
    return np.concatenate([p.grad.numpy().ravel() for p in net.parameters()])


if __name__ == '__main__':
    paddle.distributed.init_parallel_env()
    rank = paddle.distributed.get_rank()
    net = paddle.DataParallel(SmallNet())
    np.save(sys.argv[1], gradients(net, net(batch()[4 * rank : 4 * rank + 4])))
