"""Track many targets, whose states differ in size, with one Kalman filter.

    python docs/examples/kalman_filter.py

A target's state is its position and up to two derivatives of the position. Only
the position is measured. The targets are independent, so every matrix of the
filter is block-diagonal. BlockDiag stores only the blocks, and lets the filter
be written with the textbook formulas.
"""

import numpy as np

import paddle
from paddle_blockpad import BlockDiag

STEP, NOISE = 0.1, 0.5


def model(sizes: list[int]) -> list[BlockDiag]:
    """Return the filter's matrices F, Q, H and R, for states of these sizes.

    F advances the state by one step, and H measures it. Q and R are the
    covariances of the noise in the motion and in the measurement.
    """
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
    """Return the final state, its covariance, and the data's log-likelihood.

    The log-likelihood omits a constant term.
    """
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
    """Return the true positions at each step, and their noisy measurements."""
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
