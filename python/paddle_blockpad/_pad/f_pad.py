"""Our replacement for F.pad. Its constant mode uses the ZeroPad layers' code.

Any call that works in Paddle's own F.pad must pad the same axes with the same
value here. Paddle runs one of two ops, which differ in details, so this module
works out which op Paddle would run:

- pad3d, for a list with one (before, after) pair for each spatial axis;
- pad, for any other list.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from paddle import in_dynamic_mode

from .._paddle.graph_size import counted_as_one_op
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
    """Pad x as Paddle's F.pad does. After install(), F.pad calls this."""
    if isinstance(pad_from_left_axis, str) and release.sixth_argument_is_name:
        name = pad_from_left_axis
    if mode == 'constant':
        out = _constant(x, pad, value, data_format, pad_from_left_axis, name)
        if out is not None:
            return out
    # If the caller gave no data_format, do not pass one on, because its default
    # value differs between Paddle's releases.
    given = () if data_format is None else (data_format,)
    return stock_pad(x, pad, mode, value, *given, name=name)


def compat_pad(
    input: Tensor, pad: Padding, mode: str = 'constant', value: Fill = 0.0
) -> Tensor:
    """Pad as paddle.compat's pad does.

    As in PyTorch, the first pair in `pad` is for the last axis. install()
    redirects paddle.compat's pad to this function.
    """
    if mode == 'constant':
        if (out := _constant(input, pad, value, None, False, None)) is not None:
            return out
    return stock_compat_pad(input, pad, mode, value)


# Users call this function as `pad`. Rename it, so that Python's error for a
# wrong keyword argument says "pad()" and not "compat_pad()".
compat_pad.__qualname__ = 'pad'
# {Paddle's function: our replacement}, for install(). The keys are F.pad and,
# from Paddle 3.3 on, paddle.compat's pad.
ROUTES = {own: ours for own, ours in zip(ORIGINALS, (pad, compat_pad)) if own}


def _constant(
    x: Tensor,
    pad: Any,
    value: Fill,
    data_format: str | None,
    pad_from_left_axis: object,
    name: str | None,
) -> Tensor | None:
    """Return x padded with a constant, or None to leave the call to Paddle."""
    if (extension := chosen.extension) and in_dynamic_mode():
        # Try the C++ extension before checking the arguments in Python, to save
        # time. It does its own checks, and returns None for a call that it does
        # not handle. The Python code below then takes over.
        out = extension.f_pad(x, pad, value, data_format, pad_from_left_axis)
        if out is not None:
            return out
    if kind_of(x) != 'dense' or x.ndim == 0:
        return None
    rank, listed = x.ndim, isinstance(pad, (list, tuple))
    from_left = release.pads_from_left_axis(pad_from_left_axis)
    options = rank, listed, data_format, from_left
    with counted_as_one_op():
        if listed and set(map(type, pad)) == {int}:
            amounts, pad3d_format = _read_ints(*options, *pad)
        else:
            amounts, pad3d_format = _read(*options, pad)
        op = 'pad' if listed and not pad3d_format else 'pad3d'
        # Check negative amounts as Paddle's op would. For example, take the
        # amounts (before=-5, after=4) on an axis of size 3. The pad op is
        # strict: it raises, because it cannot remove 5 of 3 elements. The
        # pad3d op returns 3 - 5 + 4 = 2 padding values.
        strict = op == 'pad'
        fill = read_fill(value, x, op)
        return pad_axes(x, amounts, fill, pad3d_format, name, strict, op)


def _read(
    rank: int, listed: bool, data_format: str | None, from_left: bool, pad: Any
) -> tuple[Amounts, str | None]:
    """Read the `pad` argument of F.pad, and return (amounts, pad3d_format).

    `amounts` has a (before, after) pair for each axis of x. If `pad` has one
    pair for each spatial axis, Paddle's own F.pad would run its pad3d op, and
    `pad3d_format` is the data format, such as 'NCHW'. Otherwise it is None.

    `listed` says whether the user gave `pad` as a list or tuple.
    """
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
    # Cache this, because reading the arguments takes longer than padding a
    # small tensor.
    rank, listed, data_format, from_left, *pad = arguments
    return _read(rank, listed, data_format, from_left, pad)


def _as_stock_reads(amount: Any) -> Size:
    """Convert one item of F.pad's `pad` list as Paddle's own F.pad does.

    A tensor of shape [1] counts as a single number, and a float tensor is
    truncated to an integer.
    """
    if kind_of(amount) == 'dense' and list(amount.shape) in ([], [1]):
        if 'int' not in dtype_name(amount):
            amount = amount.astype('int64')
        return amount.reshape([]) if amount.ndim else amount
    return release.plain_amount(amount)
