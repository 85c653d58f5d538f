"""What install(pad=True) puts in the place of paddle.nn.functional.pad.

A constant padding whose answer is beyond doubt runs on the layers' code. Every
other call goes to Paddle's function as it came.
"""

from __future__ import annotations

import functools
import math
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .arguments.padding import FORMATS, by_axis, check_crops, read_padding
from .compat import RELEASE, autocast, private
from .compat.tensors import dtype_name, kind_of
from .functions import pad_axes

if TYPE_CHECKING:
    from paddle import Tensor

stock_pad = private.stock_pad  # Looked up before install() replaces it.
_DEFAULT_FORMAT = 'NCHW' if RELEASE < (3, 0) else None
_FLOAT32_MAX = float(np.finfo('float32').max)


def _fill(value: Any, x: Tensor) -> float | None:
    """The value, if all of Paddle's ops make the same element of it."""
    if not isinstance(value, numbers.Real):
        raise TypeError
    if value == 0 and math.copysign(1, value) > 0:
        return None
    dtype, fill = dtype_name(x), float(value)
    if _FLOAT32_MAX < abs(fill) < math.inf:
        raise ValueError
    # Some ops round the value to float32 on its way, on some releases.
    rounded = float(np.float32(fill))
    if dtype in ('float64', 'complex128'):
        sure = rounded == fill or math.isnan(fill)
    elif dtype == 'bool':
        sure = fill == 1
    elif 'int' in dtype:
        limits = np.iinfo(dtype)
        sure = rounded == value and limits.min <= fill <= limits.max
        sure = sure and fill.is_integer()
    else:
        sure = True
    if not sure:
        raise ValueError
    return rounded


def _read(
    x: Any,
    pad: Any,
    mode: str = 'constant',
    value: Any = 0.0,
    data_format: str | None = _DEFAULT_FORMAT,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> tuple[Tensor, list[Any], bool, float | None]:
    """The arguments for pad_axes. In doubt, a TypeError or a ValueError."""
    if mode != 'constant' or kind_of(x) != 'dense' or 0 in x.shape:
        raise ValueError
    rank, listed = x.ndim, isinstance(pad, (list, tuple))
    if not listed and len(getattr(pad, 'shape', ())) != 1:
        raise TypeError
    if RELEASE < (3, 0) and pad_from_left_axis is not True:
        raise TypeError  # There, this position is the name's.
    plain = listed and len(pad) % 2 == 0 and set(map(type, pad)) == {int}
    plain = plain and max(map(abs, pad)) < 2**31
    amounts = list(pad) if plain else read_padding(pad, rank - 2)
    count = len(amounts) // 2
    if count == rank - 2 and count in FORMATS:  # Stock runs pad3d.
        layout = FORMATS[count][0] if data_format is None else data_format
        last = bool(FORMATS[count].index(str.upper(layout)))
        amounts = by_axis(amounts, rank, last)
        if paddle.in_dynamic_mode() and min(amounts) < 0:
            check_crops(x, amounts)
        return x, amounts, last, _fill(value, x)
    # Stock runs the pad op, which cannot crop and knows no data_format.
    short = count < rank and count != rank - 2 and RELEASE >= (3, 0)
    if not plain or min(amounts) < 0 or not (count == rank or short):
        raise ValueError
    if short or not pad_from_left_axis:
        amounts = by_axis(amounts, rank, False)
    last = rank > 2 and amounts[-2:] == [0, 0] != amounts[2:4]
    return x, amounts, last, _fill(value, x)


@functools.wraps(stock_pad)
def pad(*args: Any, **kwargs: Any) -> Tensor:
    # A custom op list of auto_cast may name stock's op. A graph needs our forms
    # all the same, to be right when it is served.
    if not (paddle.in_dynamic_mode() and autocast.is_on()):
        try:
            call = _read(*args, **kwargs)
        except (TypeError, ValueError):
            pass
        else:
            return pad_axes(*call, strict=False)
    return stock_pad(*args, **kwargs)
