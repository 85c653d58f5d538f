"""Compute error bars for a small network with a Laplace approximation.

    python docs/examples/laplace.py

The posterior of the weights is approximated by a Gaussian. Its precision matrix
is the prior's precision plus the Gauss-Newton matrix. Treating the layers as
independent leaves one block of that matrix for each layer, so it is a
BlockDiag.

Newton's method finds the prior that explains the data best. That needs the
second derivative of the matrix's log determinant.
"""

import numpy as np

import paddle
from paddle import nn
from paddle_blockpad import BlockDiag

NOISE = 0.1


def trained(x: paddle.Tensor, y: paddle.Tensor, steps: int) -> nn.Sequential:
    net = nn.Sequential(
        nn.Linear(1, 12),
        nn.Tanh(),
        nn.Linear(12, 6),
        nn.Tanh(),
        nn.Linear(6, 1),
    )
    net.to(dtype='float64')
    optimizer = paddle.optimizer.Adam(0.02, parameters=net.parameters())
    for _ in range(steps):
        nn.functional.mse_loss(net(x), y).backward()
        optimizer.step()
        optimizer.clear_grad()
    return net


def jacobians(net: nn.Sequential, x: paddle.Tensor) -> list[paddle.Tensor]:
    """Return the Jacobian of the output with respect to each layer's weights.

    Each Jacobian has one row for each input in x, and a column for each weight.
    """
    rows = [paddle.grad(net(point), net.parameters()) for point in x]
    parts = [paddle.stack(grads).flatten(1) for grads in zip(*rows)]
    # Each layer has two parameters, a weight and a bias. Join their columns.
    pairs = zip(parts[::2], parts[1::2])
    return [paddle.concat(pair, 1).detach() for pair in pairs]


def best_prior(curvature: BlockDiag, norm: float) -> float:
    """Return the prior precision that maximizes the marginal likelihood.

    `norm` is the sum of the squares of the network's weights.
    """
    # Start below the optimum, because from there Newton's steps do not
    # overshoot.
    value = 1e-3
    for _ in range(25):
        prior = paddle.to_tensor(value, 'float64', stop_gradient=False)
        loss = (curvature / prior).add_diagonal(1).slogdet()[1] + prior * norm
        (slope,) = paddle.grad(loss, prior, create_graph=True)
        (bend,) = paddle.grad(slope, prior)
        value -= (slope / bend).item()
    return value


def error_bars(
    net: nn.Sequential, x: paddle.Tensor, queries: paddle.Tensor
) -> tuple[float, paddle.Tensor]:
    """Return the prior precision, and the standard deviation at each query."""
    curvature = BlockDiag([J.t() @ J for J in jacobians(net, x)]) / NOISE**2
    norm = sum((p * p).sum().item() for p in net.parameters())
    prior = best_prior(curvature, norm)
    root = curvature.add_diagonal(prior).cholesky()
    J = paddle.concat(jacobians(net, queries), 1)
    spread = root.triangular_solve(J.t(), upper=False)
    return prior, (spread * spread).sum(0).sqrt()


def data(count: int) -> tuple[paddle.Tensor, paddle.Tensor]:
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (count, 1))
    y = np.sin(2 * x) + random.normal(0, NOISE, x.shape)
    return paddle.to_tensor(x), paddle.to_tensor(y)


if __name__ == '__main__':
    paddle.seed(0)
    x, y = data(100)
    net, queries = (
        trained(x, y, 500),
        paddle.arange(0, 5.0, 1, 'float64')[:, None],
    )
    prior, deviations = error_bars(net, x, queries)
    print(f"The data lie between -2 and 2. The prior's precision: {prior:.2f}")
    rows = paddle.concat([queries, net(queries), deviations[:, None]], 1)
    for at, mean, deviation in rows.tolist():
        print(f'f({at:.0f}) = {mean:.2f} +- {deviation:.2f}')
