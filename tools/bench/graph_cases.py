"""The cases of benchmark_graphs.py: networks that are compiled or served.

Most cases compare two implementations: 'ours' uses this package, and 'stock'
does not.
"""

from __future__ import annotations

import functools
import runpy
import tempfile
import time
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle
import paddle_blockpad
from paddle import nn
from paddle_blockpad._pad import f_pad
from paddle_blockpad._pad.originals import stock_pad

from .measure import EXAMPLES, check, on_python_path
from .published import MODELS

if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    from .measure import Rivals

CHANNELS = 16
SIZES = {1: [4096], 2: [64, 64], 3: [16, 16, 16]}
FORMATS = 'NCL', 'NCHW', 'NCDHW', 'NLC', 'NHWC', 'NDHWC'
_serve = runpy.run_path(str(EXAMPLES / 'serve.py'))


class _Net(nn.Layer):
    """Three repetitions of a pad, a convolution and a ReLU."""

    def __init__(self, data_format: str, ours: bool) -> None:
        super().__init__()
        paddle.seed(0)
        n, layers = len(data_format) - 2, []
        # The baseline uses Paddle's Pad layers, because Paddle 2.6 has no
        # ZeroPad1D or ZeroPad3D. The comparison is still fair, because Paddle's
        # ZeroPad layers run the same ops as its Pad layers.
        pad = getattr(paddle_blockpad, f'ZeroPad{n}D')
        pad = pad if ours else getattr(nn, f'Pad{n}D')
        conv = functools.partial(
            getattr(nn, f'Conv{n}D'), CHANNELS, CHANNELS, 3
        )
        for _ in range(3):
            layers += [
                pad([1] * 2 * n, data_format=data_format),
                conv(bias_attr=False, data_format=data_format),
                nn.ReLU(),
            ]
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Any) -> Any:
        return self.layers(x)


def _input(data_format: str) -> Any:
    shape = [8, *SIZES[len(data_format) - 2]]
    shape.insert(data_format.index('C'), CHANNELS)
    return np.random.default_rng(0).random(shape, 'float32')


def _step(net: Any, x: Any) -> None:
    net(x).sum().backward()
    net.clear_gradients()


def training_case(data_format: str) -> Rivals:
    """Return a compiled forward and backward pass for each implementation."""
    x = paddle.to_tensor(_input(data_format))
    rivals: Rivals = {}
    for name in ('ours', 'stock'):
        net = paddle.jit.to_static(
            _Net(data_format, name == 'ours'), full_graph=True
        )
        rivals[name] = functools.partial(_step, net, x)
    return rivals


class _SequencePad(nn.Layer):
    """A layer that pads the time axis of (batch, time, features).

    Transformers pad their inputs in this way.
    """

    def __init__(self, ours: bool) -> None:
        super().__init__()
        pad = f_pad.pad if ours else stock_pad
        # Keep to_static from rewriting the source of `pad`, so that the timing
        # matches a real model. A real model calls F.pad, which to_static never
        # rewrites.
        self.pad = paddle.jit.not_to_static(lambda *arguments: pad(*arguments))

    def forward(self, x: Any) -> Any:
        return self.pad(x, [0, 0, 0, 8, 0, 0])


def sequence_case() -> Rivals:
    """Return compiled forward and backward passes of a single pad layer."""
    x = paddle.rand([32, 200, 256])
    x.stop_gradient = False
    rivals: Rivals = {}
    for name in ('ours', 'stock'):
        net = paddle.jit.to_static(
            _SequencePad(name == 'ours'), full_graph=True
        )
        rivals[name] = functools.partial(_step, net, x)
    return rivals


def serving_case(data_format: str, runtime: str, folder: Path) -> Rivals | None:
    """Save a network with and without this package, and return calls of each.

    Each call runs one inference. `runtime` is 'paddle' for Paddle's predictor,
    or 'onnx' for ONNX Runtime.

    The baseline is the model saved by Paddle without this package. Return None
    if the baseline raises, or if it gives a wrong result in the predictor,
    because there is then nothing to compare with.
    """
    array = _input(data_format)
    spec = paddle.static.InputSpec([-1, *array.shape[1:]])
    rivals: Rivals = {}
    for name in ('stock', 'ours'):
        net, path = _Net(data_format, name == 'ours'), str(folder / name)
        expected = net(paddle.to_tensor(array)).numpy()
        paddle.jit.save(net, path, input_spec=[spec])
        try:
            server = _serve[f'{runtime}_server'](path)
            out = server(array)
        except (ValueError, RuntimeError):
            if name == 'stock':
                return None
            raise
        if out.shape != expected.shape or not np.allclose(
            out, expected, atol=1e-3
        ):
            if name == 'ours':
                raise SystemExit(
                    f'{data_format} in {runtime} gives a wrong result'
                )
            # The baseline's result is wrong. In the predictor, give up on the
            # comparison. In ONNX, go on: only the padding value is wrong there,
            # so the baseline still does the same work.
            if runtime == 'paddle':
                return None
        rivals[name] = functools.partial(server, array)
    return rivals


