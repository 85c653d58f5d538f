"""BlockDiag and the masks, beside PyTorch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

import paddle
from paddle_blockpad import BlockDiag, block_diag_indices, block_diag_mask

from .measure import check

if TYPE_CHECKING:
    from .measure import Rivals

COLUMNS = 64
_random = np.random.default_rng(0)

PRODUCTS = {
    '256 ragged, to 25x25': _random.integers(1, 26, (256, 2)).tolist(),
    '64 ragged, to 40x40': _random.integers(1, 41, (64, 2)).tolist(),
    '128 of 32x32': [(32, 32)] * 128,
}
LENGTHS = {
    f'{count} lengths to {top}': _random.integers(1, top + 1, count).tolist()
    for count, top in ((4, 16), (32, 128), (256, 25), (8, 1024))
}


def product_case(shapes: list[Any]) -> Rivals:
    widths = [width for _, width in shapes]
    arrays = [
        _random.integers(0, 9, shape).astype('float32')
        for shape in [*shapes, (sum(widths), COLUMNS)]
    ]
    *blocks, x = map(paddle.to_tensor, arrays)
    *theirs, y = map(torch.tensor, arrays)
    rivals: Rivals = {
        'BlockDiag': lambda: BlockDiag(blocks) @ x,
        'PyTorch loop': lambda: torch.cat(
            [block @ part for block, part in zip(theirs, y.split(widths))]
        ),
        'PyTorch': lambda: torch.block_diag(*theirs) @ y,
    }
    for name, call in rivals.items():
        check(name, call().numpy(), rivals['PyTorch']().numpy())
    return rivals


def mask_case(lengths: list[int], indices: bool) -> Rivals:
    def theirs() -> Any:
        ones = (torch.ones(n, n, dtype=torch.bool) for n in lengths)
        mask = torch.block_diag(*ones)
        return mask.nonzero().T if indices else mask

    function = block_diag_indices if indices else block_diag_mask
    given = paddle.to_tensor(lengths)
    check('the mask', function(given).numpy(), theirs().numpy())
    return {'ours': lambda: function(given), 'PyTorch': theirs}
