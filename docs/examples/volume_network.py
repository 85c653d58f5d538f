"""A 3-D convolution network in either data format, saved for any input size.

paddle-blockpad run docs/examples/volume_network.py out/volume NDHWC
"""

import sys

import paddle
from paddle import nn


def volume_network(data_format: str = 'NCDHW') -> nn.Layer:
    """Keeps height and width, and is causal along the depth, as for video."""
    layers = []
    for channels in ((2, 8), (8, 2)):
        layers += [
            nn.ZeroPad3D([1, 1, 1, 1, 2, 0], data_format),
            # Paddle's default predictor fails on the bias of an NDHWC Conv3D.
            nn.Conv3D(*channels, 3, bias_attr=False, data_format=data_format),
            nn.Tanh(),
        ]
    return nn.Sequential(*layers)


def save(net: nn.Layer, path: str, data_format: str) -> None:
    shape = [2 if axis == 'C' else None for axis in data_format]
    paddle.jit.save(net, path, input_spec=[paddle.static.InputSpec(shape)])


if __name__ == '__main__':
    path, data_format = sys.argv[1:]
    save(volume_network(data_format), path, data_format)
    print(f'saved {path}')
