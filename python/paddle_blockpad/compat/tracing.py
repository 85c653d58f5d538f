"""How to_static treats this package, and what a graph is being built for."""

from __future__ import annotations

import inspect
import os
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
    served: bool  # The graph may reach the predictor or an exporter.
    first_order: bool  # Nobody will differentiate its backward.


_DERIVATIVES = {'grad', 'gradients', 'jacobian', 'hessian'}
# What jit.save, and all else that asks for a compiled program, goes through.
_ASKS_FOR_PROGRAM = 'concrete_program_specify_input_spec'


def _callers() -> list[Any]:
    """The frames of the stack, the innermost first."""
    frames, frame = [], inspect.currentframe()
    while frame and (frame := frame.f_back):
        frames.append(frame)
    return frames


class _TrainingCache(ProgramCache):
    """Without an input_spec, jit.save would write the program that trained."""

    def __getitem__(self, key: Any) -> Any:
        caller = inspect.currentframe().f_back  # type: ignore[union-attr]
        for frame in caller, caller and caller.f_back:
            if frame and frame.f_code.co_name == _ASKS_FOR_PROGRAM:
                return self._build_once(key)
        return super().__getitem__(key)


def purpose() -> Purpose:
    frames = _callers()
    names = [frame.f_code.co_name for frame in frames]
    if '_build_once' not in names:  # A program of paddle.static.
        return Purpose(served=True, first_order=False)
    outermost = len(names) - 1 - names[::-1].index('_build_once')
    first_order = not any(
        _DERIVATIVES.intersection(frame.f_code.co_names)
        for frame in frames[:outermost]
    )
    onednn = paddle.base.core.globals()['FLAGS_use_mkldnn']
    if _ASKS_FOR_PROGRAM in names or onednn:
        return Purpose(True, first_order)
    frames[outermost].f_locals['self'].__class__ = _TrainingCache
    return Purpose(False, first_order)
