"""Keeping SOT from compiling a function only because of this package's ops.

SOT runs a function of fewer than ten ops eagerly (3.0 to 3.3). A compiled one
can do less: it has no second derivative, and in eval mode no first. A pad or a
block_diag may take more ops than stock's, so each call counts as one op.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
from typing import TYPE_CHECKING, Any

import paddle

from . import private

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

# While SOT builds a graph to measure it: each call's ops beyond its first.
_surplus: contextvars.ContextVar[list[int] | None] = contextvars.ContextVar(
    'surplus', default=None
)
_NOT_COUNTED = contextlib.nullcontext()


@contextlib.contextmanager
def _recording(surplus: list[int] | None) -> Iterator[None]:
    token = _surplus.set(surplus)
    try:
        yield
    finally:
        _surplus.reset(token)


def _ops_so_far() -> int:
    ops = paddle.static.default_main_program().global_block().ops
    if private.in_pir_mode():
        return sum(map(private.counts_in_sot, ops))
    return len(ops)


@contextlib.contextmanager
def _counted(surplus: list[int]) -> Iterator[None]:
    before = _ops_so_far()
    with _recording(None):  # A call within this one is part of it.
        yield
    surplus.append(max(_ops_so_far() - before - 1, 0))


def one_op() -> contextlib.AbstractContextManager[None]:
    """A context whose ops SOT counts as one."""
    surplus = _surplus.get()
    # Counting reads the whole graph, so it ends once the calls alone suffice.
    if surplus is None or len(surplus) >= private.min_graph_size.get():
        return _NOT_COUNTED
    return _counted(surplus)


def without_surplus(graph_size: Callable[[Any], int]) -> Callable[[Any], int]:
    """Wrap SOT's method, whose first call builds the graph."""

    @functools.wraps(graph_size)
    def call(graph: Any) -> int:
        surplus = vars(graph).setdefault('_blockpad_surplus', [])
        with _recording(surplus):
            return graph_size(graph) - sum(surplus)

    return call
