"""One Kalman filter for many targets, whose states differ in size.

    python docs/examples/kalman_filter.py

A target's state is its position and some derivatives of that. Only the position
is measured. Every matrix of the filter is block-diagonal, so none is built.
"""

import numpy as np

import paddle
from paddle_blockpad import BlockDiag

STEP, NOISE = 0.1, 0.5


def model(sizes: list[int]) -> list[BlockDiag]:
    """The motion F, its noise Q, the measurement H, and its noise R."""
    blocks = [
        [np.eye(n) + STEP * np.eye(n, k=1) for n in sizes],
        [1e-4 * np.eye(n) for n in sizes],
        [np.eye(1, n) for n in sizes],
        [NOISE**2 * np.eye(1) for _ in sizes],
    ]
    return [BlockDiag(map(paddle.to_tensor, matrix)) for matrix in blocks]


def track(
    sizes: list[int], measurements: np.ndarray
) -> tuple[paddle.Tensor, BlockDiag, paddle.Tensor]:
    """The last state, its covariance, and the log-likelihood + a constant."""
    F, Q, H, R = model(sizes)
    x, P, likelihood = paddle.zeros([sum(sizes)], 'float64'), 1e5 * Q, 0
    for z in paddle.to_tensor(measurements):
        x, P = F @ x, F @ P @ F.T + Q
        error, S = z - H @ x, H @ P @ H.T + R
        gain = S.solve(H @ P).T
        x, P = x + gain @ error, P - gain @ S @ gain.T
        likelihood -= 0.5 * (error.dot(S.solve(error)) + S.slogdet()[1])
    return x, P, likelihood


def simulate(sizes: list[int], steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The true positions at each step, and their measurements."""
    F, _, H, _ = model(sizes)
    random, positions = np.random.default_rng(0), []
    x = paddle.to_tensor(random.normal(size=sum(sizes)))
    for _ in range(steps):
        x = F @ x
        positions.append((H @ x).numpy())
    noise = random.normal(0, NOISE, (steps, len(sizes)))
    return np.array(positions), positions + noise


if __name__ == '__main__':
    sizes = np.random.default_rng(0).integers(1, 4, 1000).tolist()
    positions, measurements = simulate(sizes, 50)
    estimate = (model(sizes)[2] @ track(sizes, measurements)[0]).numpy()
    for name, guess in (('measured', measurements[-1]), ('filtered', estimate)):
        print(f'{name}: mean error {np.abs(guess - positions[-1]).mean():.2f}')
