"""Keep paddle.jit.to_static from rewriting or tracing this package's code."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any, TypeVar

import paddle

from . import private

Function = TypeVar('Function')

# Tell the tracer of to_static(full_graph=False) to skip this package's files,
# because tracing them may fail.
#
# The tracer could otherwise enter these files after a graph break. It then runs
# the untraceable code eagerly, but resumes tracing in any function that is
# called from there and is not part of Paddle.
if _skip := private.optional('skip_in_sot', 'full_graph=False may fail'):
    _skip((f'{Path(__file__).parents[1]}{os.sep}',))
_break_graph = private.optional('break_graph', 'full_graph=False may fail')


def as_paddle_function(function: Function) -> Function:
    """Make to_static treat `function` as it treats Paddle's own functions.

    to_static then simply calls the function while it builds the graph.
    Otherwise it would rewrite the function's source, or trace the code that is
    meant for eager mode. to_static recognises Paddle's functions by their
    __module__, so this sets that attribute.
    """
    function.__module__ = 'paddle.nn.functional'
    return function


def untraced(function: Function) -> Function:
    """Return a wrapper of `function` that to_static does not look into.

    Use this for a function whose arguments or results are not all tensors. With
    full_graph=True, the function runs unchanged while the graph is built. With
    full_graph=False, the tracer ends the current graph, runs the function
    eagerly, and starts a new graph.
    """
    plain: Any = function

    @functools.wraps(plain)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _break_graph:
            _break_graph()
        return plain(*args, **kwargs)

    return paddle.jit.not_to_static(call)
