"""Mixed precision, which casts the inputs of each op by that op's name.

One operator here is many ops, some in a wider dtype on purpose. So its inputs
are cast once, as those of stock's ops would be, and then nothing more is.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import paddle

from . import private
from .private import C_ops
from .tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from collections.abc import Iterator

    from paddle import Tensor


def _state() -> Any:
    get = private.optional('amp_state', 'auto_cast may give other dtypes')
    return get and get()


def is_on() -> bool:
    state = _state()
    return state is not None and int(state._amp_level) != 0


def cast(x: Tensor) -> Tensor:
    """The default op lists treat reshape as they do pad, pad3d and concat."""
    if 'float' not in dtype_name(x):
        return x
    if paddle.in_dynamic_mode():
        return C_ops.reshape(x, x.shape)  # A view, unless it is cast.
    return as_dtype(x, dtype_name(paddle.zeros([1], x.dtype).reshape([1])))


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """auto_cast(enable=False), which takes longer than several small pads."""
    if not is_on():
        yield
        return
    state = _state()
    level, state._amp_level = state._amp_level, type(state._amp_level)(0)
    try:
        yield
    finally:
        state._amp_level = level
