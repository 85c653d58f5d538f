"""The call forms of block_diag, and the checks on its blocks."""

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
    tensors: list[Tensor]  # At least one.
    shapes: list[tuple[int, ...]]
    batch: list[int]  # What the axes before the last two broadcast to.
    stacked: bool  # Whether the one tensor is (n, h, w), and so n blocks.
    dtype: str | None  # The one to promote to, if the tensors differ.


def read_blocks(
    inputs: Inputs,
    more: Sequence[object] = (),
    name: str | None = None,
    batched: bool = False,
    sparse: bool = False,
    names: tuple[str, str] = ('block_diag', 'inputs'),
) -> CheckedBlocks:
    """Check any call form. Sparse blocks are an error unless `sparse`.

    `names` are those of the caller and of its argument, for the errors.
    """
    label = names[1]
    blocks, stacked = _gather_blocks(inputs, more, name, batched, *names)
    blocks = blocks or [paddle.zeros([1, 0])]
    _check_kinds(blocks, ('dense', 'sparse') if sparse else ('dense',), label)
    if paddle.in_dynamic_mode():
        _check_places(blocks, label)
    # Tuples, since so many lists would set off a full garbage collection.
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
    """The blocks of any call form, and whether they are one (n, h, w) stack."""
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
        # Paddle's own ops take a pinned tensor beside any other.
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
    """Broadcast the axes before the last two; -1 stands for an unknown size."""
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
