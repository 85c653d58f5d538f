"""Keeping to_static from stepping into this package."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any, TypeVar

import paddle

from . import private

Function = TypeVar('Function')

# After a graph break, SOT traces the next Python frame that is not Paddle's.
if _skip := private.optional('skip_in_sot', 'full_graph=False may fail'):
    _skip((f'{Path(__file__).parents[1]}{os.sep}',))
_break_graph = private.optional('break_graph', 'full_graph=False may fail')


def one_call(function: Function) -> Function:
    """Have to_static record calls of `function`, as it does Paddle's own.

    It would otherwise rewrite the source, or follow the eager branch.
    """
    function.__module__ = 'paddle.nn.functional'
    return function


def untraced(function: Function) -> Function:
    """For a function that takes or gives more than tensors.

    A full graph runs it as it is written. SOT leaves the call to eager mode.
    """
    plain: Any = function

    @functools.wraps(plain)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _break_graph:
            _break_graph()
        return plain(*args, **kwargs)

    return paddle.jit.not_to_static(call)
