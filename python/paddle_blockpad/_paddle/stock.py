"""Find Paddle's own functions, and keep them callable after install()."""

from __future__ import annotations

import gc
import inspect
from types import FunctionType
from typing import Any


def own_function(module: Any, name: str) -> Any:
    """Return the function `name` that `module` defines, or None if it has none.

    The result is the plain function, without Paddle's decorators and without
    any wrapper that another library has put in its place.
    """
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
    # Another library has replaced the function with a wrapper that has no
    # __wrapped__ attribute. The original function still refers to the module's
    # dict through __globals__, so the garbage collector can find the original.
    found = filter(is_own, gc.get_referrers(vars(module)))
    # If the module defines the name twice, take the later definition.
    return max(found, key=lambda f: f.__code__.co_firstlineno, default=None)


def is_compiled(function: Any) -> bool:
    """Return whether `function` is machine code, as it is under Nuitka.

    Nuitka's functions pass isinstance(function, FunctionType), but their
    __code__ can be neither run nor replaced.
    """
    return type(function) is not FunctionType


def copy_of(function: Any) -> Any:
    """Return a copy of `function` that install() will not change.

    install() replaces the __code__ of some of Paddle's functions, but the
    package still needs the original code, for example to run F.pad with
    mode='reflect'. The code of a compiled function cannot be replaced, so a
    compiled function is returned as it is.
    """
    if is_compiled(function):
        return function
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__annotations__ = function.__annotations__
    return copy