def onednn_case(data_format: str, folder: Path) -> Rivals:
    """Return calls that run one saved network, with oneDNN and without it."""
    array, path = _input(data_format), str(folder / 'm')
    spec = paddle.static.InputSpec([-1, *array.shape[1:]])
    paddle.jit.save(_Net(data_format, ours=True), path, input_spec=[spec])
    return {
        name: functools.partial(_serve['paddle_server'](path, onednn), array)
        for name, onednn in (('with oneDNN', True), ('without', False))
    }


def chunk_case(folder: Path) -> Rivals:
    """Return calls that run a saved streaming network on one short input.

    The input has 32 time steps. Each convolution is causal, so its input is
    padded only on the left.
    """
    array = np.random.default_rng(0).random((1, 64, 32), 'float32')
    spec = paddle.static.InputSpec([-1, *array.shape[1:]])
    rivals: Rivals = {}
    for name, pad in ('stock', nn.Pad1D), ('ours', paddle_blockpad.ZeroPad1D):
        paddle.seed(0)
        layers = []
        for dilation in (1, 2, 4, 8):
            conv = nn.Conv1D(64, 64, 3, dilation=dilation)
            layers += [pad([2 * dilation, 0]), conv, nn.ReLU()]
        path = str(folder / name)
        paddle.jit.save(nn.Sequential(*layers), path, input_spec=[spec])
        rivals[name] = functools.partial(_serve['paddle_server'](path), array)
    np.testing.assert_allclose(rivals['ours'](), rivals['stock'](), atol=1e-4)
    return rivals


def _block_diag(blocks: Any) -> Any:
    return paddle_blockpad.block_diag(blocks)


def _trivial(blocks: Any) -> Any:
    """Do almost no work, to measure the fixed cost of a compiled call."""
    return blocks[0][0] + 1


def block_diag_case(count: int, size: int, stacked: bool) -> Rivals:
    """Return calls of block_diag, both compiled and eager.

    A third call, 'empty', measures the fixed cost of any compiled function. The
    blocks are passed as one 3-D tensor if `stacked`, and otherwise as a list.
    """
    stack = paddle.rand([count, size, size])
    blocks = stack if stacked else [block.clone() for block in stack]
    compiled, empty = (
        paddle.jit.to_static(f, full_graph=True)
        for f in (_block_diag, _trivial)
    )
    check('to_static', compiled(blocks).numpy(), _block_diag(blocks).numpy())
    # Warm up, so that the timing starts only after the process's heap has
    # stopped growing. That takes about 100 calls.
    for _ in range(100):
        compiled(blocks)
    calls = {'compiled': compiled, 'empty': empty}
    calls['eager'] = on_python_path(_block_diag)
    return {k: functools.partial(call, blocks) for k, call in calls.items()}


class _BlockDiagProduct(nn.Layer):
    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        blocks = [self.create_parameter([n, n]) for n in sizes]
        self.blocks = nn.ParameterList(blocks)
        self.op = paddle_blockpad.BlockDiag(blocks)

    def forward(self, x: Any) -> Any:
        return self.op @ x


class _SumOfBlocks(_BlockDiagProduct):
    """A baseline for _BlockDiagProduct that only adds up the same blocks."""

    def forward(self, x: Any) -> Any:
        return x + paddle.add_n([block.sum() for block in self.blocks])


def compile_times(count: int) -> dict[str, float]:
    """Time each layer's first step under to_static, including compilation.

    The layers have `count` trainable blocks, of sizes 1 to 3.
    """
    sizes, times = np.random.default_rng(0).integers(1, 4, count).tolist(), {}
    for name, layer in {
        'a sum': _SumOfBlocks,
        'BlockDiag': _BlockDiagProduct,
    }.items():
        net = paddle.jit.to_static(layer(sizes), full_graph=True)
        start = time.perf_counter()
        _step(net, paddle.ones([sum(sizes)]))
        times[name] = time.perf_counter() - start
    return times


def onnx_error(name: str, ours: bool) -> float:
    """Return a published model's largest error in ONNX Runtime.

    The error is relative to the largest value of the model's eager output.
    """
    if ours:
        paddle_blockpad.install()
    paddle.seed(0)
    net, shape = MODELS[name]()
    net.eval()
    x = paddle.rand([1, *shape[1:]])
    expected = net(x).numpy()
    with tempfile.TemporaryDirectory() as folder:
        spec = paddle.static.InputSpec(x.shape)
        paddle.jit.save(net, f'{folder}/m', input_spec=[spec])
        out = _serve['onnx_server'](f'{folder}/m')(x.numpy())
    return float(np.abs(out - expected).max() / np.abs(expected).max())


def model_case(make: Callable[[], Any]) -> Rivals:
    """Return a model's eager training step, with and without this package.

    A step is one forward and one backward pass.
    """
    net, shape = make()
    x = paddle.rand(shape)

    def step(pad: Any) -> None:
        # F.pad is all that install() changes for these models, so swap only
        # that.
        nn.functional.pad = pad
        _step(net, x)

    pads = {'ours': f_pad.pad, 'stock': stock_pad}
    return {name: functools.partial(step, pad) for name, pad in pads.items()}
