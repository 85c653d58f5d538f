"""Train a small network that uses block_diag, ZeroPad1D and ZeroPad3D.

    paddle-blockpad run docs/examples/quickstart.py

This file is plain Paddle code, and does not import paddle_blockpad. The `run`
command installs the package's operators into Paddle when Paddle is imported.
"""

import paddle
from paddle import nn


class Net(nn.Layer):
    """A network that predicts one number from a signal and one from a volume.

    Its last matrix is block-diagonal, so each prediction uses the features of
    its own input only.
    """

    def __init__(self) -> None:
        super().__init__()
        self.signal = nn.Sequential(nn.ZeroPad1D([2, 0]), nn.Conv1D(1, 4, 3))
        self.volume = nn.Sequential(nn.ZeroPad3D(1), nn.Conv3D(1, 4, 3))
        self.a = self.create_parameter([4, 1])
        self.b = self.create_parameter([4, 1])

    def forward(
        self, signal: paddle.Tensor, volume: paddle.Tensor
    ) -> paddle.Tensor:
        features = [
            self.signal(signal).mean(2),
            self.volume(volume).mean([2, 3, 4]),
        ]
        return paddle.concat(features, 1) @ paddle.block_diag(self.a, self.b)


def main() -> None:
    a, b = paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([5, 6])
    print(f'Paddle {paddle.__version__}\nblock_diag(a, b) =')
    print(paddle.block_diag(a, b).numpy())
    print('ZeroPad1D([2, 1])(b) =', nn.ZeroPad1D([2, 1])(b).numpy())

    # Each input is a constant level plus noise. The task is to recover the
    # level.
    paddle.seed(0)
    levels = paddle.randn([64, 2])
    signal = levels[:, :1, None] + 0.1 * paddle.randn([64, 1, 16])
    volume = levels[:, 1:, None, None, None] + 0.1 * paddle.randn(
        [64, 1, 4, 4, 4]
    )
    net = Net()
    optimizer = paddle.optimizer.Adam(0.02, parameters=net.parameters())
    for step in range(101):
        loss = nn.functional.mse_loss(net(signal, volume), levels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        if step % 20 == 0:
            print(f'step {step:3}  loss {loss.item():.4f}')


if __name__ == '__main__':
    main()
