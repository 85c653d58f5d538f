"""Check the arguments of the mask functions, and normalise them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .._paddle import axes, graph
from .._paddle.tensors import describe, dtype_name, is_integer, kind_of

if TYPE_CHECKING:
    from .._paddle.types import Rows


def _read_integers(x: Any, label: str, max_rank: int) -> tuple[Any, int]:
    """Return x as an int or as nested lists of ints, together with its rank.

    While a graph is being built, a tensor's values are not known yet. So a
    tensor is then cast to int64 and returned as a tensor. `label` is the name
    of x in error messages.
    """
    rank, is_tensor = 1, kind_of(x) == 'dense'
    if is_tensor and dtype_name(x) not in ('int32', 'int64'):
        raise TypeError(
            f'{label} must be int32 or int64, but got {dtype_name(x)}.'
        )
    if is_tensor or isinstance(x, np.ndarray):
        if (rank := x.ndim) > max_rank:
            raise ValueError(
                f'{label} must be at most {max_rank}-D, but got shape '
                f'{list(x.shape)}.'
            )
        if is_tensor and not paddle.in_dynamic_mode():
            return graph.variable(x).astype('int64'), rank
        x = (x.numpy() if is_tensor else x).tolist()
    if not max_rank or not isinstance(x, (list, tuple, range)):
        if not is_integer(x):
            raise TypeError(
                f'{label} must be an integer, but got {describe(x)}.'
            )
        if not 0 <= x < 2**31:
            raise ValueError(
                f'{label} must be from 0 to 2**31 - 1, but got {x}.'
            )
        return int(x), 0
    # Fast path for a flat list of valid ints. Checking them here is much faster
    # than a recursive call for each item.
    if all(type(n) is int and 0 <= n < 2**31 for n in x):
        return list(x), rank
    items, ranks = zip(
        *(
            _read_integers(n, f'{label}[{i}]', max_rank - 1)
            for i, n in enumerate(x)
        )
    )
    if len(set(ranks)) > 1:
        raise TypeError(
            f'{label} must hold either integers or rows of integers, but it '
            'holds both.'
        )
    return list(items), ranks[0] + 1


def read_lengths(x: Any, label: str, max_rank: int) -> tuple[Any, bool]:
    """Return `(batch, was_batch)` for the sequence lengths in `x`.

    `batch` has one list of lengths for each mask:

        [2, 1]        -> ([[2, 1]], False)
        [[2, 1], [3]] -> ([[2, 1], [3]], True)

    In a graph, tensors are not converted to ints. So `batch` may be one 2-D
    tensor, or its lists may hold 0-D tensors.
    """
    if not kind_of(x) and not isinstance(x, (list, tuple, range, np.ndarray)):
        raise TypeError(
            f'{label} must be a list or a Tensor, but got {describe(x)}.'
        )
    value, rank = _read_integers(x, label, max_rank)
    if rank == 0:
        raise ValueError(f'{label} must be at least 1-D, but got shape [].')
    if kind_of(value):
        return axes.with_rank(value, 2), rank == 2
    rows = value if rank == 2 else [value]
    for i, row in enumerate(rows):
        if kind_of(row):
            if row.shape[0] == -1:
                raise ValueError(
                    f'{label}[{i}] must have a known length. Pass one Tensor '
                    'of shape (batch, n) instead.'
                )
            rows[i] = [row[j] for j in range(row.shape[0])]
    return rows, rank == 2


def check_key_lengths(keys: Any, rows: Any, same_rank: bool) -> None:
    """Raise ValueError unless key_lengths and lengths have the same shape.

    `keys` and `rows` are those two arguments, each converted to 2-D. The
    conversion hides a difference such as [2, 1] versus [[2, 1]], so `same_rank`
    says whether the user passed both with the same rank.
    """
    found, wanted = (
        list(x.shape) if kind_of(x) else [len(x), *map(len, x)]
        for x in (keys, rows)
    )
    # A size of -1 is unknown, and so matches any size.
    fits = all(a == b or -1 in (a, b) for a, b in zip(found, wanted))
    if not (same_rank and fits):
        raise ValueError(
            'key_lengths must have the same shape as lengths, because it gives '
            'a width for each block of the mask.'
        )


def read_causal(causal: object) -> str | None:
    """Return 'upper_left', 'lower_right', or None if the mask is not causal.

    A causal mask keeps only the lower triangle of each block. The string says
    in which corner the triangle's diagonal is anchored. For a 2 x 3 block:

        'upper_left':  1 0 0      'lower_right':  1 1 0
                       1 1 0                      1 1 1
    """
    if isinstance(causal, (bool, np.bool_)):
        return 'upper_left' if causal else None
    if isinstance(causal, str) and causal == 'lower_right':
        return causal
    raise TypeError(
        f"causal must be a bool or 'lower_right', but got {causal!r}."
    )


def check_each_query_has_a_key(
    rows: Rows, keys: Rows, causal: str | None, batched: bool
) -> None:
    """Raise ValueError if the mask would hide every key from some query.

    Attention would give such a query NaN, or values from other sequences.

    A length that is a tensor in a graph has no value yet, so it is skipped
    here. The graph checks such lengths when it runs.
    """
    if kind_of(rows) or kind_of(keys):
        return
    for i, row in enumerate(zip(rows, keys)):
        for j, (height, width) in enumerate(zip(*row)):
            if type(height) is int and type(width) is int:
                least = height if causal == 'lower_right' else min(height, 1)
                if width < least:
                    block = f'[{i}][{j}]' if batched else f'[{j}]'
                    raise ValueError(
                        f'key_lengths{block} must be at least {least}, so that '
                        f'each of the {height} queries of that block has a '
                        f'key, but got {width}.'
                    )


def read_size(size: object) -> list[Any]:
    """Return [number of queries, number of keys], or [None, None] if unset."""
    if size is None:
        return [None, None]
    value, rank = _read_integers(size, 'size', 1)
    if (
        rank
        and (count := value.shape[0] if kind_of(value) else len(value)) != 2
    ):
        raise ValueError(f'size must be one number or two, but got {count}.')
    return [value[0], value[1]] if rank else [value, value]


def read_dtype(dtype: object) -> str:
    """Return the name of the mask's dtype, or raise if it is not supported."""
    names = 'bool', 'float16', 'bfloat16', 'float32', 'float64'
    name = getattr(dtype, '__name__', str(dtype)).removeprefix('paddle.')
    # Before NumPy 2, the name of NumPy's bool type is 'bool_'.
    if name.rstrip('_') not in names:
        raise ValueError(f'dtype must be one of {names}, but got {dtype!r}.')
    return name.rstrip('_')
