"""Fine-tune a frozen layer through a block-diagonal adapter.

python docs/examples/adapter.py
"""

import paddle
from paddle import nn
from paddle_blockpad import BlockDiag


class Adapted(nn.Layer):
    """Adds x @ M to a square layer's output. M starts at zero."""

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
    """Learn a change to the layer that mixes neighbouring features."""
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
