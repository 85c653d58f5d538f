"""Check the arguments of BlockDiag's methods.

For a sum or a product of two operators, this also matches up their blocks.
"""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._paddle.promotion import inexact
from .._paddle.sizes import broadcast_shapes
from .._paddle.tensors import check_dense, describe, is_integer, kind_of
from .grouping import Grouping, group_by_size
from .ops.moves import reshape
from .storage import Listed

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from .grouping import BlockSize, Group
    from .storage import Storage


def read_sizes(M: Tensor, sizes: Any) -> list[BlockSize]:
    """Check the arguments of from_dense, and return each block's (h, w)."""
    check_dense(M, 'M')
    listed = getattr(sizes, 'tolist', lambda: sizes)()
    if not isinstance(listed, Iterable):
        raise TypeError(
            'sizes must list the size of each block, such as [32, 32], but got '
            f'{listed!r}.'
        )
    pairs: list[BlockSize] = []
    for i, size in enumerate(listed):
        pair = tuple(size) if hasattr(size, '__len__') else (size, size)
        if not all(map(is_integer, pair)):
            raise TypeError(f'sizes[{i}] must hold integers, but got {size!r}.')
        if len(pair) != 2 or min(pair) < 0:
            raise ValueError(
                f'sizes[{i}] must be one size or two, and not negative, but '
                f'got {size!r}.'
            )
        pairs.append((int(pair[0]), int(pair[1])))
    pairs = pairs or [(0, 0)]
    if (shape := list(map(sum, zip(*pairs)))) != list(M.shape):
        raise ValueError(
            f'sizes add up to {shape}, but M has shape {list(M.shape)}.'
        )
    return pairs


def is_number(c: object) -> bool:
    return isinstance(c, (numbers.Complex, np.bool_))


def read_scalar(c: Any, verb: str, hint: str) -> Any:
    """Return `c` if it is a number or has shape [] or [1], and raise if not."""
    dense = kind_of(c) == 'dense'
    if dense and list(c.shape) == [-1]:
        # The length is unknown, so let reshape check it when the graph runs.
        return reshape(c, [1])
    if not (is_number(c) or (dense and list(c.shape) in ([], [1]))):
        got = f'a Tensor of shape {list(c.shape)}' if dense else describe(c)
        raise TypeError(
            f'A BlockDiag can only be {verb} by a number or a Tensor of shape '
            f'[] or [1], but got {got}. {hint}'
        )
    return c


def refuse_tensor(symbol: str, other: object) -> None:
    """Raise if `other` is a tensor.

    Python would otherwise let the tensor try the operation, and Paddle's error
    would not say what is wrong.
    """
    if kind_of(other):
        raise TypeError(
            f'The other side of {symbol} must be a BlockDiag, but got a '
            'Tensor. Use add_diagonal, BlockDiag.from_dense or to_dense.'
        )


def check_square(grouping: Grouping) -> None:
    if not grouping.is_square:
        group = next(g for g in grouping.groups if g.size[0] != g.size[1])
        raise ValueError(
            f'Block {group.members[0]} must be square, but is '
            f'{list(group.size)}.'
        )


def check_diagonal(d: Any, own: list[int]) -> None:
    """Raise unless `d` can be added to a matrix's diagonal.

    `own` is the shape of that matrix.
    """
    if is_number(d):
        return
    if kind_of(d) != 'dense':
        raise TypeError(
            f'd must be a number or a dense Tensor, but got {describe(d)}.'
        )
    if d.ndim and d.shape[-1] not in (1, own[-1], -1):
        raise ValueError(
            f'd must have shape [], [..., 1] or [..., {own[-1]}], but got '
            f'{list(d.shape)}.'
        )
    _check_batch('d', d.shape, own, 1)


