"""Small networks with pads, for comparing this package with stock Paddle.

The networks use only names that stock Paddle has too, so the same code runs
with and without the package. A network's name ends with its data format, as in
'causal, NCL'. `network(name)` builds the network, and `example_input(name)`
returns an input for it, which has CHANNELS channels.
"""

import functools

import numpy as np

import paddle
from paddle import nn
from paddle.nn import functional as F

CHANNELS = 8
FORMATS = 'NCL', 'NLC', 'NCHW', 'NHWC', 'NCDHW', 'NDHWC'


class Call(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Scaled(nn.Layer):
    """A layer that multiplies by a parameter, to give a network a parameter.

    On Paddle 2.6 and 3.0, the predictor cannot load a model that has none.
    """

    def __init__(self):
        super().__init__()
        self.factor = self.create_parameter([1], weights(1))

    def forward(self, x):
        return x * self.factor


def weights(*shape):
    """Return a ParamAttr whose random initial values depend only on the shape.

    So a network has the same weights in every process and every kind of graph.
    """
    array = np.random.default_rng(shape).uniform(-0.5, 0.5, shape)
    return paddle.ParamAttr(initializer=nn.initializer.Assign(array))


def conv(data_format, bias=False):
    n = len(data_format) - 2
    return getattr(nn, f'Conv{n}D')(
        CHANNELS,
        CHANNELS,
        2,
        weight_attr=weights(CHANNELS, CHANNELS, *[2] * n),
        bias_attr=bias and weights(CHANNELS),
        data_format=data_format,
    )


def norm(data_format):
    return getattr(nn, f'BatchNorm{len(data_format) - 2}D')(
        CHANNELS,
        bias_attr=weights(CHANNELS),
        data_format=data_format,
        use_global_stats=True,
    )


def linear(size=CHANNELS):
    return nn.Linear(size, CHANNELS, weights(size, CHANNELS), weights(CHANNELS))


def pad(data_format, amounts=1, value=0.0):
    """Return a layer that pads with a constant value.

    Only a 2-D pad with zeros uses a ZeroPad layer, because stock Paddle 2.6 has
    no ZeroPad1D or ZeroPad3D.
    """
    n = len(data_format) - 2
    amounts = [amounts] * 2 * n if isinstance(amounts, int) else amounts
    if not value and n == 2:
        return nn.ZeroPad2D(amounts, data_format)
    return getattr(nn, f'Pad{n}D')(
        amounts, value=value, data_format=data_format
    )


def f_pad(*arguments, **options):
    return Call(lambda x: F.pad(x, *arguments, **options))


def cast(dtype):
    return Call(lambda x: x.astype(dtype))


def same_padding(x, data_format):
    """Return x padded by amounts that are computed from its size at run time.

    Networks do this for "same" padding before a strided convolution.
    """
    odd = paddle.shape(x)[2].astype('int32').reshape([1]) % 2
    amounts = paddle.concat([odd, odd + 1] * (len(data_format) - 2))
    return F.pad(x, amounts, data_format=data_format)


def doubled(x):
    return paddle.concat([x, x * 2], 1)


def with_a_changed_copy(x):
    """Pad x by nothing and write into the result, which must not change x."""
    copy = F.pad(x, [0, 0] * x.ndim)
    copy[0] = 3
    return copy + x


def padded_in_a_loop(x):
    """Return x padded three times, in a loop whose count is a tensor."""
    step, steps = paddle.zeros([], 'int32'), (x.abs().sum() > 0).astype('int32')
    while step < steps * 3:
        x = F.pad(x, [1, 2] * (x.ndim - 2), data_format=FORMATS[2 * x.ndim - 6])
        step += 1
    return x


def beside_a_constant(x, function):
    """Return x plus a term through which no gradient may flow."""
    with paddle.no_grad():
        constant = function(x)
    return x + constant.mean()


def joined_rows(x):
    """Return block_diag of x[0] and x[1].

    Stock Paddle 2.6 has no block_diag. There, return another tensor with the
    same elements, since the caller only takes the mean.
    """
    blocks = [x[0], x[1]]
    if hasattr(paddle, 'block_diag'):
        return paddle.block_diag(blocks)
    return paddle.concat([*blocks, *map(paddle.zeros_like, blocks)])


def random_layers(data_format, seed):
    """Return a short random list of layers that includes at least one pad."""
    random, n = np.random.default_rng(seed), len(data_format) - 2

    def any_pad():
        amounts = random.integers(-(random.random() < 0.2), 3, 2 * n).tolist()
        if min(amounts) < 0 or random.random() < 0.8:
            return pad(data_format, amounts, random.choice([0, 0, 0.5]).item())
        # Add (0, 0) for the batch and channel axes. With a pair for every axis,
        # stock Paddle's F.pad runs the `pad` op instead of the `pad3d` op.
        amounts = [0, 0, *amounts]
        at = 2 * data_format.index('C')
        return f_pad([*amounts[:at], 0, 0, *amounts[at:]])

    def pool():
        if n == 1:  # The 1-D pooling layers support only NCL.
            return nn.MaxPool1D(2, 1) if data_format == 'NCL' else nn.Identity()
        kind = random.choice(['Max', 'Avg'])
        return getattr(nn, f'{kind}Pool{n}D')(2, 1, data_format=data_format)

    def any_conv():
        return conv(data_format, bias=random.random() < 0.5)

    makers = [any_pad, any_conv, any_conv, pool, nn.ReLU, nn.Hardswish]
    makers.append(lambda: norm(data_format))
    chosen = list(random.choice(makers, random.integers(1, 4)))
    chosen.insert(random.integers(len(chosen) + 1), any_pad)
    return [Scaled(), *(make() for make in chosen)]


# Each entry is (the data formats to test, a function that returns the layers
# for one data format).
_NETS = {
    'between convolutions': (FORMATS, lambda f: [conv(f), pad(f), conv(f)]),
    'before a convolution': (FORMATS[1::2], lambda f: [pad(f), conv(f)]),
    'fill after a convolution': (FORMATS, lambda f: [conv(f), pad(f, 1, 1.0)]),
    'fill after a norm': (FORMATS, lambda f: [norm(f), pad(f, 1, 1.0)]),
    'activation first': (FORMATS, lambda f: [nn.Sigmoid(), conv(f), pad(f)]),
    'bias': (FORMATS[1::2], lambda f: [pad(f), conv(f, bias=True)]),
    'joined': (FORMATS[1::2], lambda f: [conv(f), pad(f), Call(doubled)]),
    'no convolution': (FORMATS[1::2], lambda f: [pad(f), linear()]),
    'nothing added': (FORMATS[:4], lambda f: [pad(f, 0), Scaled()]),
    'only cropped': (FORMATS[:4], lambda f: [pad(f, -1), Scaled()]),
    'computed': (
        FORMATS[:4],
        lambda f: [
            Call(functools.partial(same_padding, data_format=f)),
            conv(f),
        ],
    ),
    'causal': (['NCL'], lambda f: [conv(f), pad(f, [2, 0]), conv(f)]),
    'more than the axis': (['NCL'], lambda f: [pad(f, [20, 0]), conv(f)]),
    'between linears': (
        ['NLC'],
        lambda f: [linear(), f_pad([0, 0, 0, 1, 0, 0]), linear()],
    ),
    'a pair for every axis': (
        FORMATS[1::2],
        lambda f: [conv(f), f_pad([0, 0, *[1, 1] * (len(f) - 2), 0, 0])],
    ),
    'channels': (
        ['NCHW'],
        lambda f: [conv(f), f_pad([0, 0, 2, 2, 0, 0, 0, 0]), nn.ReLU()],
    ),
    'fill of NaN': (FORMATS[:2], lambda f: [conv(f), pad(f, 1, np.nan)]),
    'infinite fill': (['NHWC'], lambda f: [conv(f), pad(f, 1, -np.inf)]),
    'float64 crop': (
        ['NHWC'],
        lambda f: [Scaled(), cast('float64'), pad(f, [-1, 2, -1, 0])],
    ),
    'largest int32': (
        ['NCL'],
        lambda f: [
            Scaled(),
            cast('int32'),
            f_pad([0, 0, 0, 0, 1, 0], value=2**31 - 1),
        ],
    ),
}
# These networks are only tested in the predictor. Most of them check that
# oneDNN does not mistake a channels-last tensor for a channels-first one.
_SERVED = {
    'a crop after a convolution': (
        ['NLC', 'NHWC'],
        lambda f: [conv(f), pad(f, [1, -1] * (len(f) - 2))],
    ),
    'a crop before a bias': (
        ['NDHWC'],
        lambda f: [pad(f, [-1, 2, 1, 1, 0, 2]), conv(f, bias=True)],
    ),
    'a crop after a softmax': (
        ['NDHWC'],
        lambda f: [Scaled(), nn.Softmax(), pad(f, [1, 2, -1, 0, 1, 2])],
    ),
    'a crop after a sine': (
        ['NHWC'],
        lambda f: [
            conv(f),
            pad(f),
            Call(paddle.sin),
            pad(f, [0, -1, -1, 1], 0.5),
        ],
    ),
    'a crop after a pooling': (
        ['NHWC'],
        lambda f: [
            pad(f, 0),
            nn.MaxPool2D(2, 1, data_format=f),
            pad(f, [0, 2, -1, 1]),
            conv(f),
        ],
    ),
    'nothing on any axis': (
        ['NLC', 'NHWC'],
        lambda f: [conv(f), f_pad([0, 0] * len(f)), nn.ReLU()],
    ),
    'nothing after a pooling': (
        ['NDHWC'],
        lambda f: [
            nn.MaxPool3D(2, 1, data_format=f),
            pad(f),
            conv(f),
            f_pad([0] * 10),
        ],
    ),
    'a fill on any axis': (
        ['NLC', 'NHWC'],
        lambda f: [
            norm(f),
            f_pad([0, 0, *[1, 0] * (len(f) - 2), 0, 0], value=0.5),
        ],
    ),
    'a write into a copy': (
        ['NCL'],
        lambda f: [Scaled(), Call(with_a_changed_copy)],
    ),
}
# These networks use a Python loop or no_grad, so only to_static can turn them
# into a graph.
_CONVERTED = {
    'a loop': (FORMATS[::2], lambda f: [Scaled(), Call(padded_in_a_loop)]),
    'a pad under no_grad': (
        FORMATS[:3],
        lambda f: [
            Scaled(),
            Call(lambda x: beside_a_constant(x, pad(f, 1, 1.0))),
        ],
    ),
    'a crop under no_grad': (
        ['NCHW'],
        lambda f: [Scaled(), Call(lambda x: beside_a_constant(x, pad(f, -1)))],
    ),
    'block_diag under no_grad': (
        ['NCL'],
        lambda f: [Scaled(), Call(lambda x: beside_a_constant(x, joined_rows))],
    ),
}
PROGRAMS, SERVED, CONVERTED = (
    {
        f'{name}, {data_format}': functools.partial(layers, data_format)
        for name, (data_formats, layers) in nets.items()
        for data_format in data_formats
    }
    for nets in (_NETS, _SERVED, _CONVERTED)
)
RANDOM = {
    f'random {seed}, {data_format}': functools.partial(
        random_layers, data_format, seed
    )
    for seed, data_format in enumerate(FORMATS * 100)
}


def network(name):
    return nn.Sequential(*{**PROGRAMS, **SERVED, **CONVERTED, **RANDOM}[name]())


def example_input(name):
    data_format = name.split(', ')[-1]
    # For about half of the networks, make every spatial size equal to CHANNELS.
    # If Paddle mixes up those axes, the shape then stays valid, and the fault
    # shows as wrong values instead of an error.
    sizes = [8, 8, 8] if len(name) % 2 else [9, 11, 10]
    shape = [2, *sizes[: len(data_format) - 2]]
    shape.insert(data_format.index('C'), CHANNELS)
    return np.random.default_rng(0).standard_normal(shape, 'float32')


def declared_shape(name, unknown):
    """Return the shape to declare for a network's input.

    `unknown` has the letters of the axes to leave unknown. It may instead be
    'smaller' or 'larger', to declare other sizes than the example input has.
    """
    axes = zip(name.split(', ')[-1], example_input(name).shape)
    if change := {'smaller': -1, 'larger': 3}.get(unknown):
        return [size + change * (letter != 'C') for letter, size in axes]
    return [-1 if letter in unknown else size for letter, size in axes]
