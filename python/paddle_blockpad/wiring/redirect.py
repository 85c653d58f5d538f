"""Make one of Paddle's functions call one of ours instead.

Assigning our function to Paddle's name would miss references that were taken
earlier, such as `self.join = paddle.block_diag`. So Paddle's function stays the
same object, inside its decorators, and only its __code__ is replaced.

Under Nuitka, functions are compiled and have no code that could be replaced.
So in that one case, we do assign our function to Paddle's names.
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

    During that time, `inspect` shows `function` with the signature and the
    source of `shown_as`.
    """
    if is_compiled(function) or is_compiled(_forward):
        changes = [(*place, to) for place in _references_in_paddle(function)]
    else:
        # Make `function` report the signature of `shown_as`. That takes two
        # attributes: `inspect` follows __wrapped__, but to_static ignores
        # __wrapped__ and reads __signature__.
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

    For an undecorated function, those are attributes of Paddle's modules.

    For a decorated function, the modules hold the decorator's wrapper, so
    return the closure cell in which the wrapper keeps `function`. The wrapper
    itself must not be replaced, because it handles aliases of argument names,
    as in F.pad(input=x, ...).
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
