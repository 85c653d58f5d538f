"""The checks on what a BlockDiag is cut from, and on what it meets."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._block_diag.arguments import inexact
from .._paddle.sizes import broadcast_shapes
from .._paddle.tensors import check_dense, describe, is_integer, kind_of

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    from .._paddle.types import Shape


def read_sizes(M: Tensor, sizes: Any) -> list[tuple[int, int]]:
    """The arguments of from_dense, as the (h, w) of each block."""
    check_dense(M, 'M')
    listed, pairs = getattr(sizes, 'tolist', lambda: sizes)(), []
    if not isinstance(listed, Iterable):
        raise TypeError(
            'sizes must list the size of each block, such as [32, 32], but got '
            f'{listed!r}.'
        )
    for i, size in enumerate(listed):
        pair = tuple(size) if hasattr(size, '__len__') else (size, size)
        if not all(map(is_integer, pair)):
            raise TypeError(f'sizes[{i}] must hold integers, but got {size!r}.')
        if len(pair) != 2 or min(pair) < 0:
            raise ValueError(
                f'sizes[{i}] must be one size or two, and not negative, but '
                f'got {size!r}.'
            )
        pairs.append((int(pair[0]), int(pair[1])))
    pairs = pairs or [(0, 0)]
    if (shape := list(map(sum, zip(*pairs)))) != list(M.shape):
        raise ValueError(
            f'sizes add up to {shape}, but M has shape {list(M.shape)}.'
        )
    return pairs


def is_number(c: object) -> bool:
    return isinstance(c, (numbers.Complex, np.bool_))


def check_scalar(c: Any, verb: str, hint: str) -> None:
    dense = kind_of(c) == 'dense'
    if not (is_number(c) or (dense and c.ndim == 0)):
        got = f'a Tensor of shape {list(c.shape)}' if dense else describe(c)
        raise TypeError(
            f'A BlockDiag is {verb} by a number or a 0-D Tensor, but got '
            f'{got}. {hint}'
        )


def refuse_tensor(symbol: str, other: object) -> None:
    """A tensor would take the operation over, and fail obscurely."""
    if kind_of(other):
        raise TypeError(
            f'The other side of {symbol} must be a BlockDiag, but got a '
            'Tensor. Use add_diagonal, BlockDiag.from_dense or to_dense.'
        )


def check_diagonal(d: Any, size: int) -> None:
    if is_number(d):
        return
    if kind_of(d) != 'dense':
        raise TypeError(
            f'd must be a number or a dense Tensor, but got {describe(d)}.'
        )
    if list(d.shape) not in ([], [size], [-1]):
        raise ValueError(
            f'd must have shape [] or [{size}], but got {list(d.shape)}.'
        )


def read_number(c: Any, dtype: str) -> tuple[complex, str]:
    """c as a Python number, and the dtype of its sum or product with this one.

    As in NumPy, a Python number changes the kind of dtype, not the width.
    Paddle would read a NumPy uint16 as a bfloat16.
    """
    if isinstance(c, (bool, np.bool_)):
        return bool(c), dtype
    if isinstance(c, numbers.Integral) and dtype != inexact(dtype):
        dtype = 'int64' if dtype == 'bool' else dtype
        if not np.iinfo(dtype).min <= int(c) <= np.iinfo(dtype).max:
            raise ValueError(
                f'The number must fit into {dtype}, the dtype of the result, '
                f'but got {c}.'
            )
        return int(c), dtype
    dtype = inexact(dtype)
    if isinstance(c, numbers.Real):
        return float(c), dtype
    wide = dtype in ('float64', 'complex128')
    return complex(c), 'complex128' if wide else 'complex64'


def check_batch(name: str, shape: Sequence[int], own: list[int]) -> None:
    try:
        broadcast_shapes(list(shape)[:-2], own[:-2])
    except ValueError:
        raise ValueError(
            f'The leading axes of {name} must broadcast with those of a '
            f'BlockDiag of shape {own}, but got shape {list(shape)}.'
        ) from None


def check_operand(x: Tensor, name: str, own: list[int], rows: bool) -> None:
    """x is right of a matrix of shape `own`, or left of it with its `rows`."""
    check_dense(x, name)
    shape, size = x.shape, own[-1 - rows]
    axis = max(len(shape) - 2 + rows, 0)
    if not shape or shape[axis] not in (size, -1):
        raise ValueError(
            f'{name} must have size {size} on axis {axis}, to fit a matrix of '
            f'shape {own}, but got shape {list(shape)}.'
        )
    if len(own) > 2:
        check_batch(name, shape, own)


def can_multiply(left: Shape, right: Shape) -> bool:
    return left[1] == right[0]


def check_fit(
    fit: Callable[[Shape, Shape], bool],
    symbol: str,
    ours: Iterable[tuple[int, Shape]],
    theirs: Iterable[tuple[int, Shape]],
) -> None:
    """Each side gives the number and the (h, w) of its blocks, in order."""
    for a, b in itertools.zip_longest(ours, theirs):
        if not (a and b):
            raise ValueError(
                f'Block {(a or b)[0]} is on one side of {symbol} only.'
            )
        (i, left), (_, right) = a, b
        if not fit(left, right):
            raise ValueError(
                f'Block {i} has the sizes {list(left)} and {list(right)}, '
                f'which do not fit in {symbol}.'
            )
