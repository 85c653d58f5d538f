"""Fine-tune a frozen layer by training a block-diagonal adapter beside it.

    python docs/examples/adapter.py

The adapter has only 1/32 as many weights as the layer. BlockDiag multiplies by
its blocks directly, so the full matrix is never built.
"""

import paddle
from paddle import nn
from paddle_blockpad import BlockDiag


class Adapted(nn.Layer):
    """A frozen square layer plus x @ M, for a trainable block-diagonal M.

    M has `count` blocks. It starts at zero, so training starts from the frozen
    layer's own output.
    """

    def __init__(self, frozen: nn.Linear, count: int) -> None:
        super().__init__()
        self.frozen = frozen
        for parameter in frozen.parameters():
            parameter.trainable = False
        size = frozen.weight.shape[0] // count
        self.blocks = self.create_parameter(
            [count, size, size], default_initializer=nn.initializer.Constant(0)
        )

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        return self.frozen(x) + BlockDiag(self.blocks).rmatmul(x)


def train(width: int = 256, count: int = 32) -> tuple[Adapted, list[float]]:
    """Return the trained network and its loss at each step.

    The target is the frozen layer's output plus a random block-diagonal term,
    so the adapter can learn it exactly.
    """
    paddle.seed(0)
    net = Adapted(nn.Linear(width, width), count)
    x = paddle.randn([128, width])
    change = BlockDiag(0.3 * paddle.randn(net.blocks.shape))
    target = net.frozen(x) + change.rmatmul(x)
    optimizer = paddle.optimizer.Adam(0.05, parameters=[net.blocks])
    losses = []
    for _ in range(100):
        loss = nn.functional.mse_loss(net(x), target)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return net, losses


if __name__ == '__main__':
    _, losses = train()
    print(f'loss {losses[0]:.4f} -> {losses[-1]:.6f}')
