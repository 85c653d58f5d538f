"""Support for mixed precision, which Paddle turns on with auto_cast.

Under auto_cast, Paddle casts the inputs of every op, to a dtype that depends on
the op's name. Each of our functions runs many ops, and some of those ops use a
wider dtype on purpose, which auto_cast could undo. So our functions cast their
inputs once, as Paddle's own function would, and then turn auto_cast off while
their ops run.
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
    """Return the current auto_cast level, or None if it cannot be read."""
    get_state = private.optional('amp_state', 'auto_cast may give other dtypes')
    level = private.optional('amp_level', 'auto_cast may give other dtypes')
    state = get_state and level and get_state()
    return level.fget(state) if state else None


def is_on() -> bool:
    return int(_level() or 0) != 0


def _is_cast(x: Tensor) -> bool:
    """Return whether auto_cast applies to x.

    In eager mode on the CPU, Paddle 3 casts only distributed tensors, and
    Paddle 2.6 casts none.
    """
    if dtype_name(x) not in ('float16', 'bfloat16', 'float32'):
        return False
    if paddle.in_dynamic_mode() and x.place.is_cpu_place():
        return release.auto_casts_on_the_cpu(x)
    return True


def cast(x: Tensor, op: str | None = None) -> Tensor:
    """Return x in the dtype that auto_cast would give the input of `op`.

    - If `op` is on auto_cast's black list, the dtype is float32.
    - If `op` is on the white list, it is auto_cast's low-precision dtype.
    - Otherwise, it is the dtype that auto_cast gives the input of a reshape.
      By default, auto_cast treats pad, pad3d and concat just like reshape.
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
        # Reshape x to its own shape, only to let auto_cast cast it. This copies
        # no data unless the dtype changes.
        return C_ops.reshape(x, x.shape)
    return as_dtype(x, dtype_name(paddle.zeros([1], x.dtype).reshape([1])))


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """Turn auto_cast off inside a `with` block.

    This sets the level directly, because Paddle's auto_cast(enable=False) takes
    several times as long as padding a small tensor.
    """
    if not is_on():
        yield
        return
    state, level = private.amp_state(), _level()
    private.amp_level.fset(state, type(level)(0))
    try:
        yield
    finally:
        private.amp_level.fset(state, level)
