"""Work around bugs in oneDNN, a library of CPU kernels.

Paddle's inference engine, the predictor, runs float32 ops on oneDNN by default.
We cannot know whether a graph will later be saved and run by the predictor, so
we apply the workarounds to every graph that we build.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import paddle

from . import private
from .releases import release

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from paddle import Tensor

_HAS_A_LAYOUT = re.compile('conv[23]d|pool[23]d|batch_norm')


def avoid(x: Tensor) -> Tensor:
    """Return x in a dtype that keeps the predictor from using oneDNN on it.

    A float32 tensor is cast to float64, for which oneDNN has no kernels. Other
    dtypes are returned unchanged, and so is every tensor on Paddle 2.6.
    """
    return release.to_float64(x) if release.needs_onednn_guards(x) else x


def is_channels_last_op(
    name: str, attributes: Callable[[], dict[str, Any]]
) -> bool:
    """Return whether an op is channels-last in a way that can confuse oneDNN.

    That means a convolution, pooling or batch norm with a channels-last format.
    After such an op, oneDNN may read the axes of any tensor in the wrong order
    (Paddle 2.6 to 3.3; onednn-layout.md).

    `attributes` is a function that returns the op's attributes. It is called
    only when needed, because reading them for every op in a graph would be
    slow.
    """
    if not _HAS_A_LAYOUT.search(name):
        return False
    found = attributes()
    layout = found.get('data_format') or found.get('data_layout')
    return layout in ('NLC', 'NHWC', 'NDHWC')


def graph_is_channels_last() -> bool:
    """Return whether the graph being built holds a channels-last op so far."""
    program = paddle.static.default_main_program()
    if private.in_pir_mode():
        ops = _nested_ops(program.global_block())
        return any(is_channels_last_op(op.name(), op.attrs) for op in ops)
    ops = (op for block in program.blocks for op in block.ops)
    return any(is_channels_last_op(op.type, op.all_attrs) for op in ops)


def _nested_ops(block: Any) -> Iterator[Any]:
    """Yield the ops of a graph's block, and those in its loops and branches."""
    for op in block.ops:
        yield op
        for inner in op.blocks():
            yield from _nested_ops(inner)
