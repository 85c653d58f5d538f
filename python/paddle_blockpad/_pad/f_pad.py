"""Constant padding through F.pad, on the layers' code.

A call that stock answers keeps stock's axis order and fill. Stock runs its
pad3d op on a pair for each spatial axis, and its pad op on any other list.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from paddle import in_dynamic_mode

from .._paddle.graph_size import one_op
from .._paddle.releases import release
from .._paddle.tensors import dtype_name, kind_of
from ..native import chosen
from .arguments import FORMATS, by_axis, is_channels_last, read_padding
from .dispatch import pad_axes
from .fill import read_fill
from .originals import ORIGINALS, stock_compat_pad, stock_pad

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Fill, Padding, Size


def pad(
    x: Tensor,
    pad: Padding,
    mode: str = 'constant',
    value: Fill = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: object = True,
    name: str | None = None,
) -> Tensor:
    if isinstance(pad_from_left_axis, str) and release.sixth_argument_is_name:
        name = pad_from_left_axis
    if mode == 'constant':
        out = _constant(x, pad, value, data_format, pad_from_left_axis, name)
        if out is not None:
            return out
    # Leave out a missing format, because its default differs between releases.
    given = () if data_format is None else (data_format,)
    return stock_pad(x, pad, mode, value, *given, name=name)


def compat_pad(
    input: Tensor, pad: Padding, mode: str = 'constant', value: Fill = 0.0
) -> Tensor:
    """paddle.compat.nn.functional.pad, whose pairs start at the last axis."""
    if mode == 'constant':
        if (out := _constant(input, pad, value, None, False, None)) is not None:
            return out
    return stock_compat_pad(input, pad, mode, value)


compat_pad.__qualname__ = 'pad'  # For Python's message on a wrong keyword.
# Each function of Paddle's, and the one that install() redirects it to.
ROUTES = {own: ours for own, ours in zip(ORIGINALS, (pad, compat_pad)) if own}


def _constant(
    x: Tensor,
    pad: Any,
    value: Fill,
    data_format: str | None,
    pad_from_left_axis: object,
    name: str | None,
) -> Tensor | None:
    """None for an input that is left to stock."""
    if (kernel := chosen.kernel) and in_dynamic_mode():
        # The usual call needs no check in Python; the kernel declines others.
        out = kernel.f_pad(x, pad, value, data_format, pad_from_left_axis)
        if out is not None:
            return out
    if kind_of(x) != 'dense' or x.ndim == 0:
        return None
    rank, listed = x.ndim, isinstance(pad, (list, tuple))
    from_left = release.pads_from_left_axis(pad_from_left_axis)
    options = rank, listed, data_format, from_left
    with one_op():
        if listed and set(map(type, pad)) == {int}:
            amounts, pad3d_format = _read_ints(*options, *pad)
        else:
            amounts, pad3d_format = _read(*options, pad)
        op = 'pad' if listed and not pad3d_format else 'pad3d'
        # Stock's pad3d lets a crop remove fill from the opposite side.
        strict = op == 'pad'
        fill = read_fill(value, x, op)
        return pad_axes(x, amounts, fill, pad3d_format, name, strict, op)


def _read(
    rank: int, listed: bool, data_format: str | None, from_left: bool, pad: Any
) -> tuple[Amounts, str | None]:
    """Return a pair of amounts for each axis, and the data format if stock
    Paddle would run its pad3d op for this call."""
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
        return by_axis(amounts, rank, last), FORMATS[count][last]
    if count < rank or not from_left:
        amounts = by_axis(amounts, rank, False)
    return amounts, None


@functools.lru_cache(maxsize=1024)
def _read_ints(*arguments: Any) -> tuple[list[int], str | None]:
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
