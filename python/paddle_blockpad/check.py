"""paddle-blockpad check: both operators against NumPy, on the user's device."""

from __future__ import annotations

import functools
import itertools
import warnings
from typing import Any

import numpy as np

import paddle

from .arguments.blocks import DTYPES
from .compat.tensors import dtype_name
from .functions import block_diag
from .layers import ZeroPad2D


def _on_diagonal(*blocks: Any) -> Any:
    blocks = tuple(blocks[0]) if blocks[0].ndim == 3 else blocks
    ends = np.cumsum([block.shape[1] for block in blocks])
    strips = [
        np.pad(block, [(0, 0), (end - block.shape[1], ends[-1] - end)])
        for block, end in zip(blocks, ends)
    ]
    return np.concatenate(strips)


# Each takes other ops: the function, the same in NumPy, and the input shapes.
_CASES: dict[str, list[Any]] = {
    'block_diag': [
        (block_diag, _on_diagonal, shapes)
        for shapes in ([(2, 3), (1, 2)], [(1, 2)] * 16, [(3, 2, 2)])
    ],
    'ZeroPad': [
        (
            ZeroPad2D([-1, 2, 1, 0]),
            lambda x: np.pad(x[..., 1:], [(0, 0), (0, 0), (1, 0), (0, 2)]),
            [(2, 2, 3, 4)],
        ),
        (
            ZeroPad2D(1, 'NHWC'),
            lambda x: np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]),
            [(2, 3, 4, 2)],
        ),
    ],
}


def _inputs(shapes: list[Any], dtype: str) -> tuple[list[Any], list[Any]]:
    """Small whole numbers, which every dtype holds, and tensors of them."""
    random = np.random.default_rng(0)
    top = 2 if dtype == 'bool' else 6
    arrays = [random.integers(0, top, shape, 'int32') for shape in shapes]
    tensors = [paddle.to_tensor(array).astype(dtype) for array in arrays]
    for x in tensors:
        x.stop_gradient = 'float' not in dtype and 'complex' not in dtype
    return arrays, tensors


def _compare(out: Any, expected: Any, dtype: str) -> None:
    np.testing.assert_equal(dtype_name(out), dtype)
    wide = out.astype('float32') if dtype == 'bfloat16' else out
    np.testing.assert_array_equal(wide.numpy(), expected)


def _values(function: Any, reference: Any, shapes: Any, dtype: str) -> None:
    arrays, tensors = _inputs(shapes, dtype)
    out = function(*tensors)
    _compare(out, reference(*arrays), dtype)
    if not out.stop_gradient:
        out.backward(out.detach())
        _compare(tensors[0].grad, _kept(reference, arrays), dtype)


def _kept(reference: Any, arrays: list[Any]) -> Any:
    """The first input, with zeros for the elements that the result lacks."""
    numbers = np.arange(1, arrays[0].size + 1).reshape(arrays[0].shape)
    seen = reference(numbers, *map(np.zeros_like, arrays[1:]))
    return arrays[0] * np.isin(numbers, seen)


def _derivatives(function: Any, reference: Any, shapes: Any) -> None:
    arrays, tensors = _inputs(shapes, 'float32')
    y, x = function(*tensors) ** 4, _kept(reference, arrays)
    for order, expected in enumerate([4 * x**3, 12 * x**2, 24 * x], 1):
        (y,) = paddle.grad(y, tensors[0], create_graph=order < 3)
        np.testing.assert_allclose(y.numpy(), expected, 1e-5)


def _auto_cast(function: Any, reference: Any, shapes: Any) -> None:
    arrays, tensors = _inputs(shapes, 'float32')
    for level, promote in itertools.product(['O1', 'O2'], [True, False]):
        with paddle.amp.auto_cast(level=level, use_promote=promote):
            out, stock = function(*tensors), paddle.concat(tensors[:1])
        _compare(out, reference(*arrays), dtype_name(stock))


class _Calling(paddle.nn.Layer):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: Any) -> Any:
        return self.function(*inputs)


def _to_static(function: Any, reference: Any, shapes: Any) -> None:
    compiled = paddle.jit.to_static(_Calling(function), full_graph=True)
    _values(lambda *inputs: compiled(inputs), reference, shapes, 'float32')


def check() -> bool:
    """Print a line for each check on the current device; did all pass?"""
    checks: dict[str, Any] = {
        dtype: functools.partial(_values, dtype=dtype) for dtype in DTYPES
    }
    checks['derivatives to the third order'] = _derivatives
    checks |= {'auto_cast': _auto_cast, 'to_static': _to_static}
    print(f'Paddle {paddle.__version__} on {paddle.get_device()}')
    failed = 0
    for operator, name in itertools.product(_CASES, checks):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter('ignore')
                for case in _CASES[operator]:
                    checks[name](*case)
        except Exception as error:
            failed += 1
            reason = ' '.join(f'{type(error).__name__}: {error}'.split())
            print(f'FAILED  {operator}, {name}: {reason[:300]}', flush=True)
        else:
            print(f'ok      {operator}, {name}', flush=True)
    return not failed
