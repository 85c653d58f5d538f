"""What the ZeroPad layers accept as `padding` and `data_format`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .primitives import _describe_type, _dtype_name, _tensor_kind

if TYPE_CHECKING:
    from paddle import Tensor

_ZERO_PAD_FORMATS = {
    1: ('NCL', 'NLC'),
    2: ('NCHW', 'NHWC'),
    3: ('NCDHW', 'NDHWC'),
}


def _is_channels_last(data_format: str | None, n_dim: int) -> bool:
    first, last = _ZERO_PAD_FORMATS[n_dim]
    given = data_format.upper() if isinstance(data_format, str) else data_format
    if given not in (first, last, None):
        raise ValueError(
            f"data_format of ZeroPad{n_dim}D must be '{first}' or '{last}', "
            f'but got {data_format!r}.'
        )
    return given == last


def _read_amount_tensor(t: Tensor, label: str, n_dim: int) -> Any:
    """The values of t: ints if it has them, 0-D tensors in a graph."""
    if not _dtype_name(t).startswith(('int', 'uint')):
        raise TypeError(
            f'{label} must hold integers, but got dtype {_dtype_name(t)}.'
        )
    if len(t.shape) > 1:
        raise ValueError(
            f'{label} must be 0-D or 1-D, but got shape {list(t.shape)}.'
        )
    if isinstance(t, paddle.base.core.eager.Tensor):
        return t.tolist()
    t = t.astype('int64')
    if len(t.shape) == 0:
        return t
    if t.shape[0] == -1:
        t = t.reshape([2 * n_dim])
    return [t[i] for i in range(t.shape[0])]


def _read_amount(amount: Any, label: str, n_dim: int) -> Any:
    is_tensor = _tensor_kind(amount) == 'dense'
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
            f'{label} must be an integer, but got {_describe_type(amount)}.'
        )
    # The pad op wraps its amounts to 32 bits (2.6 to 3.2).
    if isinstance(amount, int) and abs(amount) >= 2**31:
        raise ValueError(
            f'{label} must be below 2**31 in size, but got {amount}.'
        )
    return amount


def _read_padding(padding: Any, n_dim: int) -> list[Any]:
    """Any form of `padding` as a checked, flat list of amounts."""
    if _tensor_kind(padding) == 'dense':
        padding = _read_amount_tensor(padding, 'padding', n_dim)
    elif isinstance(padding, np.ndarray):
        if padding.ndim > 1:
            raise ValueError(
                'padding must be 0-D or 1-D, but got shape '
                f'{list(padding.shape)}.'
            )
        padding = padding.tolist()
    if not isinstance(padding, (list, tuple)):
        return [_read_amount(padding, 'padding', n_dim)] * (2 * n_dim)
    amounts = [
        _read_amount(amount, f'padding[{i}]', n_dim)
        for i, amount in enumerate(padding)
    ]
    if len(amounts) % 2:
        raise ValueError(
            'padding must hold (before, after) pairs, so an even number of '
            f'amounts, but got {len(amounts)}.'
        )
    return amounts


def _check_zero_pad_args(
    padding: Any, data_format: str | None, n_dim: int
) -> Any:
    """Check a layer's arguments, and return the padding for it to keep."""
    _is_channels_last(data_format, n_dim)
    amounts = _read_padding(padding, n_dim)
    as_given = (list, tuple, paddle.base.core.eager.Tensor)
    return padding if isinstance(padding, as_given) else amounts


def _amounts_by_axis(
    rank: int, data_format: str | None, n_dim: int, padding: Any
) -> list[Any]:
    """(before, after) for every axis of the input, flat, first axis first."""
    amounts = _read_padding(padding, n_dim)
    skipped = 1 if _is_channels_last(data_format, n_dim) else 0
    needed = max(len(amounts) // 2 + skipped, 1)
    if rank < needed:
        raise ValueError(
            f'x must have at least {needed} axes for {len(amounts) // 2} '
            f'pairs of padding in data_format {data_format!r}, but got {rank}.'
        )
    pairs = range(len(amounts) - 2, -1, -2)
    flat = [a for i in pairs for a in amounts[i : i + 2]] + [0, 0] * skipped
    return [0] * (2 * rank - len(flat)) + flat


@functools.lru_cache(maxsize=1024)
def _int_amounts_by_axis(
    rank: int, data_format: str, n_dim: int, *padding: int
) -> list[int]:
    # Checking the arguments costs more than padding a small tensor.
    return _amounts_by_axis(rank, data_format, n_dim, padding)


def _zero_pad_operands(
    x: Any, input: Any, padding: Any, data_format: str, n_dim: int
) -> tuple[Tensor, list[Any]]:
    """The checked input, and the amounts for each of its axes."""
    if input is not None:
        if x is not None:
            raise ValueError("Pass 'x' or its alias 'input', but not both.")
        x = input
    if _tensor_kind(x) != 'dense':
        raise TypeError(
            f'x must be a dense Tensor, but got {_describe_type(x)}.'
        )
    rank = len(x.shape)
    if type(padding) in (list, tuple) and set(map(type, padding)) == {int}:
        return x, _int_amounts_by_axis(rank, data_format, n_dim, *padding)
    return x, _amounts_by_axis(rank, data_format, n_dim, padding)


def _cropped_size(size: Any, axis: int, front: Any, back: Any) -> Any:
    kept = size - front - back
    if not isinstance(kept, int):
        # slice would clamp a crop that exceeds the axis. This reshape fails.
        return kept.reshape([1 + (kept < 0).astype('int64')]).reshape([])
    if kept < 0:
        raise ValueError(
            f'padding crops {front} + {back} elements from axis {axis} of x, '
            f'but it can crop at most the {size} that the axis has.'
        )
    return kept
