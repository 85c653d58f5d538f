"""Linear algebra on a block-diagonal matrix, with one op for each block size.

`blocks` is an (n, h, w) stack or a list, and `sizes` has each one's (h, w).
"""

from __future__ import annotations

import collections
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import paddle

from ..compat import graph, linalg
from ..compat.tensors import as_dtype, dtype_name, kind_of
from . import sparse

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    Sizes = Sequence[tuple[int, ...]]


_WORTH_STACKING = 4  # A stack takes three more ops than a block.


class Group(NamedTuple):
    members: Sequence[int]
    blocks: Any  # A matrix, a stack, or the (indices, values) of sparse ones.


def matrix(block: Tensor) -> Tensor:
    block, shape = graph.variable(block), block.shape
    return block if len(shape) == 2 else block.reshape([1, *(shape or [1])])


def _groups(
    blocks: Any, sizes: Sizes, like: Tensor, cast: bool = True
) -> list[Group]:
    """The blocks that are not empty; if `cast`, in the dtype of `like`."""
    name = dtype_name(like)
    if kind_of(blocks):
        if 0 in blocks.shape:
            return []
        return [
            Group(range(len(sizes)), as_dtype(graph.variable(blocks), name))
        ]
    counts = collections.Counter(sizes)
    together: dict[Any, list[int]] = {}
    for i, size in enumerate(sizes):
        if 0 not in size:
            key = size if counts[size] >= _WORTH_STACKING else i
            dense = kind_of(blocks[i]) == 'dense'
            together.setdefault(key if dense else None, []).append(i)

    def prepared(i: int) -> Tensor:
        return as_dtype(matrix(blocks[i]), name) if cast else matrix(blocks[i])

    groups = []
    for key, members in together.items():
        if key is None:
            where, values = sparse.joined_entries([blocks[i] for i in members])
            if values.shape[0]:
                groups.append(Group(members, (where, as_dtype(values, name))))
        elif len(members) == 1:
            groups.append(Group(members, prepared(members[0])))
        else:
            stack = paddle.stack(list(map(prepared, members)))
            groups.append(Group(members, stack))
    return groups


def _rows_of(lengths: Sequence[int], order: list[int]) -> Any:
    """The rows that the blocks take up, block by block in this order."""
    sizes = np.array(lengths, 'int64')
    starts, counts = (sizes.cumsum() - sizes)[order], sizes[order]
    shifts = np.repeat(starts - (counts.cumsum() - counts), counts)
    return shifts + np.arange(len(shifts))


def _map_rows(
    step: Callable[..., Tensor], groups: list[Group], sizes: Sizes, x: Tensor
) -> Tensor:
    """step(group, its rows of the matrix x) gives a group's rows of output."""
    heights, widths = zip(*sizes)
    order = [i for group in groups for i in group.members]
    in_place = order == list(range(len(sizes)))
    if not in_place:
        x = linalg.take_rows(x, _rows_of(widths, order))
    parts = [x]
    if len(groups) > 1:
        sections = [sum(map(widths.__getitem__, g.members)) for g in groups]
        parts = paddle.split(x, sections)
    outs = []
    for group, part in zip(groups, parts):
        if isinstance(group.blocks, tuple) or len(group.blocks.shape) == 2:
            outs.append(step(group, part))
        else:
            shape = [len(group.members), sizes[group.members[0]][1], -1]
            outs.append(step(group, part.reshape(shape)).flatten(0, 1))
    if in_place:
        return linalg.join_rows(outs)
    # A row that no group gives, as of a block without columns, is zero.
    rows = _rows_of(heights, order)
    sources = np.full(sum(heights), len(rows))
    sources[rows] = np.arange(len(rows))
    if len(rows) < len(sources):
        outs.append(paddle.zeros([1, graph.sizes(x)[1]], outs[0].dtype))
    return linalg.take_rows(linalg.join_rows(outs), sources)


