import numpy as np
import pytest
from masks_net import CALLS, Masks, expected, padded
from products_net import Products
from support import example, needs_onnx

import paddle

attention = example('packed_attention')


def one_by_one(net, tokens, lengths):
    """The same attention on each sequence alone, in NumPy."""
    outs = []
    for part in np.split(tokens, np.cumsum(lengths)[:-1]):
        projected = part @ net.project.weight.numpy() + net.project.bias.numpy()
        query, key, value = np.split(projected, 3, 1)
        weights = np.tril(np.exp(query @ key.T / 4))
        outs.append(weights / weights.sum(1, keepdims=True) @ value)
    return np.concatenate(outs)


def in_onnx_runtime(path, tokens, lengths):
    return example('serve')['onnx_server'](path)(tokens, np.array(lengths))


@pytest.mark.parametrize(
    'serve',
    [attention['serve'], pytest.param(in_onnx_runtime, marks=needs_onnx)],
)
def test_packed_attention_trains_and_is_served(serve, tmp_path):
    (_, losses), path = attention['train'](), str(tmp_path / 'model')
    assert losses[-1] < losses[0] / 100
    net = attention['PackedAttention']()  # Untrained, its scores differ more.
    attention['save'](net, path)
    for size, rows in ((5, [[5]]), (11, [[2, 0, 7, 1], [3, 8, 0, 0]])):
        tokens = np.random.default_rng(0).random((len(rows), size, 16), 'f4')
        served = serve(path, tokens, np.array(rows))
        for out, row, lengths in zip(served, tokens, rows):
            expected = one_by_one(net, row, [*lengths, size - sum(lengths)])
            np.testing.assert_allclose(out, expected, atol=1e-5)


def test_repadding_equals_each_sequence_alone():
    net, lengths = attention['PackedAttention'](), np.array([3, 1, 5, 2])
    tokens = np.random.default_rng(0).random((11, 16), 'float32')
    out = net.repadded(paddle.to_tensor(tokens), lengths).numpy()
    np.testing.assert_allclose(out, one_by_one(net, tokens, lengths), atol=1e-5)


@needs_onnx
@pytest.mark.parametrize('size', [None, 9])
def test_masks_in_onnx_runtime(size, tmp_path):
    server = example('serve')['onnx_server'](Masks(True, size).save(tmp_path))
    for rows, keys, _ in CALLS:
        out = server(padded(rows), padded(keys or rows))
        np.testing.assert_array_equal(out, expected(rows, keys, size, True))


@pytest.mark.parametrize(
    'runtime', ['paddle', pytest.param('onnx', marks=needs_onnx)]
)
def test_the_adapter_trains_and_is_served(runtime, serve, case):
    net, losses = example('adapter')['train']()
    assert losses[-1] < losses[0] / 1000
    assert net.frozen.weight.grad is None
    x = np.random.default_rng(0).random((3, 256), 'float32')
    expected = net(paddle.to_tensor(x)).numpy()
    (served,) = serve(runtime, case.save(net, [[-1, 256]]), [x])
    np.testing.assert_allclose(served, expected, atol=1e-4)


@needs_onnx
def test_ragged_products_in_onnx_runtime(serve, case):
    net = Products()
    x = np.ones((2, 3, 6), 'float32')
    (served,) = serve('onnx', case.save(net, [[-1, -1, 6]]), [x])
    np.testing.assert_array_equal(served, net.expected(x))
