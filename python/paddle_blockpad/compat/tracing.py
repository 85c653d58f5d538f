"""How to_static treats this package, and what a graph is being built for."""

from __future__ import annotations

import os
import sys
import traceback
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import paddle
from paddle.jit.dy2static.program_translator import ProgramCache

Function = TypeVar('Function')

# After a graph break, SOT traces the next Python frame that is not Paddle's.
paddle.base.core.eval_frame_skip_file_prefix(
    (f'{Path(__file__).parents[1]}{os.sep}',)
)


def one_call(function: Function) -> Function:
    """Have to_static record calls of `function`, as it does Paddle's own.

    It would otherwise rewrite the source, or follow the eager branch.
    """
    function.__module__ = 'paddle.nn.functional'
    return function


class Purpose(NamedTuple):
    served: bool  # The graph may reach oneDNN or an exporter.
    first_order: bool  # Nobody will differentiate its backward.


_DERIVATIVES = {'grad', 'gradients', 'jacobian', 'hessian'}
# What jit.save, and all else that asks for a compiled program, goes through.
_ASKS_FOR_PROGRAM = 'concrete_program_specify_input_spec'


class _TrainingCache(ProgramCache):
    """Without an input_spec, jit.save would write the program that trained."""

    def __getitem__(self, key: Any) -> Any:
        callers = sys._getframe(1).f_code, sys._getframe(2).f_code
        if any(code.co_name == _ASKS_FOR_PROGRAM for code in callers):
            return self._build_once(key)
        return super().__getitem__(key)


def purpose() -> Purpose:
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    build = ProgramCache._build_once.__code__
    builds = [i for i, frame in enumerate(frames) if frame.f_code is build]
    if not builds:  # A program of paddle.static.
        return Purpose(served=True, first_order=False)
    first_order = not any(
        _DERIVATIVES.intersection(frame.f_code.co_names)
        for frame in frames[: builds[-1]]
    )
    flags = paddle.base.core.globals()
    served = any(frame.f_code.co_name == _ASKS_FOR_PROGRAM for frame in frames)
    served |= any(
        flags.get(f'FLAGS_use_{n}', False) for n in ('mkldnn', 'onednn')
    )
    if not served:
        frames[builds[-1]].f_locals['self'].__class__ = _TrainingCache
    return Purpose(served, first_order)
