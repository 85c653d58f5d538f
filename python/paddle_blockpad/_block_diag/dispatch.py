"""Check the arguments of block_diag, and choose the code that computes it.

In a graph, graph.py builds the result. An eager call goes to the C++ extension
if the extension is loaded. The extension returns None for a call that it does
not handle, and then eager.py or sparse.py computes the result with Paddle's
ops.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from paddle import in_dynamic_mode

from .._paddle import autocast
from .._paddle.graph_size import counted_as_one_op
from .._paddle.promotion import promoted_dtype
from .._paddle.releases import release
from .._paddle.sparse import coo_tensor
from .._paddle.to_static import as_paddle_function
from ..native import chosen
from . import eager, graph, sparse
from .arguments import read_blocks

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Inputs


@as_paddle_function
def block_diag(
    inputs: Inputs, more: tuple[object, ...], name: str | None, batched: bool
) -> Tensor:
    """Return the dense block-diagonal matrix. functions.py has the details.

    `inputs` is the user's first positional argument, and `more` holds the rest.
    """
    extension = chosen.extension
    if extension and batched is False and in_dynamic_mode():
        # Try the extension before checking anything in Python, to save time on
        # small calls. It does its own checks, and returns None if any fails.
        out = extension.join((inputs, *more) if more else inputs, False)
        if out is not None:
            return out
    blocks, shapes, batch, stacked, dtype = read_blocks(
        inputs, more, name, batched
    )
    if autocast.is_on():
        # Cast the blocks once, and build the result with auto_cast off.
        # Otherwise auto_cast would cast again for each op that we call.
        with counted_as_one_op():
            blocks = list(map(autocast.cast, blocks))
            inputs = blocks[0] if stacked else blocks
            with autocast.suspended():
                return block_diag(inputs, (), name, batched)
    if not in_dynamic_mode():
        dtype = promoted_dtype(blocks)
        with counted_as_one_op():
            if stacked:
                return graph.from_stack(blocks[0], dtype)
            return graph.from_blocks(blocks, batch, dtype)
    if stacked:
        out = extension and extension.join_stack(blocks[0])
        return eager.from_stack(blocks[0]) if out is None else out
    if dtype:
        blocks = [release.cast(block, dtype) for block in blocks]
    out = extension and extension.join(blocks, True)
    return eager.from_blocks(blocks, shapes, batch) if out is None else out


@as_paddle_function
def _require_dynamic_mode() -> None:
    """Raise NotImplementedError if a graph is being built.

    The decorator makes to_static(full_graph=False) call this function instead
    of tracing it. In traced code, in_dynamic_mode() returns True even though a
    graph is being built, so the check would never raise.
    """
    if not in_dynamic_mode():
        raise NotImplementedError(
            'paddle.sparse.block_diag runs in dynamic mode only. In a graph, '
            'use paddle.block_diag, or paddle_blockpad.BlockDiag for products.'
        )


def sparse_block_diag(
    inputs: Inputs, more: tuple[object, ...], name: str | None, batched: bool
) -> Tensor:
    """Return the block-diagonal matrix as a COO tensor. See functions.py."""
    _require_dynamic_mode()
    if (extension := chosen.extension) and batched is False:
        if entries := extension.join_entries(
            (inputs, *more) if more else inputs
        ):
            return coo_tensor(*entries)
    blocks = read_blocks(inputs, more, name, batched, sparse=True)
    return sparse.from_blocks(*blocks)
