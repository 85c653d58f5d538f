"""The benchmark's grid, and each rival's way to compute each case."""

from __future__ import annotations

import functools
import runpy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.linalg
import scipy.sparse
import torch

import paddle
import paddle_blockpad
from paddle_blockpad.native.loader import status
from paddle_blockpad.ops.block_diag import block_diag as python_block_diag
from paddle_blockpad.ops.zero_pad import _zero_pad

if TYPE_CHECKING:
    from collections.abc import Callable

    from .measure import Rivals

EXAMPLES = Path(__file__).parents[2] / 'docs' / 'examples'
_random = np.random.default_rng(0)

BLOCKS = {
    f'{count} of {size}x{size}': [(size, size)] * count
    for count, size in ((3, 4), (16, 8), (128, 8), (512, 4), (8, 256), (64, 64))
}
BLOCKS['256 ragged'] = _random.integers(1, 26, (256, 2)).tolist()

# (shape, padding, data_format)
PADS = [
    ((1, 8, 32), [2, 2], 'NCL'),
    ((32, 64, 256), [2, 2], 'NCL'),
    ((32, 256, 1024), [2, 2], 'NCL'),
    ((8, 32, 56, 56), [1] * 4, 'NCHW'),
    ((1, 4, 8, 8, 8), [1] * 6, 'NCDHW'),
    ((2, 16, 32, 64, 64), [1] * 6, 'NCDHW'),
    ((8, 56, 56, 32), [1] * 4, 'NHWC'),
]


@dataclass
class Case:
    forward: Rivals
    backward: Rivals
    handed: Rivals
    output_bytes: int


def _sample(shape: Any) -> Any:
    return _random.random(shape, dtype='float32')


def _check(name: str, actual: Any, expected: Any) -> None:
    if not np.array_equal(actual, expected):
        raise SystemExit(f'{name} gives a different result')


def _with_backward(function: Any, inputs: list[Any], grad: Any) -> None:
    function(inputs).backward(grad)


def _with_handed_gradient(function: Any, inputs: list[Any], grad: Any) -> Any:
    """The same, but a free scalar loss hands the gradient over.

    That is how a gradient arrives in a network. Paddle copies the one that
    backward() is given, and PyTorch does not.
    """
    in_torch = isinstance(grad, torch.Tensor)
    base: Any = torch.autograd.Function if in_torch else paddle.autograd.PyLayer
    loss = grad.sum()

    class HandOver(base):
        forward = staticmethod(lambda ctx, out: loss.clone())
        backward = staticmethod(lambda ctx, _: grad)

    return lambda: HandOver.apply(function(inputs)).backward()


def _case(
    arrays: list[Any],
    reference: tuple[str, Callable[[Any], Any]],
    functions: dict[str, Callable[[Any], Any]],
    backward: bool = True,
) -> Case:
    """Bind each function to its inputs, after checking all their results."""
    expected = reference[1](arrays)
    grad = _sample(expected.shape)
    case = Case({}, {}, {}, expected.nbytes)
    first_grads: list[Any] = []
    for name, function in functions.items():
        convert = torch.tensor if name == 'PyTorch' else paddle.to_tensor
        inputs = [convert(array) for array in arrays]
        case.forward[name] = functools.partial(function, inputs)
        _check(name, function(inputs).numpy(), expected)
        if not backward:
            continue
        inputs = [convert(array) for array in arrays]
        for x in inputs:
            if name == 'PyTorch':
                x.requires_grad = True
            else:
                x.stop_gradient = False
        arguments = function, inputs, convert(grad)
        case.backward[name] = functools.partial(_with_backward, *arguments)
        case.handed[name] = _with_handed_gradient(*arguments)
        case.backward[name]()
        grads = [x.grad.numpy().copy() for x in inputs]
        first_grads = first_grads or grads
        for actual, first in zip(grads, first_grads):
            _check(f'the backward of {name}', actual, first)
    case.forward[reference[0]] = functools.partial(reference[1], arrays)
    shape = expected.shape
    case.forward['floor'] = lambda: np.empty(shape, 'float32').fill(0)
    return case


