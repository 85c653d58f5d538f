"""Make to_static count each call of our pad or block_diag as one op.

to_static(full_graph=False) uses a tracer that Paddle calls SOT. It compiles a
function only if the function has at least ten ops, and runs a smaller one
eagerly (Paddle 3.0 to 3.3). A compiled function can do less: it has no second
derivative, and in eval mode it has no gradient at all. Our pad and block_diag
build more ops than Paddle's, which could push a small function over the limit.
So this module makes the tracer count each of our calls as one op.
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

# A call of our pad or block_diag should count as one op, and any further ops
# that it builds are its surplus. While to_static's tracer builds a graph to
# count its ops, this variable lists the surplus of each call. At any other time
# it holds None.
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
    """Return a context manager whose ops to_static counts as a single op.

    to_static(full_graph=False) compiles a function only if it has enough ops.
    """
    surplus = _surplus.get()
    # to_static compiles any function with at least `min_graph_size` ops.
    # `surplus` has one entry for each call of our pad or block_diag so far, and
    # each call counts as one op. So once there are that many entries, more
    # counting cannot change the outcome. It would only cost time, because each
    # count walks the whole graph.
    if surplus is None or len(surplus) >= private.min_graph_size.get():
        return _NOT_COUNTED
    return _counted(surplus)


def without_surplus(graph_size: Callable[[Any], int]) -> Callable[[Any], int]:
    """Wrap the method with which to_static counts the ops of a graph.

    The wrapper makes each use of our pad or block_diag count as one op. It does
    so by subtracting the surplus, which is all the other ops that they build.

    Paddle's method builds the graph only the first time it runs. So the surplus
    is recorded then, and is stored on the graph object for later.
    """

    @functools.wraps(graph_size)
    def call(graph: Any) -> int:
        surplus = vars(graph).setdefault('_blockpad_surplus', [])
        with _recording(surplus):
            return graph_size(graph) - sum(surplus)

    return call