def _along(
    axis: int,
    step: Callable[..., Tensor],
    groups: list[Group],
    sizes: Sizes,
    x: Tensor,
) -> Tensor:
    """_map_rows along one axis of a tensor of any rank."""
    height, width = map(sum, zip((0, 0), *sizes))
    rank, order = x.ndim, [axis, *(i for i in range(x.ndim) if i != axis)]
    shape = graph.sizes(x)
    rest = [shape[i] for i in order[1:]]
    if not groups or 0 in x.shape:
        return paddle.zeros([*rest[:axis], height, *rest[axis:]], x.dtype)
    if axis:
        x = x.transpose(order)
    if x.shape[0] == -1:  # This fails at run time unless the size fits.
        x = x.reshape([width, *rest])
    if rank != 2:
        x = x.flatten(1) if rank > 1 else x.unsqueeze(1)
    out = _map_rows(step, groups, sizes, x)
    if rank != 2:
        out = out.reshape([height, *rest])
    return out.transpose(np.argsort(order).tolist()) if axis else out


def product(
    blocks: Any,
    sizes: Sizes,
    x: Tensor,
    axis: int,
    transposed: bool,
    cast: bool,
) -> Tensor:
    """The matrix, or its transpose, times x along this axis of x."""
    groups = _groups(blocks, sizes, x, cast)
    if transposed:
        sizes = [(width, height) for height, width in sizes]

    def step(group: Group, x: Tensor) -> Tensor:
        if not isinstance(group.blocks, tuple):
            return paddle.matmul(group.blocks, x, transposed)
        where, values = group.blocks
        rows, columns = where[int(transposed)], where[int(not transposed)]
        height = sum(sizes[i][0] for i in group.members)
        return linalg.sparse_product(rows, columns, values, x, height)

    return _along(axis, step, groups, sizes, x)


def _unless_singular(
    function: Callable[..., Tensor], group: Group, *more: Tensor
) -> Tensor:
    try:
        return function(group.blocks, *more)
    except ValueError:
        blocks = [group.blocks] if group.blocks.ndim == 2 else group.blocks
        for i, block in zip(group.members, blocks):
            try:
                function(block, *(block for _ in more))
            except ValueError:
                raise ValueError(f'Block {i} is singular.') from None
        raise


def solve(blocks: Any, sizes: Sizes, b: Tensor, axis: int) -> Tensor:
    def step(group: Group, b: Tensor) -> Tensor:
        return _unless_singular(linalg.solve, group, b)

    return _along(axis, step, _groups(blocks, sizes, b), sizes, b)


def inverses(blocks: Any, sizes: Sizes, like: Tensor) -> Any:
    """A stack for a stack, and else a list."""
    groups = _groups(blocks, sizes, like)
    results = [_unless_singular(linalg.inverse, group) for group in groups]
    if kind_of(blocks):
        return results[0] if results else paddle.zeros(blocks.shape, like.dtype)
    found = [paddle.zeros([0, 0], like.dtype)] * len(sizes)
    for group, result in zip(groups, results):
        parts = [result] if result.ndim == 2 else paddle.unbind(result)
        for i, part in zip(group.members, parts):
            found[i] = part
    return found


def slogdet(blocks: Any, sizes: Sizes, like: Tensor) -> tuple[Tensor, Tensor]:
    sign = paddle.ones([], like.dtype)
    log = paddle.zeros([], sign.abs().dtype)
    for group in _groups(blocks, sizes, like):
        group_sign, group_log = linalg.total_slogdet(group.blocks)
        sign, log = sign * group_sign, log + group_log
    return sign, log


def cut(dense: Tensor, sizes: Sizes) -> list[Tensor]:
    """The blocks on the diagonal of a matrix."""
    # By strips: the backward of a slice costs as much as all that it is of.
    heights = [height for height, _ in sizes if height]
    strips = iter(paddle.split(dense, heights) if 0 not in dense.shape else ())
    blocks, left = [], 0
    for height, width in sizes:
        strip = next(strips, None) if height else None
        if strip is None or not width:
            blocks.append(paddle.zeros([height, width], dense.dtype))
        else:
            blocks.append(strip[:, left : left + width])
        left += width
    return blocks
