"""Keep paddle.jit.to_static from rewriting or tracing this package's code."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any, TypeVar

import paddle

from . import private

Function = TypeVar('Function')

# With full_graph=False, Paddle's tracer (SOT) may stop tracing and resume in
# the next Python function that is not Paddle's. Tell it to skip our files.
if _skip := private.optional('skip_in_sot', 'full_graph=False may fail'):
    _skip((f'{Path(__file__).parents[1]}{os.sep}',))
_break_graph = private.optional('break_graph', 'full_graph=False may fail')


def as_paddle_function(function: Function) -> Function:
    """Make to_static treat `function` as it treats Paddle's own functions.

    to_static then calls the function while it builds the graph. Otherwise it
    would rewrite the function's source, or trace its eager branch. It
    recognises Paddle's functions by their module's name.
    """
    function.__module__ = 'paddle.nn.functional'
    return function


def untraced(function: Function) -> Function:
    """Keep to_static out of a function whose arguments or results are not all
    tensors.

    With full_graph=True, the function runs unchanged while the graph is built.
    With full_graph=False, it runs eagerly between two graphs.
    """
    plain: Any = function

    @functools.wraps(plain)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _break_graph:
            _break_graph()
        return plain(*args, **kwargs)

    return paddle.jit.not_to_static(call)
