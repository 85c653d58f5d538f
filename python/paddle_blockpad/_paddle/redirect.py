"""Changing what a function of Paddle's does, for all who hold it already.

Binding its name anew would miss `self.join = paddle.block_diag`. So the
function stays the same object, inside its decorators, and gets other code.
"""

from __future__ import annotations

import inspect
import types
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import contextlib


def _forward(*args: Any, _redirected_to: Any, **kwargs: Any) -> Any:
    return _redirected_to(*args, **kwargs)


def copy_of(function: Any) -> Any:
    """The function without its decorators. No redirect will change this one."""
    inner = inspect.unwrap(function)
    copy = types.FunctionType(
        inner.__code__, inner.__globals__, None, inner.__defaults__
    )
    copy.__kwdefaults__ = inner.__kwdefaults__
    copy.__annotations__ = inner.__annotations__
    return copy


def redirect(
    undo: contextlib.ExitStack, function: Any, to: Any, shown_as: Any
) -> None:
    """`inspect` then gives the signature and the source of `shown_as`."""
    inner = inspect.unwrap(function)
    for name, value in (
        ('__kwdefaults__', {'_redirected_to': to}),
        ('__code__', _forward.__code__),
        ('__dict__', {**vars(inner), '__wrapped__': shown_as}),
    ):
        undo.callback(setattr, inner, name, getattr(inner, name))
        setattr(inner, name, value)
