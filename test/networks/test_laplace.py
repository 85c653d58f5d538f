import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from support import example

import paddle

laplace = example('laplace')


def test_it_equals_dense_numpy():
    paddle.seed(0)
    x, y = laplace['data'](40)
    net, queries = (
        laplace['trained'](x, y, 200),
        paddle.to_tensor(np.c_[[0.0, 4]]),
    )
    parts = [J.numpy() for J in laplace['jacobians'](net, x)]
    assert [J.shape[1] for J in parts] == [24, 78, 7]
    G = (
        scipy.linalg.block_diag(*(J.T @ J for J in parts))
        / laplace['NOISE'] ** 2
    )
    norm, eye = (
        sum((p.numpy() ** 2).sum() for p in net.parameters()),
        np.eye(109),
    )
    best = scipy.optimize.brentq(
        lambda p: np.linalg.inv(G + p * eye).trace() + norm - 109 / p, 1e-3, 1e3
    )
    J = np.hstack([J.numpy() for J in laplace['jacobians'](net, queries)])
    expected = np.sqrt((J @ np.linalg.inv(G + best * eye) @ J.T).diagonal())

    prior, deviations = laplace['error_bars'](net, x, queries)
    assert prior == pytest.approx(best)
    np.testing.assert_allclose(deviations.numpy(), expected, 1e-6)
    assert expected[1] > 2 * expected[0]  # Far from the data, it is less sure.
