"""Make one of Paddle's functions call one of ours instead.

Binding the function's name anew would miss references that were taken earlier,
such as `self.join = paddle.block_diag`. So the function stays the same object,
inside its decorators, and only its code is replaced. Names are bound anew only
under Nuitka, whose compiled functions have no code that could be replaced.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
from typing import Any

from .._paddle.stock import is_compiled


def _forward(*args: Any, _redirected_to: Any, **kwargs: Any) -> Any:
    return _redirected_to(*args, **kwargs)


def redirect(
    undo: contextlib.ExitStack, function: Any, to: Any, shown_as: Any
) -> None:
    """Make calls of Paddle's `function` run `to`, until `undo` is closed.

    Meanwhile `inspect` reports the signature and the source of `shown_as`.
    """
    if is_compiled(function) or is_compiled(_forward):
        changes = [(*place, to) for place in _references_in_paddle(function)]
    else:
        # to_static reads __signature__, and ignores __wrapped__.
        shown = {
            '__wrapped__': shown_as,
            '__signature__': inspect.signature(shown_as),
        }
        changes = [
            (function, '__kwdefaults__', {'_redirected_to': to}),
            (function, '__code__', _forward.__code__),
            (function, '__dict__', {**vars(function), **shown}),
        ]
    for owner, name, value in changes:
        undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)


def _references_in_paddle(function: Any) -> list[tuple[Any, str]]:
    """Return each (object, attribute) through which Paddle reaches `function`.

    A plain function is held by Paddle's modules. A decorated one is held by its
    decorator's closure. The decorator must stay, because it is what makes a
    call such as F.pad(input=x, ...) work.
    """
    name = function.__name__
    places: list[tuple[Any, str]] = [
        (module, name)
        for path, module in sys.modules.copy().items()
        if path.split('.')[0] == 'paddle'
        and getattr(module, '__dict__', {}).get(name) is function
    ]
    wrapper = function.__globals__[name]
    while wrapper is not None:
        for cell in getattr(wrapper, '__closure__', None) or ():
            with contextlib.suppress(ValueError):  # A cell may be empty.
                if cell.cell_contents is function:
                    places.append((cell, 'cell_contents'))
        wrapper = getattr(wrapper, '__wrapped__', None)
    return places
