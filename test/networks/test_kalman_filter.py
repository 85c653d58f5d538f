import numpy as np
from support import example

kalman = example('kalman_filter')


def test_it_equals_a_dense_filter():
    sizes = [2, 1, 3, 2, 2, 3, 2, 1, 2]
    positions, measurements = kalman['simulate'](sizes, 30)
    F, Q, H, R = (op.to_dense().numpy() for op in kalman['model'](sizes))
    x, P, likelihood = np.zeros(sum(sizes)), 1e5 * Q, 0
    for z in measurements:
        x, P = F @ x, F @ P @ F.T + Q
        error, S = z - H @ x, H @ P @ H.T + R
        gain = P @ H.T @ np.linalg.inv(S)
        x, P = x + gain @ error, (np.eye(len(x)) - gain @ H) @ P
        likelihood -= (error @ np.linalg.solve(S, error)) / 2
        likelihood -= np.linalg.slogdet(S)[1] / 2

    state, covariance, found = kalman['track'](sizes, measurements)
    np.testing.assert_allclose(state.numpy(), x)
    np.testing.assert_allclose(covariance.to_dense().numpy(), P, atol=1e-12)
    np.testing.assert_allclose(found.item(), likelihood)
    errors = np.abs([H @ x, measurements[-1]] - positions[-1]).mean(1)
    assert errors[0] < errors[1]
