"""Forecast sunspots with a causal network, and save it for deployment.

    paddle-blockpad run docs/examples/causal_network.py out/sunspots

This example needs statsmodels, which ships the data: yearly sunspot activity
from 1700 to 2008. serve.py can run the saved model without paddle-blockpad.
"""

import sys

import paddle
from paddle import nn

TRAINING_YEARS = 250


def causal_network(channels: int = 16) -> nn.Layer:
    """Return a network of dilated convolutions that predicts the next value.

    Each convolution's input is padded on the left only. That keeps the length
    unchanged, and keeps each output from depending on later inputs.
    """
    layers = []
    for width, dilation in ((1, 1), (channels, 2), (channels, 4)):
        layers += [
            nn.ZeroPad1D([dilation, 0]),
            nn.Conv1D(width, channels, 2, dilation=dilation),
            nn.Tanh(),
        ]
    return nn.Sequential(*layers, nn.Conv1D(channels, 1, 1))


def load_series() -> paddle.Tensor:
    from statsmodels.datasets import sunspots

    activity = sunspots.load_pandas().data['SUNACTIVITY'].to_numpy()
    return paddle.to_tensor(activity / 100, 'float32').reshape([1, 1, -1])


def train(series: paddle.Tensor) -> nn.Layer:
    paddle.seed(0)
    net = causal_network()
    optimizer = paddle.optimizer.Adam(0.005, parameters=net.parameters())
    past = series[..., :TRAINING_YEARS]
    for _ in range(200):
        loss = nn.functional.mse_loss(net(past[..., :-1]), past[..., 1:])
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    return net


def held_out_error(forecast: paddle.Tensor, series: paddle.Tensor) -> float:
    """Return the mean squared error on the years that training did not use."""
    error = forecast[..., :-1] - series[..., 1:]
    return error[..., TRAINING_YEARS:].square().mean().item()


def save(net: nn.Layer, path: str) -> None:
    spec = paddle.static.InputSpec([None, 1, None], 'float32', 'x')
    paddle.jit.save(net, path, input_spec=[spec])


if __name__ == '__main__':
    series = load_series()
    net = train(series)
    print(f'held-out error: {held_out_error(net(series), series):.4f}')
    print(f'"same as last year": {held_out_error(series, series):.4f}')
    if len(sys.argv) > 1:
        save(net, sys.argv[1])
