"""The cases for block_diag_mask, block_diag_indices and packed attention."""

from __future__ import annotations

import runpy
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

import paddle
from paddle_blockpad import block_diag_indices, block_diag_mask

from .measure import EXAMPLES, check

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .measure import Rivals

_random = np.random.default_rng(0)


def _one_row(count: int, longest: int, indices: bool) -> Rivals:
    """Return our call and PyTorch's for building one block-diagonal mask.

    The mask has `count` square blocks, with random sizes from 1 to `longest`.
    If `indices` is true, the calls return the positions of its True entries
    instead of the mask itself.
    """
    lengths = _random.integers(1, longest + 1, count).tolist()

    def theirs() -> Any:
        ones = (torch.ones(n, n, dtype=torch.bool) for n in lengths)
        mask = torch.block_diag(*ones)
        return mask.nonzero().T if indices else mask

    function = block_diag_indices if indices else block_diag_mask
    given = paddle.to_tensor(lengths)
    return {'ours': lambda: function(given), 'PyTorch': theirs}


def _batch(batch: int, size: int, longest: int, causal: bool) -> Rivals:
    """Return our call and PyTorch's for building a batch of masks.

    Each mask has shape (size, size). PyTorch builds it by comparing segment
    ids, which say which sequence each position belongs to. Computing those ids
    from the lengths is not included in its time.
    """
    lengths = _random.integers(1, longest + 1, (batch, 3 * size // longest))
    ends = lengths.cumsum(1)
    lengths[ends > size] = 0
    ends = lengths.cumsum(1)
    ids = torch.tensor((np.arange(size)[:, None] >= ends[:, None]).sum(2))
    lower = torch.ones(size, size, dtype=torch.bool).tril()

    def theirs() -> Any:
        same = ids[:, :, None] == ids[:, None, :]
        return same.logical_and_(lower) if causal else same

    given = paddle.to_tensor(lengths)
    return {
        'ours': lambda: block_diag_mask(given, causal, size=size),
        'PyTorch': theirs,
    }


def cases() -> Iterator[tuple[str, Rivals]]:
    """Yield each case's name and the calls to time.

    The benchmark stops if the calls of a case give different results.
    """
    found = {
        f'{kind}, {count} lengths to {top}': _one_row(
            count, top, kind != 'mask'
        )
        for kind in ('mask', 'indices')
        for count, top in ((4, 16), (32, 128), (8, 1024))
    }
    for batch, size, top in ((8, 128, 32), (32, 512, 64), (8, 2048, 512)):
        for causal in (False, True):
            name = f'{batch} rows of {size}, lengths to {top}'
            found[name + ', causal' * causal] = _batch(batch, size, top, causal)
    for name, rivals in found.items():
        check(name, *(call().numpy() for call in rivals.values()))
        yield name, rivals


def attention_case() -> Rivals:
    """Return two ways to compute attention over packed sequences.

    One uses a block-diagonal mask, and the other loops over the sequences. The
    attention has one head of 64 features.
    """
    lengths = [*range(37, 99, 2), 87]
    x, mask = (
        paddle.rand([sum(lengths), 64]),
        block_diag_mask(lengths, dtype='float32'),
    )

    def attend(x: Any, mask: Any = None) -> Any:
        scores = paddle.matmul(x, x, transpose_y=True)
        scores = scores if mask is None else scores + mask
        return paddle.nn.functional.softmax(scores) @ x

    return {
        'masked': lambda: attend(x, mask),
        'a loop': lambda: paddle.concat(list(map(attend, x.split(lengths)))),
    }


def repadding_case() -> Rivals:
    """Return the two forms of attention in docs/examples/packed_attention.py.

    Both run on 32 sequences with 1,024 tokens in total.
    """
    example = runpy.run_path(str(EXAMPLES / 'packed_attention.py'))
    net, lengths = example['PackedAttention'](), np.array([24, 40] * 16)
    tokens = paddle.rand([1024, example['WIDTH']])
    batch = tokens[None], paddle.to_tensor(lengths[None])
    return {
        'masked': lambda: net(*batch),
        're-padded': lambda: net.repadded(tokens, lengths),
    }
