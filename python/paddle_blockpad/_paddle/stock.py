"""Paddle's own functions, inside whatever wraps them."""

from __future__ import annotations

import gc
import inspect
from types import FunctionType
from typing import Any


def own_function(module: Any, name: str) -> Any:
    """The function that the module defines by this name, or None."""
    if not hasattr(module, name):
        return None

    def is_own(function: object) -> bool:
        return (
            isinstance(function, FunctionType)
            and function.__globals__ is vars(module)
            and function.__name__ == name
        )

    if is_own(function := inspect.unwrap(getattr(module, name))):
        return function
    # Someone's wrapper has taken the name, and does not say what it wraps.
    found = filter(is_own, gc.get_referrers(vars(module)))
    return max(found, key=lambda f: f.__code__.co_firstlineno, default=None)


def copy_of(function: Any) -> Any:
    """A function that does what this one does now, whatever becomes of it."""
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__annotations__ = function.__annotations__
    return copy
