"""Solve differential equations with DeepXDE, using block_diag and ZeroPad1D.

    DDE_BACKEND=paddle paddle-blockpad run docs/examples/deepxde_equation.py

The loss contains the network's second or third derivative, so training needs
higher derivatives of both operators. Both equations have the solution sin(pi x)
on [-1, 1].
"""

import deepxde as dde
import numpy as np
from deepxde.nn.paddle.nn import NN

import paddle
from paddle import nn


class Net(NN):
    """A network whose hidden layer has two separate branches.

    The weights of the branches are the two blocks of one block-diagonal matrix.
    A shortcut from the input is padded so that it feeds only the second branch.
    """

    def __init__(self, width: int = 12) -> None:
        super().__init__()
        self.first = nn.Linear(1, 2 * width)
        self.a = self.create_parameter([width, width])
        self.b = self.create_parameter([width, width])
        self.shortcut = nn.Sequential(
            nn.Linear(1, width), nn.ZeroPad1D([width, 0])
        )
        self.last = nn.Linear(2 * width, 1)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        hidden = paddle.tanh(self.first(3 * x))
        mixed = hidden @ paddle.block_diag([self.a, self.b])
        y = self.last(paddle.tanh(mixed + self.shortcut(x)))
        # This factor enforces the boundary condition y(-1) = y(1) = 0.
        return (1 - x * x) * y


def second_order(x: paddle.Tensor, y: paddle.Tensor) -> paddle.Tensor:
    """Return the residual of the equation y'' = -pi**2 sin(pi x)."""
    return dde.grad.hessian(y, x) + np.pi**2 * paddle.sin(np.pi * x)


def third_order(x: paddle.Tensor, y: paddle.Tensor) -> paddle.Tensor:
    """Return the residual of the equation y''' = -pi**3 cos(pi x)."""
    third = dde.grad.jacobian(dde.grad.hessian(y, x), x)
    return third + np.pi**3 * paddle.cos(np.pi * x)


def solve(equation: object, steps: int) -> tuple[list[float], float]:
    """Return the first and last loss, and the solution's relative L2 error."""
    dde.config.set_random_seed(0)
    data = dde.data.PDE(dde.geometry.Interval(-1, 1), equation, [], 48)
    model = dde.Model(data, Net())
    model.compile('adam', lr=0.01, decay=('inverse time', 0.005))
    history, _ = model.train(steps, display_every=steps)
    x = np.linspace(-1, 1, 101)[:, None]
    error = dde.metrics.l2_relative_error(np.sin(np.pi * x), model.predict(x))
    return [float(np.sum(loss)) for loss in history.loss_train], float(error)


if __name__ == '__main__':
    print(f'second order: relative error {solve(second_order, 1500)[1]:.4f}')
    print(f'third order: loss {solve(third_order, 200)[0]}')
