"""The eager cases for block_diag and the pads, with each implementation."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import runpy
import types
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.linalg
import scipy.sparse
import torch

import paddle
import paddle_blockpad
from paddle_blockpad._paddle.releases import release
from paddle_blockpad._paddle.stock import copy_of
from paddle_blockpad.native.choice import status

from . import patched
from .backward import with_backward
from .measure import EXAMPLES, check, on_python_path

if TYPE_CHECKING:
    from collections.abc import Callable

    from .measure import Rivals

_random = np.random.default_rng(0)

BLOCKS = {
    f'{count} of {size}x{size}': [(size, size)] * count
    for count, size in ((3, 4), (16, 8), (128, 8), (512, 4), (8, 256), (64, 64))
}
BLOCKS['256 ragged'] = _random.integers(1, 26, (256, 2)).tolist()

# Each case is (input shape, padding, data_format).
PADS = [
    ((1, 8, 32), [2, 2], 'NCL'),
    ((32, 64, 256), [2, 2], 'NCL'),
    ((32, 256, 1024), [2, 2], 'NCL'),
    ((8, 32, 56, 56), [1] * 4, 'NCHW'),
    ((1, 4, 8, 8, 8), [1] * 6, 'NCDHW'),
    ((2, 16, 32, 64, 64), [1] * 6, 'NCDHW'),
    ((8, 56, 56, 32), [1] * 4, 'NHWC'),
]

# Each case is (input shape, pad, keyword arguments of F.pad). None in place of
# the keyword arguments means that the case calls paddle.compat's pad instead.
F_PADS: dict[str, Any] = {
    '(1, 8, 32) by [2, 2]': ((1, 8, 32), [2, 2], {}),
    '(4, 64) by [0, 0, 0, 3]': ((4, 64), [0, 0, 0, 3], {}),
    '(1, 256, 8) by [4, 0], with -1': ((1, 256, 8), [4, 0], {'value': -1.0}),
    '(1, 3, 32, 32) by [1, 1, 1, 1]': ((1, 3, 32, 32), [1] * 4, {}),
}
if release.has_compat_pad:
    F_PADS['(1, 8, 32) by [2, 2], `paddle.compat`'] = (1, 8, 32), [2, 2], None

# Shapes that real networks pad. Each case is (input shape, padding,
# data_format), followed by a dtype if that is not float32.
FEATURE_MAPS: dict[str, Any] = {
    'ResNet (16, 128, 28, 28)': ((16, 128, 28, 28), [1] * 4, 'NCHW'),
    'ResNet (32, 64, 14, 14)': ((32, 64, 14, 14), [1] * 4, 'NCHW'),
    'ResNet (64, 128, 7, 7)': ((64, 128, 7, 7), [1] * 4, 'NCHW'),
    'ResNet (32, 256, 14, 14), int8': (
        (32, 256, 14, 14),
        [1] * 4,
        'NCHW',
        'int8',
    ),
    'MobileNet (8, 192, 28, 28), same': (
        (8, 192, 28, 28),
        [0, 1, 0, 1],
        'NCHW',
    ),
    'MobileNet (8, 576, 14, 14), same': (
        (8, 576, 14, 14),
        [0, 1, 0, 1],
        'NCHW',
    ),
    'causal (32, 256, 16)': ((32, 256, 16), [4, 0], 'NCL'),
    'one frame (1, 256, 1)': ((1, 256, 1), [2, 0], 'NCL'),
    'volume (4, 32, 8, 8, 8)': ((4, 32, 8, 8, 8), [1] * 6, 'NCDHW'),
}


@dataclass
class Case:
    """The calls to time for one case, without and with a backward pass."""

    forward: Rivals
    backward: Rivals
    output_bytes: int


def _sample(shape: Any) -> Any:
    return _random.random(shape, dtype='float32')


def _checked_case(
    arrays: list[Any],
    reference: tuple[str, Callable[[Any], Any]],
    functions: dict[str, Callable[[Any], Any]],
    backward: bool = True,
) -> Case:
    """Return a Case that calls each of `functions` on tensors of the arrays.

    `reference` is the name and the function of a NumPy or SciPy implementation.
    The benchmark stops if a function's output differs from the reference's, or
    if two functions give different gradients.
    """
    expected = reference[1](arrays)
    grad = _sample(expected.shape)
    case = Case({}, {}, expected.nbytes)
    first_grads: list[Any] = []
    for name, function in functions.items():
        convert = torch.tensor if name == 'PyTorch' else paddle.to_tensor
        inputs = [convert(array) for array in arrays]
        case.forward[name] = functools.partial(function, inputs)
        check(name, function(inputs).numpy(), expected)
        if not backward:
            continue
        inputs = [convert(array) for array in arrays]
        for x in inputs:
            if name == 'PyTorch':
                x.requires_grad = True
            else:
                x.stop_gradient = False
        call = functools.partial(function, inputs)
        case.backward[name] = with_backward(call, convert(grad))
        case.backward[name]()
        grads = [x.grad.numpy().copy() for x in inputs]
        first_grads = first_grads or grads
        for actual, first in zip(grads, first_grads):
            check(f'the backward of {name}', actual, first)
    case.forward[reference[0]] = functools.partial(reference[1], arrays)
    # Also time a plain copy of the output, as a lower bound on a pad's time.
    case.forward['copy'] = expected.copy
    return case


def block_diag_case(shapes: list[Any], backward: bool = True) -> Case:
    """Return the Case for block_diag of random blocks with these shapes."""
    functions: dict[str, Any] = {
        'Python': on_python_path(paddle_blockpad.block_diag)
    }
    if status().module:
        functions['native'] = paddle_blockpad.block_diag
    functions['patches 1-2'] = patched.modules(2)[0].block_diag
    functions['stock'] = paddle.block_diag
    functions['PyTorch'] = lambda blocks: torch.block_diag(*blocks)
    reference = 'SciPy', lambda blocks: scipy.linalg.block_diag(*blocks)
    return _checked_case(
        list(map(_sample, shapes)), reference, functions, backward
    )


def lone_rival(name: str, shapes: list[Any]) -> Callable[[], Any]:
    """Return the forward call of one implementation of block_diag.

    Unlike block_diag_case, this does not check the output first. That check
    frees large blocks of memory, which malloc reuses to make later calls faster
    than they would be in a short script.
    """
    arrays = list(map(_sample, shapes))
    if name == 'PyTorch':
        return functools.partial(torch.block_diag, *map(torch.tensor, arrays))
    blocks = list(map(paddle.to_tensor, arrays))
    return functools.partial(on_python_path(paddle_blockpad.block_diag), blocks)


class _FunctionLayer(paddle.nn.Layer):
    """A layer that calls function(x, *arguments).

    It lets a pad function be timed with the same overhead as a Pad layer.
    """

    def __init__(self, function: Any, *arguments: Any) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments

    def forward(self, x: Any) -> Any:
        return self.function(x, *self.arguments)


def pad_case(
    shape: Any, padding: list[int], data_format: str, dtype: str = 'float32'
) -> Case:
    """Return the Case for a ZeroPad layer on a random input of this shape."""
    rank = len(shape) - 2
    flat = [0, 0] * data_format.endswith('C') + padding
    pairs = list(zip(flat[::2], flat[1::2]))[::-1]
    pairs = [(0, 0)] * (len(shape) - len(pairs)) + pairs
    ours = getattr(paddle_blockpad, f'ZeroPad{rank}D')(padding, data_format)
    stock = getattr(paddle.nn, f'ZeroPad{rank}D')(padding, data_format)
    theirs = getattr(torch.nn, f'ZeroPad{rank}d')(tuple(flat))
    patch = _FunctionLayer(
        patched.modules(2)[1].pad, padding, 'constant', 0.0, data_format
    )
    functions = {'Python': on_python_path(lambda xs: ours(xs[0]))}
    if status().module:
        functions['native'] = lambda xs: ours(xs[0])
    floating = dtype == 'float32'
    if floating:  # Paddle's own pad ops do not support int8.
        functions['patches 1-2'] = lambda xs: patch(xs[0])
        functions['stock'] = lambda xs: stock(xs[0])
    functions['PyTorch'] = lambda xs: theirs(xs[0])
    reference = 'NumPy', lambda xs: np.pad(xs[0], pairs)
    array = (100 * _sample(shape)).astype(dtype)
    return _checked_case([array], reference, functions, floating)


def _stock_copy(function: Any) -> Any:
    """Return a copy of a Paddle function that install() will leave unchanged.

    Keeping a reference is not enough, because install() modifies the function
    object in place. For a decorated function, this copies both the wrapper and
    the function inside it.
    """
    own = inspect.unwrap(function)
    if own is function:
        return copy_of(own)
    cells = tuple(
        types.CellType(copy_of(own)) if cell.cell_contents is own else cell
        for cell in function.__closure__
    )
    return types.FunctionType(
        function.__code__, function.__globals__, closure=cells
    )


def f_pad_case(shape: Any, pad: list[int], options: Any) -> Case:
    """Return the Case for F.pad after install(), without a backward pass.

    Run this in a process of its own, because it does not undo install().
    """
    module = 'compat.nn' if options is None else 'nn'
    owner = importlib.import_module(f'paddle.{module}.functional')
    stock, options = _stock_copy(owner.pad), options or {}
    paddle_blockpad.install()
    pairs = list(zip(pad[::2], pad[1::2]))
    if len(pairs) < len(shape):
        pairs = [(0, 0)] * (len(shape) - len(pairs)) + pairs[::-1]
    flat = [amount for pair in pairs[::-1] for amount in pair][: len(pad)]
    value = options.get('value', 0)

    def ours(xs: list[Any]) -> Any:
        return owner.pad(xs[0], pad, **options)

    functions = {
        'Python': on_python_path(ours),
        'native': ours,
        'stock': lambda xs: stock(xs[0], pad, **options),
        'PyTorch': lambda xs: torch.nn.functional.pad(xs[0], flat, **options),
    }
    reference = 'NumPy', lambda xs: np.pad(xs[0], pairs, constant_values=value)
    return _checked_case([_sample(shape)], reference, functions, backward=False)


def checks_case(shapes: list[Any]) -> Rivals:
    """Return calls of Paddle's block_diag, without and with argument checks.

    Patch 0003 in patches/ adds those checks.
    """
    blocks = [paddle.to_tensor(_sample(shape)) for shape in shapes]
    return {
        name: functools.partial(patched.modules(commits)[0].block_diag, blocks)
        for name, commits in (('Before', 2), ('After', 3))
    }


def values_case(count: int) -> Rivals:
    """Return calls that time Paddle before and after the fourth patch.

    The patch changes the function that to_static uses to list a program's
    values. Each call runs that function on a program of `count` ops.
    """
    paddle.enable_static()
    program = paddle.static.Program()
    with paddle.static.program_guard(program):
        x = paddle.static.data('x', [1])
        for _ in range(count):
            x = x.sin()
    paddle.disable_static()
    rivals: Rivals = {}
    for name, commits in (('Before', 3), ('After', 4)):
        owner = patched.modules(commits)[2].RunnableProgram
        rivals[name] = functools.partial(owner._get_program_all_values, program)
    return rivals


def sparse_case(count: int, kind: str) -> Rivals:
    """Return calls of sparse_block_diag and of SciPy's equivalent.

    The input is `count` blocks of 8 x 8. `kind` is their format: 'dense', 'COO'
    or 'CSR'.
    """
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
    join = paddle_blockpad.sparse_block_diag
    rivals: Rivals = {'Python': functools.partial(on_python_path(join), blocks)}
    if status().module:
        rivals['native'] = functools.partial(join, blocks)
    expected = scipy.sparse.block_diag(arrays)
    for name, call in rivals.items():
        ours = call()
        check(name, ours.indices().numpy(), [expected.row, expected.col])
        check(name, ours.values().numpy(), expected.data)
    return {**rivals, 'SciPy': lambda: scipy.sparse.block_diag(arrays)}


def _step_rivals(net: Any, inputs: Any) -> Rivals:
    """Return a training step of `net`, both with and without this package."""
    # A learning rate of 0 keeps the weights fixed, so every step does equal
    # work.
    optimizer = paddle.optimizer.SGD(0.0, parameters=net.parameters())

    def step() -> Any:
        loss = net(inputs).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    def step_with(members: list[Any]) -> Any:
        with contextlib.ExitStack() as undo:
            for place, member in zip(places, members):
                undo.callback(setattr, *place, getattr(*place))
                setattr(*place, member)
            return step()

    # Calling install() or uninstall() in each step would add to the measured
    # time. So each step only swaps the `forward` methods of ZeroPad1D and
    # ZeroPad3D, which is all that install() changes in the example networks.
    places = [(getattr(paddle.nn, f'ZeroPad{n}D'), 'forward') for n in (1, 3)]
    rivals: Rivals = {}
    for name in ('installed', 'stock'):
        getattr(
            paddle_blockpad, 'install' if name != 'stock' else 'uninstall'
        )()
        members = [getattr(*place) for place in places]
        rivals[name] = functools.partial(step_with, members)
    check('the network', *(rival().numpy() for rival in rivals.values()))
    return rivals


def network_cases() -> dict[str, Callable[[], Rivals]]:
    """Map each example network to a function that builds the calls to time."""
    causal, volume = (
        runpy.run_path(str(EXAMPLES / f'{name}.py'))
        for name in ('causal_network', 'volume_network')
    )
    return {
        'causal, (32, 1, 1024)': lambda: _step_rivals(
            causal['causal_network'](), paddle.rand([32, 1, 1024])
        ),
        '3-D, NCDHW (4, 2, 16, 32, 32)': lambda: _step_rivals(
            volume['volume_network']('NCDHW'), paddle.rand([4, 2, 16, 32, 32])
        ),
        '3-D, NDHWC (4, 16, 32, 32, 2)': lambda: _step_rivals(
            volume['volume_network']('NDHWC'), paddle.rand([4, 16, 32, 32, 2])
        ),
    }