def read_number(c: Any, dtype: str) -> tuple[complex, str]:
    """Convert `c` to a Python number, and return `(number, result_dtype)`.

    `result_dtype` is the dtype that a tensor of `dtype` gets when it is
    multiplied by `c`. As in NumPy, a number can make the result floating or
    complex, but never more precise: float32 times 1j is complex64.

    `c` may be a NumPy scalar, which is not safe to pass to Paddle. For example,
    Paddle would read a np.uint16 as a bfloat16.
    """
    if isinstance(c, (bool, np.bool_)):
        return bool(c), dtype
    if isinstance(c, numbers.Integral) and dtype != inexact(dtype):
        dtype = 'int64' if dtype == 'bool' else dtype
        if not np.iinfo(dtype).min <= int(c) <= np.iinfo(dtype).max:
            raise ValueError(
                f'The number must fit into {dtype}, the dtype of the result, '
                f'but got {c}.'
            )
        return int(c), dtype
    dtype = inexact(dtype)
    if isinstance(c, numbers.Real):
        return float(c), dtype
    wide = dtype in ('float64', 'complex128')
    return complex(c), 'complex128' if wide else 'complex64'


def _check_batch(
    name: str, shape: Sequence[int], own: list[int], rank: int = 2
) -> None:
    """Raise unless `shape[:-rank]` broadcasts with `own[:-2]`.

    `shape` belongs to the argument called `name`, and `own` to the BlockDiag.
    """
    try:
        broadcast_shapes(list(shape)[:-rank], own[:-2])
    except ValueError:
        raise ValueError(
            f'The leading axes of {name} must broadcast with those of a '
            f'BlockDiag of shape {own}, but got shape {list(shape)}.'
        ) from None


def check_operand(
    x: Tensor, name: str, own: list[int], on_rows: bool
) -> Sequence[int]:
    """Check that x can be multiplied by a matrix M, and return x's shape.

    `own` is the shape of M. The product is `x @ M` if `on_rows` is true, and
    `M @ x` otherwise.
    """
    check_dense(x, name)
    shape, size = x.shape, own[-1 - on_rows]
    axis = max(len(shape) - 2 + on_rows, 0)
    if not shape or shape[axis] not in (size, -1):
        raise ValueError(
            f'{name} must have size {size} on axis {axis}, to fit a matrix of '
            f'shape {own}, but got shape {list(shape)}.'
        )
    if len(own) > 2:
        _check_batch(name, shape, own)
    return shape


def _check_fit(symbol: str, *sides: Iterable[tuple[int, BlockSize]]) -> None:
    """Raise unless two operators' block sizes suit the operation `symbol`.

    `sides` is the left and the right operand. Each is an iterable of
    `(block index, (height, width))`.
    """
    is_sum = symbol in '+-'
    for a, b in itertools.zip_longest(*sides):
        if not (a and b):
            raise ValueError(
                f'Both BlockDiags in {symbol} must have the same number of '
                f'blocks, but only one of them has a block {(a or b)[0]}.'
            )
        (i, left), (_, right) = a, b
        if not (left == right if is_sum else left[1] == right[0]):
            rule = 'equal shapes' if is_sum else 'matching inner sizes'
            raise ValueError(
                f'Block {i} has shape {list(left)} on the left and '
                f'{list(right)} on the right, but {symbol} needs {rule}.'
            )


def _same_members(ours: list[Group], theirs: list[Group]) -> bool:
    return len(ours) == len(theirs) and all(
        (a.members, a.stacked) == (b.members, b.stacked)
        for a, b in zip(ours, theirs)
    )


def _regrouped(storage: Storage, partners: list[BlockSize]) -> Storage:
    groups = group_by_size(storage.grouping.sizes, partners)
    if _same_members(groups, storage.grouping.groups):
        return storage
    grouping = Grouping(storage.batch, groups=groups)
    return Listed(grouping, storage.blocks(), storage.transposed)


def paired(left: Storage, right: Storage, symbol: str) -> list[Storage]:
    """Return `[left, right]`, regrouped so that their groups of blocks match.

    A group is a set of blocks that one op computes together. Afterwards, group
    i has the same block indices on both sides, so one op can combine the left
    group with the right one. `symbol` is '+', '-', '@' or 'solve'. Raise
    ValueError if the sizes of the blocks do not suit that operation.
    """
    _check_batch('the other side', right.shape, left.shape)
    if not _same_members(left.grouping.groups, right.grouping.groups):
        ours, theirs = left.grouping.sizes, right.grouping.sizes
        _check_fit(symbol, enumerate(ours), enumerate(theirs))
        return [_regrouped(left, theirs), _regrouped(right, ours)]
    firsts = (
        [(group.members[0], group.size) for group in side.grouping.groups]
        for side in (left, right)
    )
    _check_fit(symbol, *firsts)
    return [left, right]
