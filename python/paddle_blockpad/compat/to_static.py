"""Keeping to_static from stepping into this package."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypeVar

from . import private

Function = TypeVar('Function')

# After a graph break, SOT traces the next Python frame that is not Paddle's.
if _skip := private.optional('skip_in_sot', 'full_graph=False may fail'):
    _skip((f'{Path(__file__).parents[1]}{os.sep}',))


def one_call(function: Function) -> Function:
    """Have to_static record calls of `function`, as it does Paddle's own.

    It would otherwise rewrite the source, or follow the eager branch.
    """
    function.__module__ = 'paddle.nn.functional'
    return function
