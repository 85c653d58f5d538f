"""One of two processes that pad a tensor which is sharded between them.

test_distributed.py starts both. Each prints the names of the pads whose result
or gradient differs from that for an unsharded tensor, and then prints "done".
"""

import numpy as np

import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.nn import functional as F

PADS = {
    'layer': nn.ZeroPad1D([1, 1]),
    'every axis': lambda x: F.pad(x, [0, 0, 0, 0, 1, 1]),
    'another axis': lambda x: F.pad(x, [0, 0, 1, 1, 0, 0]),
    'two pairs': nn.ZeroPad1D([1, 1, 2, 0]),
    'fill': nn.Pad1D([1, 1], value=2.0),
    'one axis': lambda x: F.pad(x[0, 0], [-1, 3], value=2.0),
    'crop': nn.ZeroPad1D([-1, 3]),
    'crop of two axes': nn.ZeroPad1D([-1, 3, 0, -2]),
}


def result_and_gradient(pad, x):
    """Return pad(x), the gradient of x, and pad(x.detach()) as arrays."""
    out = pad(x)
    (out * out).sum().backward()
    outs = [out, x.grad, pad(x.detach())]
    if x.is_dist():
        outs = [dist.reshard(y, mesh, [dist.Replicate()]) for y in outs]
    return [y.numpy() for y in outs]


paddle.disable_signal_handler()
dist.init_parallel_env()
mesh = dist.ProcessMesh([0, 1], dim_names=['x'])
array = np.arange(48, dtype='float32').reshape(2, 4, 6)
for name, pad in PADS.items():
    plain, x = (paddle.to_tensor(array, stop_gradient=False) for _ in range(2))
    x = dist.shard_tensor(x, mesh, [dist.Shard(2)], stop_gradient=False)
    found, expected = (result_and_gradient(pad, y) for y in (x, plain))
    if not all(map(np.array_equal, found, expected)):
        print('wrong:', name, found, expected)
print('done')
