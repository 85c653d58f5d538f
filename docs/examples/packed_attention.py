"""Train, save and serve causal attention over batches of packed sequences.

    python docs/examples/packed_attention.py out/attention

Each row of a batch holds several sequences end to end, and block_diag_mask
keeps them from attending to each other. The saved model accepts any batch size,
and any number of sequences in a row. docs/masks.md is the tutorial.

A mask saves no work, because attention still scores every pair of tokens. The
method `repadded` shows an alternative that gives each sequence a row of its
own. That is faster when the rows are long and the sequences are short.
"""

import os
import sys

import numpy as np

import paddle
from paddle import inference, nn
from paddle.static import InputSpec
from paddle_blockpad import block_diag_mask

WIDTH = 16


def attend(projected: paddle.Tensor, mask: paddle.Tensor) -> paddle.Tensor:
    query, key, value = paddle.split(projected, 3, axis=-1)
    scores = paddle.matmul(query, key, transpose_y=True) / WIDTH**0.5
    return nn.functional.softmax(scores + mask) @ value


class PackedAttention(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH, 3 * WIDTH)

    def forward(
        self, tokens: paddle.Tensor, lengths: paddle.Tensor
    ) -> paddle.Tensor:
        # Each token attends to itself and to earlier tokens of its own
        # sequence.
        size = paddle.shape(tokens)[1]
        mask = block_diag_mask(lengths, True, size=size, dtype='float32')
        return attend(self.project(tokens), mask)

    def repadded(
        self, tokens: paddle.Tensor, lengths: np.ndarray
    ) -> paddle.Tensor:
        """Return what `forward` does for one row, without a (T, T) mask.

        `tokens` has shape (T, WIDTH), and `lengths` must add up to T. Each
        sequence is copied to its own row and padded to the longest length.
        After attention, the real tokens are packed into one row again.
        """
        slots = np.arange(lengths.max())
        is_token = slots < lengths[:, None]
        # Pad each sequence with copies of its first token. The value does not
        # matter: the padding comes last, so the causal mask hides it.
        sources = (lengths.cumsum() - lengths)[:, None] + slots * is_token
        rows = self.project(tokens).gather(paddle.to_tensor(sources.ravel()))
        mask = block_diag_mask([len(slots)], True, dtype='float32')
        out = attend(rows.reshape([*sources.shape, -1]), mask).flatten(0, 1)
        return out.gather(paddle.to_tensor(np.flatnonzero(is_token)))


def random_batch(
    random: np.random.Generator, rows: int = 16, size: int = 24
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return random tokens, the lengths of their sequences, and the targets.

    A token's target is the mean of its sequence up to and including that token.
    The positions after a row's last sequence count as one more sequence, as
    they do in the mask.
    """
    lengths = random.integers(1, size // 2, (rows, 5))
    # Drop the sequences that do not fit into the row.
    lengths[lengths.cumsum(1) > size] = 0
    tokens = random.standard_normal((rows, size, WIDTH), 'float32')
    targets = [
        part.cumsum(0) / np.arange(1, len(part) + 1, dtype='float32')[:, None]
        for row, ends in zip(tokens, lengths.cumsum(1))
        for part in np.split(row, ends)
    ]
    return tokens, lengths, np.concatenate(targets).reshape(tokens.shape)


def train(steps: int = 100) -> tuple[PackedAttention, list[float]]:
    paddle.seed(0)
    net, random, losses = PackedAttention(), np.random.default_rng(0), []
    optimizer = paddle.optimizer.Adam(0.03, parameters=net.parameters())
    for _ in range(steps):
        tokens, lengths, target = map(paddle.to_tensor, random_batch(random))
        loss = nn.functional.mse_loss(net(tokens, lengths), target)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return net, losses


def save(net: nn.Layer, path: str) -> None:
    tokens = InputSpec([None, None, WIDTH], 'float32', 'tokens')
    lengths = InputSpec([None, None], 'int64', 'lengths')
    paddle.jit.save(net, path, input_spec=[tokens, lengths])


def serve(path: str, tokens: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    # Paddle 3 saves the graph as a .json file, and Paddle 2.6 as a .pdmodel
    # file.
    suffix = 'json' if os.path.exists(f'{path}.json') else 'pdmodel'
    config = inference.Config(f'{path}.{suffix}', f'{path}.pdiparams')
    predictor = inference.create_predictor(config)
    predictor.get_input_handle('tokens').copy_from_cpu(tokens)
    predictor.get_input_handle('lengths').copy_from_cpu(lengths)
    predictor.run()
    (name,) = predictor.get_output_names()
    return predictor.get_output_handle(name).copy_to_cpu()


if __name__ == '__main__':
    net, losses = train()
    print(f'loss {losses[0]:.4f} -> {losses[-1]:.6f}')
    tokens, lengths = paddle.randn([1024, WIDTH]), np.array([24, 40] * 16)
    masked = net(tokens[None], paddle.to_tensor(lengths[None]))[0]
    gap = (net.repadded(tokens, lengths) - masked).abs().max().item()
    print(f'largest difference between repadded and masked: {gap:.1g}')
    save(net, sys.argv[1])
    tokens, lengths, target = random_batch(np.random.default_rng(1), 3, 40)
    error = np.square(serve(sys.argv[1], tokens, lengths) - target).mean()
    print(f'served on {tokens.shape}: loss {error:.6f}')
