"""Constant padding through F.pad, on the layers' code.

A call that stock answers keeps stock's axis order and fill. Stock runs its
pad3d op on a pair for each spatial axis, and its pad op on any other list.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .._paddle import autocast, graph, private
from .._paddle.redirect import copy_of
from .._paddle.releases import release
from .._paddle.sizes import is_zero
from .._paddle.tensors import describe, dtype_name, is_eager, kind_of
from .arguments import FORMATS, by_axis, is_channels_last, read_padding
from .dispatch import pad_axes

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Padding, Size


stock_pad = copy_of(private.f_pad)
_compat_pad = release.has_compat_pad and private.optional(
    'compat_pad', "paddle.compat's pad stays Paddle's own"
)
stock_compat_pad: Any = _compat_pad and copy_of(_compat_pad)


def pad(
    x: Tensor, pad: Padding, mode: str = 'constant', *args: Any, **kwargs: Any
) -> Tensor:
    if _is_ours(x, mode):
        return _constant(x, pad, *args, **kwargs)
    return stock_pad(x, pad, mode, *args, **kwargs)


def compat_pad(
    input: Tensor, pad: Padding, mode: str = 'constant', value: Fill = 0.0
) -> Tensor:
    """paddle.compat.nn.functional.pad, whose pairs start at the last axis."""
    if _is_ours(input, mode):
        return _constant(input, pad, value, pad_from_left_axis=False)
    return stock_compat_pad(input, pad, mode, value)


# Each function of Paddle's, and the one that install() redirects it to.
ROUTES: dict[Any, Any] = {private.f_pad: pad}
if _compat_pad:
    ROUTES[_compat_pad] = compat_pad


def _is_ours(x: Tensor, mode: str) -> bool:
    return mode == 'constant' and kind_of(x) == 'dense' and x.ndim > 0


def _constant(
    x: Tensor,
    pad: Any,
    value: Fill = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: object = True,
    name: str | None = None,
) -> Tensor:
    rank, listed = x.ndim, isinstance(pad, (list, tuple))
    from_left = release.pads_from_left_axis(pad_from_left_axis)
    options = rank, listed, data_format, from_left
    if listed and set(map(type, pad)) == {int}:
        amounts, last, op = _read_ints(*options, *pad)
    else:
        amounts, last, op = _read(*options, pad)
    # Stock's pad3d lets a crop reach into the fill opposite.
    call = amounts, last, _fill(value, x, op), op != 'pad3d'
    if not autocast.is_on():
        return pad_axes(x, *call)
    x = autocast.cast(x, op)
    with autocast.suspended():
        return pad_axes(x, *call)


def _read(
    rank: int, listed: bool, data_format: str | None, from_left: bool, pad: Any
) -> tuple[Amounts, bool, str]:
    """The amounts for each axis, whether channels are last, and stock's op."""
    n_dim = rank - 2 if rank > 2 else rank
    if isinstance(pad, Iterable) and not kind_of(pad):
        if getattr(pad, 'ndim', 1) == 1:
            pad = list(map(_as_stock_reads, pad))
    if listed and len(pad) != 2 * rank:
        pad, from_left = release.listed_amounts(pad, rank), False
    amounts = read_padding(pad, n_dim, 'pad')
    count = len(amounts) // 2
    if count > rank:
        raise ValueError(
            f'pad must hold at most {rank} pairs, one for each axis of x, but '
            f'got {count}.'
        )
    if count == rank - 2 and count in FORMATS:
        last = is_channels_last(data_format, count)
        return by_axis(amounts, rank, last), last, 'pad3d'
    if count < rank or not from_left:
        amounts = by_axis(amounts, rank, False)
    second, final = (
        all(map(is_zero, pair)) for pair in (amounts[2:4], amounts[-2:])
    )
    return amounts, final and not second, 'pad' if listed else 'pad3d'


@functools.lru_cache(maxsize=1024)
def _read_ints(*arguments: Any) -> tuple[list[int], bool, str]:
    # Reading the arguments costs more than padding a small tensor.
    rank, listed, data_format, from_left, *pad = arguments
    return _read(rank, listed, data_format, from_left, pad)


def _as_stock_reads(amount: Any) -> Size:
    """Stock takes some amounts that the layers refuse, and truncates them."""
    if kind_of(amount) == 'dense' and list(amount.shape) in ([], [1]):
        if 'int' not in dtype_name(amount):
            amount = amount.astype('int64')
        return amount.reshape([]) if amount.ndim else amount
    return release.plain_amount(amount)


def _fill(value: Any, x: Tensor, op: str) -> Fill | None:
    """The element that stock's op makes of the value; None for a plain zero."""
    in_graph = not paddle.in_dynamic_mode()
    # In a graph, the pad op keeps the value in a float32 attribute.
    rounds = in_graph if op == 'pad' else release.pad3d_rounds_its_fill
    if kind_of(value) == 'dense' and not is_eager(value):
        if not set(value.shape) <= {1, -1}:
            raise ValueError(
                f'value must have one element, but got shape {value.shape}.'
            )
        value = graph.detached(value).reshape([1])
        return value.astype('float32') if rounds else value
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise TypeError(
            'value must be a real number, or a Tensor of one, but got '
            f'{describe(value)}.'
        ) from None
    if number == 0 and math.copysign(1, number) > 0:
        return None
    dtype = dtype_name(x)
    with np.errstate(all='ignore'):
        element = np.array(number, 'float32' if rounds else 'float64')
        if dtype != 'bfloat16' and 'complex' not in dtype:  # Else `full` does.
            element = element.astype(dtype)
    return float(element)
