"""Test cases for block_diag_mask, a NumPy reference, and a layer to save."""

import numpy as np
from block_diag_test_utils import reference

import paddle
from paddle_blockpad import block_diag_mask

# Each case is the arguments (lengths, key_lengths, size) of one call.
CALLS = [
    ([[2, 1], [1, 0]], None, None),
    ([[3], [1, 0, 2, 1], []], None, 6),
    ([[2, 1]], None, (3, 5)),
    ([[2, 0, 3], [1, 2], [0]], [[3, 2, 3], [1, 2], [4]], None),
    ([[2], [1]], [[3], [3]], None),
    ([[1], [1, 1]], [[2], [1, 2]], (5, 4)),
    ([[1, 2], [2]], [[2, 2], [5]], (6, 7)),
]


def padded(rows):
    """Return the lists of lengths as a 2-D array, padded with zeros."""
    count = max(map(len, rows))
    return np.array([row + [0] * (count - len(row)) for row in rows], 'int64')


def expected(rows, keys, size, causal):
    """Return the batch of masks that block_diag_mask should give, in NumPy."""
    keys = keys or rows
    totals = [max(map(sum, side)) for side in (rows, keys)]
    height, width = np.broadcast_to(size or totals, 2)
    masks = []
    for heights, widths in zip(rows, keys):
        tail = height - sum(heights), width - sum(widths)
        blocks = [np.ones(s, bool) for s in [*zip(heights, widths), tail]]
        if causal:
            blocks = [
                np.tril(b, (causal == 'lower_right') * np.diff(b.shape)[0])
                for b in blocks
            ]
        mask = reference(blocks)
        # A query that has no key attends to the last key.
        mask[~mask.any(1), -1:] = True
        masks.append(mask)
    return np.array(masks)


class Masks(paddle.nn.Layer):
    def __init__(self, causal, size, dtype='bool'):
        super().__init__()
        self.causal, self.options = causal, {'size': size, 'dtype': dtype}
        # Add a parameter, because on Paddle 2.6 and 3.0 the predictor cannot
        # load a model that has none.
        self.spare = self.create_parameter([1])

    def forward(self, lengths, keys):
        mask = block_diag_mask(
            lengths, self.causal, key_lengths=keys, **self.options
        )
        return mask, paddle.sin(self.spare)

    def save(self, folder):
        specs = [paddle.static.InputSpec([-1, -1], 'int64') for _ in range(2)]
        paddle.jit.save(self, str(folder / 'm'), input_spec=specs)
        return str(folder / 'm')
