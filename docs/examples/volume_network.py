"""Save a 3-D convolution network that accepts volumes of any size.

    paddle-blockpad run docs/examples/volume_network.py out/volume NDHWC

The last argument is the data format, which is NCDHW or NDHWC.
"""

import sys

import paddle
from paddle import nn


def volume_network(data_format: str = 'NCDHW') -> nn.Layer:
    """Return a network for video, whose output has the shape of its input.

    The depth axis is time. It is padded at the front only, so no output frame
    depends on a later input frame.
    """
    layers = []
    for channels in ((2, 8), (8, 2)):
        layers += [
            nn.ZeroPad3D([1, 1, 1, 1, 2, 0], data_format),
            # Leave out the bias, because Paddle's default predictor fails on an
            # NDHWC Conv3D that has one.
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
