"""The call forms of block_diag, and the checks on its blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .primitives import _describe_type, _dtype_name, _tensor_kind

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

_BLOCK_DTYPES = (
    'bool',
    'uint8',
    'int8',
    'int16',
    'int32',
    'int64',
    'float16',
    'bfloat16',
    'float32',
    'float64',
    'complex64',
    'complex128',
)


def _gather_blocks(
    inputs: Any, more: Sequence[Any], name: str | None, batched: bool
) -> tuple[list[Any], bool]:
    """The blocks of any call form, and whether they are one (n, h, w) stack."""
    if not isinstance(batched, (bool, np.bool_)):
        raise TypeError(f'batched must be a bool, but got {batched!r}.')
    if len(more) == 1 and name is None:
        if more[0] is None or isinstance(more[0], str):
            more = ()
    kind = _tensor_kind(inputs)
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
        'block_diag takes one sequence of Tensors, as in block_diag([A, B]), '
        'or the Tensors themselves, as in block_diag(A, B), but got '
        f'{_describe_type(inputs)} as inputs'
        + (f', followed by {_describe_type(more[0])}.' if more else '.')
    )


def _check_dense_blocks(blocks: Sequence[Any]) -> None:
    for i, block in enumerate(blocks):
        kind = _tensor_kind(block)
        if kind != 'dense':
            message = (
                f'inputs[{i}] must be a dense Tensor, but got '
                f'{_describe_type(block)}.'
            )
            if kind == 'sparse':
                message += ' Use paddle.sparse.block_diag for sparse blocks.'
            raise TypeError(message)


def _check_same_place(blocks: Sequence[Tensor]) -> None:
    on_place = blocks[0].place._equals
    for i, block in enumerate(blocks):
        if i and not on_place(block.place):
            raise ValueError(
                f'inputs[{i}] must be on {blocks[0].place}, like inputs[0], '
                f'but it is on {block.place}.'
            )


def _promoted_dtype(blocks: Sequence[Tensor]) -> str:
    """The dtype that torch.promote_types gives for the blocks."""
    names = [_dtype_name(block) for block in blocks]
    for i, name in enumerate(names):
        if name not in _BLOCK_DTYPES:
            raise TypeError(
                f'inputs[{i}] must have one of the dtypes {_BLOCK_DTYPES}, '
                f'but got {name}.'
            )
    top = max(set(names), key=_BLOCK_DTYPES.index)
    for high, low, both in (
        ('int8', 'uint8', 'int16'),
        ('bfloat16', 'float16', 'float32'),
        ('complex64', 'float64', 'complex128'),
    ):
        if top == high and low in names:
            return both
    return top


def _batch_shape(shapes: Sequence[Sequence[int]], batched: bool) -> list[int]:
    """Broadcast the axes before the last two; -1 stands for an unknown size."""
    rank = max(map(len, shapes)) - 2
    if rank <= 0:
        return []
    batch = [1] * rank
    for i, shape in enumerate(shapes):
        if len(shape) > 2 and not batched:
            raise ValueError(
                f'inputs[{i}] must have 0, 1 or 2 axes, but got shape '
                f'{list(shape)}. Pass batched=True to treat the leading axes '
                'as a batch.'
            )
        for axis, size in enumerate(list(shape)[:-2], rank + 2 - len(shape)):
            if batch[axis] in (1, -1) and size != 1:
                batch[axis] = size
            elif size not in (1, -1, batch[axis]):
                raise ValueError(
                    f'The leading axes of inputs[{i}] must broadcast with '
                    f'{batch}, those of the blocks before it, but got shape '
                    f'{list(shape)}.'
                )
    return batch


def _lifted_shape(shape: Sequence[Any], rank: int) -> list[Any]:
    return [1] * (rank - len(shape)) + list(shape)
