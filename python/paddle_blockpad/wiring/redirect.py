"""Changing what a function of Paddle's does, for all who hold it already.

Binding its name anew would miss `self.join = paddle.block_diag`. So the
function stays the same object, inside its decorators, and gets other code.
"""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import contextlib


def _forward(*args: Any, _redirected_to: Any, **kwargs: Any) -> Any:
    return _redirected_to(*args, **kwargs)


def redirect(
    undo: contextlib.ExitStack, function: Any, to: Any, shown_as: Any
) -> None:
    """`inspect` then gives the signature and the source of `shown_as`."""
    # to_static reads __signature__, and ignores __wrapped__.
    shown = {
        '__wrapped__': shown_as,
        '__signature__': inspect.signature(shown_as),
    }
    for name, value in (
        ('__kwdefaults__', {'_redirected_to': to}),
        ('__code__', _forward.__code__),
        ('__dict__', {**vars(function), **shown}),
    ):
        undo.callback(setattr, function, name, getattr(function, name))
        setattr(function, name, value)
