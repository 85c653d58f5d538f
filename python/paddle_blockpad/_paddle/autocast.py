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
from .releases import release
from .tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from collections.abc import Iterator

    from paddle import Tensor


def _level() -> Any:
    """Paddle's AmpLevel, or None if there is none to be had."""
    get_state = private.optional('amp_state', 'auto_cast may give other dtypes')
    level = private.optional('amp_level', 'auto_cast may give other dtypes')
    state = get_state and level and get_state()
    return level.fget(state) if state else None


def is_on() -> bool:
    return int(_level() or 0) != 0


def _is_cast(x: Tensor) -> bool:
    """In eager mode, Paddle leaves a plain tensor on the CPU as it is."""
    if dtype_name(x) not in ('float16', 'bfloat16', 'float32'):
        return False
    if paddle.in_dynamic_mode() and x.place.is_cpu_place():
        return release.auto_casts_on_the_cpu(x)
    return True


def cast(x: Tensor, op: str | None = None) -> Tensor:
    """x in the dtype that stock's `op` would take it in.

    The default op lists treat reshape as they do pad, pad3d and concat.
    """
    if 'float' not in dtype_name(x):
        return x
    if op and _is_cast(x):
        low, full = release.auto_cast_lists()
        if op in full:
            return as_dtype(x, 'float32')
        if op in low:
            return as_dtype(x, private.amp_dtype.fget(private.amp_state()))
    if paddle.in_dynamic_mode():
        return C_ops.reshape(x, x.shape)  # A view, unless it is cast.
    return as_dtype(x, dtype_name(paddle.zeros([1], x.dtype).reshape([1])))


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """auto_cast(enable=False), which takes longer than several small pads."""
    if not is_on():
        yield
        return
    state, level = private.amp_state(), _level()
    private.amp_level.fset(state, type(level)(0))
    try:
        yield
    finally:
        private.amp_level.fset(state, level)
