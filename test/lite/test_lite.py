"""Models of Paddle 2.6 in Paddle Lite. `make test-lite` installs that."""

import os

import numpy as np
import pytest
from support import HELPERS, python
from tensor_test_utils import sample, to_paddle

import paddle
from paddle import nn
from paddle.nn import functional as F

IMAGE = 2, 3, 4, 5


CALLS = {
    'zeros': (nn.ZeroPad2D([1, 2, 0, 1]), IMAGE),
    'fill': (nn.Pad2D([1, 2, 0, 1], value=-1.0), IMAGE),
    'crop': (nn.ZeroPad2D([-1, 1, 0, 1]), IMAGE),
    'sequence': (nn.Pad1D([2, -1], value=0.5), IMAGE[1:]),
    'volume': (nn.Pad3D([1, 0, 0, 2, 3, 0], value=0.5), (2, *IMAGE)),
    'NLC': (nn.Pad1D([1, 2], value=1.5, data_format='NLC'), IMAGE[1:]),
    'NHWC': (nn.Pad2D([1, 2, 0, 1], value=1.5, data_format='NHWC'), IMAGE),
    'NLC, crop': (nn.ZeroPad1D([-1, 2], 'NLC'), IMAGE[1:]),
    'NHWC, crop': (nn.Pad2D([1, -1, -1, 1], 'constant', 1.5, 'NHWC'), IMAGE),
    'NDHWC, crop': (nn.ZeroPad3D([1, -1, 0, 0, -1, 2], 'NDHWC'), (2, *IMAGE)),
    'nothing added': (lambda x: F.pad(x, [0] * 8), IMAGE),
    'matrix': (lambda x: F.pad(x, [0, 0, 1, 1]), (2, 3)),
    'every axis': (lambda x: F.pad(x, [1, 0, 0, 2], value=2.0), (2, 3)),
    'middle axis': (lambda x: F.pad(x, [0, 0, 1, 2, 0, 0], value=2), IMAGE[1:]),
    'blocks': (lambda x: paddle.block_diag([x, x]), (2, 3)),
    'stack': (paddle.block_diag, (2, 3, 4)),
}


class Calling(nn.PReLU):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x * self._weight)


@pytest.mark.parametrize('unknown', [[], [0], [0, -2], [0, -1]], ids=str)
@pytest.mark.parametrize('name', CALLS)
def test_lite_equals_eager_mode(name, unknown, tmp_path):
    function, shape = CALLS[name]
    net, array, declared = Calling(function), sample(shape), np.array(shape)
    expected = net(to_paddle(array)).numpy()
    declared[unknown] = -1
    spec = paddle.static.InputSpec(declared.tolist())
    paddle.jit.save(net, str(tmp_path / 'm'), [spec], clip_extra=False)
    np.save(tmp_path / 'in.npy', array)
    server, lite = (
        HELPERS / 'lite_server.py',
        os.environ['LITE'],
    )
    python(server, 'm', 'in.npy', 'out.npy', cwd=tmp_path, executable=lite)
    np.testing.assert_array_equal(np.load(tmp_path / 'out.npy'), expected)
