"""Read and check the `padding` and `data_format` of a pad."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from .._paddle import graph
from .._paddle.tensors import (
    check_dense,
    describe,
    dtype_name,
    is_eager,
    kind_of,
)
from .amounts import pair_of

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Amounts, Padding, Size


# For each number of spatial axes, this has the channels-first format and the
# channels-last format.
FORMATS = {1: ('NCL', 'NLC'), 2: ('NCHW', 'NHWC'), 3: ('NCDHW', 'NDHWC')}
# This maps (number of spatial axes, data format) to the number of trailing axes
# that a ZeroPad layer skips. That is 1 for a channels-last format such as
# 'NHWC', because the channel axis is not padded, and 0 otherwise.
SKIPPED_AXES = {
    (n_dim, name): last
    for n_dim, names in FORMATS.items()
    for last, name in enumerate(names)
}


def is_channels_last(data_format: str | None, n_dim: int) -> bool:
    first, last = FORMATS[n_dim]
    given = data_format.upper() if isinstance(data_format, str) else data_format
    if given not in (first, last, None):
        raise ValueError(
            f"data_format of a {n_dim}-D pad must be '{first}' or '{last}', "
            f'but got {data_format!r}.'
        )
    return given == last


def _read_amount_tensor(t: Tensor, label: str, n_dim: int) -> Size | Amounts:
    """Return the padding amounts that the 0-D or 1-D tensor `t` holds.

    A 0-D tensor gives one amount, and a 1-D tensor gives a list. An amount is
    an int if its value is known now, and otherwise a 0-D tensor of the graph.
    """
    if not dtype_name(t).startswith(('int', 'uint')):
        raise TypeError(
            f'{label} must hold integers, but got dtype {dtype_name(t)}.'
        )
    if len(t.shape) > 1:
        raise ValueError(
            f'{label} must be 0-D or 1-D, but got shape {list(t.shape)}.'
        )
    if is_eager(t):
        return t.tolist()
    if -1 not in t.shape and (value := graph.known_value(t)) is not None:
        return np.full(t.shape, int(value)).tolist()
    t = t.astype('int64')
    if len(t.shape) == 0:
        return t
    if t.shape[0] == -1:
        t = t.reshape([2 * n_dim])
    return [t[i] for i in range(t.shape[0])]


def _read_amount(amount: Any, label: str, n_dim: int) -> Size:
    if isinstance(amount, (list, tuple)):
        raise TypeError(
            f'{label} must be an integer, but got {describe(amount)}. Give the '
            'pairs in one flat list, such as [left, right, top, bottom], and '
            'not nested as for numpy.pad.'
        )
    is_tensor = kind_of(amount) == 'dense'
    if is_tensor or isinstance(amount, (np.ndarray, np.integer)):
        if len(amount.shape) != 0:
            raise ValueError(
                f'{label} must be 0-D, but got shape {list(amount.shape)}.'
            )
        if not is_tensor:
            return _read_amount(amount.item(), label, n_dim)
        amount = _read_amount_tensor(amount, label, n_dim)
    elif isinstance(amount, bool) or not isinstance(amount, int):
        raise TypeError(
            f'{label} must be an integer, but got {describe(amount)}.'
        )
    # Refuse an amount whose absolute value is 2**31 or more, because the pad op
    # would truncate it to 32 bits (Paddle 2.6 to 3.2).
    if isinstance(amount, int) and abs(amount) >= 2**31:
        raise ValueError(
            f'{label} must be below 2**31 in size, but got {amount}.'
        )
    return amount


def read_padding(
    padding: Padding, n_dim: int, label: str = 'padding'
) -> Amounts:
    """Check the user's `padding`, and return it as a flat list.

    The list holds (before, after) pairs. A single number is repeated for both
    sides of `n_dim` axes, so 1 with n_dim=2 gives [1, 1, 1, 1].
    """
    if kind_of(padding) == 'dense':
        padding = _read_amount_tensor(padding, label, n_dim)
    elif isinstance(padding, np.ndarray):
        if padding.ndim > 1:
            raise ValueError(
                f'{label} must be 0-D or 1-D, but got shape '
                f'{list(padding.shape)}.'
            )
        padding = padding.tolist()
    if not isinstance(padding, (list, tuple)):
        return [_read_amount(padding, label, n_dim)] * (2 * n_dim)
    amounts = [
        _read_amount(amount, f'{label}[{i}]', n_dim)
        for i, amount in enumerate(padding)
    ]
    if len(amounts) % 2:
        raise ValueError(
            f'{label} must hold (before, after) pairs, so an even number of '
            f'amounts, but got {len(amounts)}.'
        )
    return amounts


def checked_padding(
    padding: Padding, data_format: str | None, n_dim: int
) -> Any:
    """Check a ZeroPad layer's constructor arguments, and return its padding.

    A list, a tuple or an eager tensor is returned unchanged. Anything else,
    such as an int, is converted to a flat list of amounts.
    """
    is_channels_last(data_format, n_dim)
    amounts = read_padding(padding, n_dim)
    as_given = isinstance(padding, (list, tuple)) or is_eager(padding)
    return padding if as_given else amounts


def by_axis(amounts: Amounts, rank: int, channels_last: bool) -> Amounts:
    """Reorder a layer's amounts into one pair for each axis of the input.

    A layer's first pair is for the last axis, or for the axis before it if the
    channels are last. The result starts at the first axis, and has zeros for
    the axes that are not padded. For example, [1, 2, 3, 4] at rank 3 with the
    channels first gives [0, 0, 3, 4, 1, 2].
    """
    pairs = range(len(amounts) - 2, -1, -2)
    flat = [a for i in pairs for a in amounts[i : i + 2]]
    flat += [0, 0] * channels_last
    return [0] * (2 * rank - len(flat)) + flat


def _read(
    rank: int, data_format: str | None, n_dim: int, padding: Padding
) -> tuple[Amounts, str | None]:
    amounts = read_padding(padding, n_dim)
    channels_last = is_channels_last(data_format, n_dim)
    pairs = len(amounts) // 2
    needed = max(pairs + channels_last, 1)
    if rank < needed:
        raise ValueError(
            f'x must have at least {needed} axes for {pairs} pairs of padding '
            f'in data_format {data_format!r}, but got {rank}.'
        )
    spatial = pairs == n_dim == rank - 2
    pad3d_format = FORMATS[n_dim][channels_last] if spatial else None
    return by_axis(amounts, rank, channels_last), pad3d_format


@functools.lru_cache(maxsize=1024)
def _read_ints(
    rank: int, data_format: str, n_dim: int, *padding: int
) -> tuple[list[int], str | None]:
    # Cache this, because checking takes longer than padding a small tensor.
    return _read(rank, data_format, n_dim, padding)


def read_call(
    x: Tensor, padding: Padding, data_format: str, n_dim: int
) -> tuple[Amounts, str | None]:
    """Check the arguments of a ZeroPad layer, and return (amounts, format).

    `amounts` is a flat list with a (before, after) pair for each axis of x.

    `format` tells the caller which op Paddle's own layer would run for these
    arguments. It is a data format such as 'NCHW' for the pad3d op, and None for
    the pad op.
    """
    check_dense(x, 'x')
    if isinstance(padding, (list, tuple)) and set(map(type, padding)) == {int}:
        return _read_ints(len(x.shape), data_format, n_dim, *padding)
    return _read(x.ndim, data_format, n_dim, padding)


def check_crops(x: Tensor, amounts: Amounts, strict: bool) -> None:
    """Raise ValueError if negative amounts crop more than an axis has.

    If `strict` is false, padding on one side may make up for a crop on the
    other. For example, (before, after) = (-5, 4) on an axis of size 3 is then
    allowed, because 3 - 5 + 4 >= 0. If `strict` is true, it raises, because
    5 > 3.

    An axis of unknown size is not checked.
    """
    for axis, size in enumerate(x.shape):
        pair = pair_of(amounts, axis)
        known = [a if isinstance(a, int) else 2**31 for a in pair]
        front, back = (max(-a, 0) for a in known)
        if 0 <= size < (front + back if strict else -sum(known)):
            raise ValueError(
                f'padding crops {front} + {back} elements from axis {axis} of '
                f'x, but it can crop at most the {size} that the axis has.'
            )