def block_diag_case(shapes: list[Any], backward: bool = True) -> Case:
    functions: dict[str, Any] = {'Python': python_block_diag}
    if status().kernel:
        functions['native'] = paddle_blockpad.block_diag
    functions['stock'] = paddle.block_diag
    functions['PyTorch'] = lambda blocks: torch.block_diag(*blocks)
    reference = 'SciPy', lambda blocks: scipy.linalg.block_diag(*blocks)
    return _case(list(map(_sample, shapes)), reference, functions, backward)


class _PythonZeroPad(paddle.nn.Layer):
    """A layer as the patches have it: one that never takes the kernel."""

    def __init__(self, padding: list[int], data_format: str) -> None:
        super().__init__()
        self.arguments = padding, data_format, len(data_format) - 2

    def forward(self, x: Any) -> Any:
        return _zero_pad(x, None, *self.arguments)


def pad_case(shape: Any, padding: list[int], data_format: str) -> Case:
    rank = len(shape) - 2
    flat = [0, 0] * data_format.endswith('C') + padding
    pairs = list(zip(flat[::2], flat[1::2]))[::-1]
    pairs = [(0, 0)] * (len(shape) - len(pairs)) + pairs
    ours = getattr(paddle_blockpad, f'ZeroPad{rank}D')(padding, data_format)
    stock = getattr(paddle.nn, f'ZeroPad{rank}D')(padding, data_format)
    theirs = getattr(torch.nn, f'ZeroPad{rank}d')(tuple(flat))
    portable = _PythonZeroPad(padding, data_format)
    functions = {'Python': lambda xs: portable(xs[0])}
    if status().kernel:
        functions['native'] = lambda xs: ours(xs[0])
    functions['stock'] = lambda xs: stock(xs[0])
    functions['PyTorch'] = lambda xs: theirs(xs[0])
    reference = 'NumPy', lambda xs: np.pad(xs[0], pairs)
    return _case([_sample(shape)], reference, functions)


def sparse_case(count: int, kind: str) -> Rivals:
    arrays = [_sample((8, 8)) for _ in range(count)]
    if kind != 'dense':
        arrays = [array * (array > 0.5) for array in arrays]
    blocks = [paddle.to_tensor(array) for array in arrays]
    if kind == 'COO':
        arrays = list(map(scipy.sparse.coo_array, arrays))
        blocks = [block.to_sparse_coo(2) for block in blocks]
    elif kind == 'CSR':
        arrays = list(map(scipy.sparse.csr_array, arrays))
        blocks = [block.to_sparse_csr() for block in blocks]
    rivals: Rivals = {
        'Python': lambda: paddle_blockpad.sparse_block_diag(blocks),
        'SciPy': lambda: scipy.sparse.block_diag(arrays),
    }
    ours, expected = rivals['Python'](), rivals['SciPy']()
    _check('sparse', ours.indices().numpy(), [expected.row, expected.col])
    _check('sparse', ours.values().numpy(), expected.data)
    return rivals


def _step_rivals(net: Any, inputs: Any) -> Rivals:
    # With a rate of 0, both rivals do the same work at every step.
    optimizer = paddle.optimizer.SGD(0.0, parameters=net.parameters())

    def step() -> Any:
        loss = net(inputs).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    def wired_step() -> Any:
        paddle_blockpad.install()  # Charged to us.
        try:
            return step()
        finally:
            paddle_blockpad.uninstall()

    _check('the network', wired_step().numpy(), step().numpy())
    return {'installed': wired_step, 'stock': step}


def network_cases() -> dict[str, Callable[[], Rivals]]:
    """One training step of each example network."""
    causal, graph, volume = (
        runpy.run_path(str(EXAMPLES / f'{name}.py'))
        for name in ('causal_network', 'graph_batching', 'volume_network')
    )
    return {
        'causal, (32, 1, 1024)': lambda: _step_rivals(
            causal['causal_network'](), paddle.rand([32, 1, 1024])
        ),
        '256 graphs': lambda: _step_rivals(
            graph['GraphNet'](), graph['random_graphs']()[0]
        ),
        '3-D, NCDHW (4, 2, 16, 32, 32)': lambda: _step_rivals(
            volume['volume_network']('NCDHW'), paddle.rand([4, 2, 16, 32, 32])
        ),
        '3-D, NDHWC (4, 16, 32, 32, 2)': lambda: _step_rivals(
            volume['volume_network']('NDHWC'), paddle.rand([4, 16, 32, 32, 2])
        ),
    }
