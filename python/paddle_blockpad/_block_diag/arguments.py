"""Read the arguments of block_diag, and check its blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import paddle

from .._paddle import private
from .._paddle.promotion import promoted_dtype
from .._paddle.sizes import broadcast_shapes
from .._paddle.tensors import describe, kind_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .._paddle.types import Inputs


class CheckedBlocks(NamedTuple):
    # The blocks. There is always at least one.
    tensors: list[Tensor]
    shapes: list[tuple[int, ...]]
    # The shape that the blocks' batch axes broadcast to. The batch axes are all
    # axes before the last two.
    batch: list[int]
    # True if `tensors` is one tensor of shape (n, h, w) that holds n blocks.
    stacked: bool
    # The dtype to cast all blocks to, or None if they already share a dtype.
    dtype: str | None


def read_blocks(
    inputs: Inputs,
    more: Sequence[object] = (),
    name: str | None = None,
    batched: bool = False,
    sparse: bool = False,
    names: tuple[str, str] = ('block_diag', 'inputs'),
) -> CheckedBlocks:
    """Check the arguments of a block_diag call, and return its blocks.

    The blocks may be given as one sequence or one by one. A sparse block is an
    error unless `sparse` is true. `names` is (function name, argument name),
    for use in error messages.
    """
    label = names[1]
    blocks, stacked = _gather_blocks(inputs, more, name, batched, *names)
    blocks = blocks or [paddle.zeros([1, 0])]
    _check_kinds(blocks, ('dense', 'sparse') if sparse else ('dense',), label)
    if paddle.in_dynamic_mode():
        _check_places(blocks, label)
    # Store the shapes as tuples, not lists. Python's garbage collector soon
    # stops tracking a tuple of ints, but always tracks a list. With many
    # blocks, that many tracked lists would set off a slow, full collection.
    shapes = [tuple(block.shape) for block in blocks]
    batch = [] if stacked else _batch_shape(shapes, batched, label)
    dtypes = [block.dtype for block in blocks]
    mixed = dtypes.count(dtypes[0]) < len(dtypes)
    dtype = promoted_dtype(blocks) if mixed else None
    return CheckedBlocks(blocks, shapes, batch, stacked, dtype)


def _gather_blocks(
    inputs: Any,
    more: Sequence[object],
    name: str | None,
    batched: bool,
    caller: str,
    label: str,
) -> tuple[list[Tensor], bool]:
    """Return a list of the blocks, and whether they were given as one stack.

    A stack is a single tensor of shape (n, h, w) that holds n blocks. The list
    then holds just that tensor.
    """
    if not isinstance(batched, (bool, np.bool_)):
        raise TypeError(f'batched must be a bool, but got {batched!r}.')
    if len(more) == 1 and name is None:
        if more[0] is None or isinstance(more[0], str):
            more = ()
    kind = kind_of(inputs)
    if kind:
        lone = kind != 'array' and not more and not batched
        return [inputs, *more], lone and len(inputs.shape) == 3
    if not more and not isinstance(inputs, (str, bytes, dict, np.ndarray)):
        try:
            blocks = iter(inputs)
        except TypeError:
            pass
        else:
            return list(blocks), False
    raise TypeError(
        f'{caller} takes one sequence of Tensors, as in {caller}([A, B]), or '
        f'the Tensors themselves, as in {caller}(A, B), but got '
        f'{describe(inputs)} as {label}'
        + (f', followed by {describe(more[0])}.' if more else '.')
    )


def _check_kinds(
    blocks: Sequence[object], kinds: tuple[str, ...], label: str
) -> None:
    for i, kind in enumerate(map(kind_of, blocks)):
        if kind not in kinds:
            hint = ' Use paddle.sparse.block_diag for sparse blocks.'
            raise TypeError(
                f'{label}[{i}] must be a {" or ".join(kinds)} Tensor, but got '
                f'{describe(blocks[i])}.{hint * (kind == "sparse")}'
            )


def _check_places(blocks: Sequence[Tensor], label: str) -> None:
    home = blocks[0].place
    for i, block in enumerate(blocks):
        place = block.place
        # Allow a tensor in pinned (page-locked) host memory together with
        # tensors on any device, because Paddle's own ops allow that too.
        if not private.same_place(home, place) and 'pinned' not in str(place):
            if 'pinned' not in str(home):
                raise ValueError(
                    f'{label}[{i}] must be on {home}, like the blocks before '
                    f'it, but it is on {place}.'
                )
            home = place


def _batch_shape(
    shapes: Sequence[Sequence[int]], batched: bool, label: str
) -> list[int]:
    """Return the shape that the blocks' batch axes broadcast to.

    The batch axes are all axes before the last two. A size of -1 is unknown.
    """
    rank = max(map(len, shapes)) - 2
    if rank <= 0:
        return []
    batch = [1] * rank
    for i, shape in enumerate(shapes):
        if len(shape) > 2 and not batched:
            raise ValueError(
                f'{label}[{i}] must have 0, 1 or 2 axes, but got shape '
                f'{list(shape)}. Pass batched=True to treat the leading axes '
                'as a batch.'
            )
        try:
            batch = broadcast_shapes(batch, shape[:-2])
        except ValueError:
            raise ValueError(
                f'The leading axes of {label}[{i}] must broadcast with '
                f'{batch}, those of the blocks before it, but got shape '
                f'{list(shape)}.'
            ) from None
    return batch
