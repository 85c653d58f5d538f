"""Keep to_static from compiling a function only because of our extra ops.

With full_graph=False, Paddle's tracer (SOT) runs a function of fewer than ten
ops eagerly (3.0 to 3.3). A compiled function can do less: it has no second
derivative, and in eval mode it has no gradient at all. Our pad and block_diag
build more ops than Paddle's, which could push a small function over the limit.
So each of our calls is counted as one op.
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

# While SOT builds a graph to measure its size, this holds a list with one
# number for each of our calls: how many ops the call added beyond the first.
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
    # Do not count a nested call of ours a second time.
    with _recording(None):
        yield
    surplus.append(max(_ops_so_far() - before - 1, 0))


def counted_as_one_op() -> contextlib.AbstractContextManager[None]:
    """Return a context manager inside which all ops count as one for SOT."""
    surplus = _surplus.get()
    # Counting reads the whole graph, which is slow. So stop once there are so
    # many calls that SOT will compile the function anyway.
    if surplus is None or len(surplus) >= private.min_graph_size.get():
        return _NOT_COUNTED
    return _counted(surplus)


def without_surplus(graph_size: Callable[[Any], int]) -> Callable[[Any], int]:
    """Wrap SOT's graph_size method, so that it leaves out our extra ops.

    SOT builds the graph during the first call of that method, so that is when
    the ops are counted.
    """

    @functools.wraps(graph_size)
    def call(graph: Any) -> int:
        surplus = vars(graph).setdefault('_blockpad_surplus', [])
        with _recording(surplus):
            return graph_size(graph) - sum(surplus)

    return call
