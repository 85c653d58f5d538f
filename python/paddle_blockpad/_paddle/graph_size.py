"""Make to_static count each call of our pad or block_diag as one op.

Our pad and block_diag build more ops than Paddle's. The extra ops must not
change whether to_static(full_graph=False) compiles a user's function.

to_static's tracer, which Paddle calls SOT, compiles a function that has at
least ten ops, and runs a smaller one eagerly (Paddle 3.0 to 3.3). Once it is
compiled, a function has no second derivative, and in eval mode it has no
gradient at all.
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

# The "surplus" of a call of our pad or block_diag is the number of ops that the
# call builds, minus one. While to_static counts the ops of a graph, this
# variable holds a list with the surplus of each call. Otherwise it holds None.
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
    # Turn recording off for the body. If the body calls our pad or block_diag,
    # the ops of that inner call would otherwise be recorded twice.
    with _recording(None):
        yield
    surplus.append(max(_ops_so_far() - before - 1, 0))


def counted_as_one_op() -> contextlib.AbstractContextManager[None]:
    """Return a context manager that makes its body count as one op.

    to_static(full_graph=False) counts a function's ops, and compiles it only if
    there are enough. Our extra ops should not change that decision.
    """
    surplus = _surplus.get()
    # Stop measuring once the graph is sure to be compiled, because measuring a
    # call walks the whole graph. to_static compiles any graph with at least
    # `min_graph_size` ops, and each entry in `surplus` stands for one op.
    if surplus is None or len(surplus) >= private.min_graph_size.get():
        return _NOT_COUNTED
    return _counted(surplus)


def without_surplus(graph_size: Callable[[Any], int]) -> Callable[[Any], int]:
    """Wrap the method with which to_static counts the ops of a graph.

    The wrapper makes each call of our pad or block_diag count as one op. For
    example, a call that builds 5 ops has a surplus of 4, which the wrapper
    subtracts from Paddle's count.

    The surplus can be measured only while the ops are built, and `graph_size`
    builds them only on its first call for a graph. So the wrapper stores the
    surplus on the graph object for later calls.
    """

    @functools.wraps(graph_size)
    def call(graph: Any) -> int:
        surplus = vars(graph).setdefault('_blockpad_surplus', [])
        with _recording(surplus):
            return graph_size(graph) - sum(surplus)

    return call
