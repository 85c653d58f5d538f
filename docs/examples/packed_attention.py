"""Causal attention over sequences packed end to end, saved and served.

    python docs/examples/packed_attention.py out/attention

One saved model takes any number of sequences, of any lengths.
"""

import os
import sys

import numpy as np

import paddle
from paddle import inference, nn
from paddle.static import InputSpec
from paddle_blockpad import block_diag_mask

WIDTH = 16


class PackedAttention(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH, 3 * WIDTH)

    def forward(
        self, tokens: paddle.Tensor, lengths: paddle.Tensor
    ) -> paddle.Tensor:
        query, key, value = paddle.split(self.project(tokens), 3, axis=1)
        scores = paddle.matmul(query, key, transpose_y=True) / WIDTH**0.5
        # A token sees the earlier tokens of its own sequence, and no others.
        seen = block_diag_mask(lengths, causal=True)
        scores = paddle.where(seen, scores, paddle.full_like(scores, -1e9))
        return nn.functional.softmax(scores) @ value


def save(net: nn.Layer, path: str) -> None:
    tokens = InputSpec([None, WIDTH], 'float32', 'tokens')
    lengths = InputSpec([None], 'int64', 'lengths')
    paddle.jit.save(net, path, input_spec=[tokens, lengths])


def serve(path: str, tokens: np.ndarray, lengths: list[int]) -> np.ndarray:
    # Paddle 2.6 saves its programs as .pdmodel.
    suffix = 'json' if os.path.exists(f'{path}.json') else 'pdmodel'
    config = inference.Config(f'{path}.{suffix}', f'{path}.pdiparams')
    predictor = inference.create_predictor(config)
    predictor.get_input_handle('tokens').copy_from_cpu(tokens)
    predictor.get_input_handle('lengths').copy_from_cpu(np.array(lengths))
    predictor.run()
    (name,) = predictor.get_output_names()
    return predictor.get_output_handle(name).copy_to_cpu()


if __name__ == '__main__':
    save(PackedAttention(), sys.argv[1])
    for lengths in ([5, 3], [2, 7, 1, 4]):
        tokens = np.ones((sum(lengths), WIDTH), 'float32')
        print(lengths, '->', serve(sys.argv[1], tokens, lengths).shape)
