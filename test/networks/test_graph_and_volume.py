import numpy as np
import pytest
from support import example

import paddle


def test_256_graphs_at_once_equal_one_by_one():
    batching = example('graph_batching')
    graphs, labels = batching['random_graphs']()
    assert len(graphs) == 256
    assert len({len(features) for _, features in graphs}) > 10
    net = batching['train'](graphs, labels)

    def alone(adjacency, hidden):  # Without BlockDiag.
        for layer in net.layers:
            hidden = paddle.tanh(adjacency.to_dense() @ layer(hidden))
        return net.head(hidden.mean(0))

    results = []
    batched = net(*batching['collate'](graphs))
    for out in (batched, paddle.stack([alone(*graph) for graph in graphs])):
        loss = paddle.nn.functional.cross_entropy(out, labels)
        grads = paddle.grad(loss, net.parameters())
        results.append([out.numpy(), *(grad.numpy() for grad in grads)])
    for together, apart in zip(*results):
        np.testing.assert_allclose(together, apart, atol=1e-4)
    assert (results[0][0].argmax(1) == labels.numpy()).mean() > 0.9


@pytest.mark.parametrize('data_format', ['NCDHW', 'NDHWC'])
def test_volume_network_in_the_predictor(serve, tmp_path, data_format):
    volume = example('volume_network')
    net = volume['volume_network'](data_format)
    random, arrays = np.random.default_rng(0), []
    for sizes in ((1, 2, 4, 5, 6), (3, 2, 6, 3, 4)):
        shape = [sizes['NCDHW'.index(axis)] for axis in data_format]
        arrays.append(random.random(shape, 'float32'))
    expected = [net(paddle.to_tensor(array)).numpy() for array in arrays]
    volume['save'](net, str(tmp_path / 'model'), data_format)
    served = serve('paddle', tmp_path / 'model', arrays)
    assert [out.shape for out in served] == [array.shape for array in arrays]
    for actual, eager in zip(served, expected):
        np.testing.assert_allclose(actual, eager, atol=1e-5)
