"""BlockDiag's add_diagonal, eigh and map, which always use Paddle's ops.

In this file, `blocks` has one tensor for each group of same-sized blocks. It
comes from dispatch.group_tensors.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._paddle.sizes import sizes_of
from .._paddle.tensors import check_dense
from .history import takes_rules, without_history
from .on_paddle import joined_vectors, unless_empty
from .ops import solvers
from .ops.moves import concat, diagonal_matrices, reshape, split, zeros
from .paddle_matrices import PaddleMatrices, add
from .rules import with_eigh_rules

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Map
    from .grouping import Group, Grouping


def add_diagonal(
    grouping: Grouping, blocks: list[Tensor], d: Tensor
) -> list[Tensor]:
    """Add the vector `d` to the diagonal of a block-diagonal matrix.

    `blocks` holds the matrix, with one tensor for each group of same-sized
    blocks. The returned list has the same form.
    """
    lead, n = sizes_of(d)[:-1], grouping.shape[-1]
    parts = [None] * len(blocks)
    if n and 0 not in d.shape:
        if d.ndim == 0 or d.shape[-1] == 1:
            d = add(d, zeros(d, [n]))
        elif grouping.sort_rows:
            # If a graph does not know the length of `d`, reshape `d` so that a
            # wrong length raises at run time.
            d = reshape(d, [*lead, n]) if d.shape[-1] == -1 else d
            d = grouping.sort_rows.apply(d, -1)
        parts = split(d, grouping.heights, -1)
    outs = []
    for (members, size, stacked), x, part in zip(
        grouping.groups, blocks, parts
    ):
        shape = [*lead, *[len(members)] * stacked, *size]
        if part is None:
            addend = zeros(d, shape)
        else:
            addend = diagonal_matrices(reshape(part, shape[:-1]))
        outs.append(unless_empty(add, x, addend))
    return outs


def eigh(
    grouping: Grouping, blocks: list[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """Return all eigenvalues as one vector, and a list of eigenvector tensors.

    The list has one tensor for each tensor in `blocks`.
    """

    def of_group(a: Tensor) -> tuple[Tensor, Tensor]:
        if 0 in a.shape:
            # Eigenvalues are real, so use `abs` to get the real dtype that
            # matches `a`: for example, float32 for complex64.
            return zeros(zeros(a, [1]).abs(), sizes_of(a)[:-1]), a
        found = solvers.eigh(solvers.as_hermitian(*without_history(a)))
        if not takes_rules(a):
            return found
        values, vectors = with_eigh_rules(PaddleMatrices(a), *found)
        return values.tensor, vectors.tensor

    values, vectors = zip(*map(of_group, blocks))
    return joined_vectors(grouping, values), list(vectors)


def mapped(
    f: Map, groups: list[Group], blocks: list[Tensor]
) -> dict[int, Tensor]:
    """Apply the user's function `f` to the blocks, for BlockDiag.map.

    `blocks[i]` is the tensor of `groups[i]`: one block, or a stack of blocks.
    Return a dict that maps i to the output for that tensor.

    `f` is called once for each size of block. Blocks of 0 x 0 are skipped and
    get no entry, because Paddle's linear algebra ops reject them.
    """
    by_size: dict[tuple[int, ...], list[int]] = {}
    for i, group in enumerate(groups):
        if any(group.size):
            by_size.setdefault(tuple(group.size), []).append(i)
    found: dict[int, Tensor] = {}
    for alike in by_size.values():
        own = [groups[i] for i in alike], [blocks[i] for i in alike]
        found.update(zip(alike, _map_one_size(f, *own)))
    return found


def _map_one_size(
    f: Map, groups: list[Group], blocks: list[Tensor]
) -> list[Tensor]:
    """Call `f` once on a stack of all `blocks`, and split its output again.

    All blocks have the same height and width. The returned list has one tensor
    for each tensor in `blocks`.
    """
    stack, (_, (height, width), stacked) = blocks[0], groups[0]
    if len(groups) == 1 and stacked:
        return [_checked_call(f, stack)]
    counts = [len(group.members) for group in groups]
    lead = sizes_of(stack)[: -2 - stacked]
    if 0 not in stack.shape:
        shapes = [[*lead, n * height, width] for n in counts]
        stack = concat(list(map(reshape, blocks, shapes)), -2)
    out = _checked_call(f, reshape(stack, [*lead, sum(counts), height, width]))
    size = list(out.shape)[-2:]
    shapes = [[*lead, *[n] * g.stacked, *size] for g, n in zip(groups, counts)]
    if 0 in out.shape:
        return [zeros(out, shape) for shape in shapes]
    return list(map(reshape, split(out, counts, -3), shapes))


def _checked_call(f: Map, x: Tensor) -> Tensor:
    out = f(x)
    check_dense(out, 'The result of f')
    if out.ndim != x.ndim or out.shape[:-2] != x.shape[:-2]:
        raise ValueError(
            'f must keep all axes but the last two, but it turned shape '
            f'{list(x.shape)} into {list(out.shape)}.'
        )
    return out
