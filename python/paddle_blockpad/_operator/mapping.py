"""BlockDiag.map: the user's function on a stack for each size of block."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._paddle.sizes import sizes_of
from .._paddle.tensors import check_dense
from .ops.any_mode import concat, full, reshape, split

if TYPE_CHECKING:
    from paddle import Tensor

    from .._paddle.types import Map
    from .storage import Group


def _checked(f: Map, x: Tensor) -> Tensor:
    out = f(x)
    check_dense(out, 'The result of f')
    if out.ndim != x.ndim or out.shape[:-2] != x.shape[:-2]:
        raise ValueError(
            'f must keep all axes but the last two, but it turned shape '
            f'{list(x.shape)} into {list(out.shape)}.'
        )
    return out


def _of_one_size(f: Map, groups: list[Group], xs: list[Tensor]) -> list[Tensor]:
    if len(groups) == 1 and groups[0].stacked:
        return [_checked(f, xs[0])]
    counts = [len(group.members) for group in groups]
    lead, (height, width) = (
        sizes_of(xs[0])[: -2 - groups[0].stacked],
        groups[0].size,
    )
    stack = xs[0]
    if 0 not in stack.shape:
        rows = [
            reshape(x, [*lead, n * height, width]) for x, n in zip(xs, counts)
        ]
        stack = concat(rows, -2)
    out = _checked(f, reshape(stack, [*lead, sum(counts), height, width]))
    size = list(out.shape)[-2:]
    shapes = [[*lead, *[n] * g.stacked, *size] for g, n in zip(groups, counts)]
    if 0 in out.shape:
        return [full(out, shape) for shape in shapes]
    return list(map(reshape, split(out, counts, -3), shapes))


def mapped(
    f: Map, groups: list[Group], stacks: list[Tensor]
) -> dict[int, Tensor]:
    """The results, by the group's index. Blocks of 0 x 0 have none, since
    Paddle's linalg ops refuse those."""
    by_size: dict[tuple[int, ...], list[int]] = {}
    for i, group in enumerate(groups):
        if any(group.size):
            by_size.setdefault(tuple(group.size), []).append(i)
    found: dict[int, Tensor] = {}
    for alike in by_size.values():
        own = [groups[i] for i in alike], [stacks[i] for i in alike]
        found.update(zip(alike, _of_one_size(f, *own)))
    return found
