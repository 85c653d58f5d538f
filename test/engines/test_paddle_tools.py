"""The operators inside Paddle's own tools."""

import contextlib
import copy
import os
import pickle
import socket
import subprocess
import sys

import numpy as np
import pytest
import small_net
from small_net import SmallNet, batch, gradients
from support import python

import paddle
from paddle import nn
from paddle.jit import to_static


def expected_gradients():
    net = SmallNet()
    return gradients(net, net(batch()))


def free_endpoints(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for sock in sockets:
            sock.bind(('127.0.0.1', 0))
        return [f'127.0.0.1:{sock.getsockname()[1]}' for sock in sockets]


def test_data_parallel_on_two_ranks(tmp_path):
    endpoints = free_endpoints(2)
    run = [sys.executable, '-m', 'paddle_blockpad', 'run', small_net.__file__]
    ranks = [
        subprocess.Popen(
            [*run, tmp_path / f'{rank}.npy'],
            cwd=tmp_path,
            env={
                **os.environ,
                'PADDLE_DISTRI_BACKEND': 'gloo',
                'GLOO_SOCKET_IFNAME': 'lo',
                'PADDLE_MASTER': endpoints[0],
                'PADDLE_TRAINERS_NUM': '2',
                'PADDLE_TRAINER_ID': str(rank),
                'PADDLE_CURRENT_ENDPOINT': endpoints[rank],
                'PADDLE_TRAINER_ENDPOINTS': ','.join(endpoints),
            },
        )
        for rank in range(2)
    ]
    try:
        assert [process.wait(90) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()
    for rank in range(2):
        actual = np.load(tmp_path / f'{rank}.npy')
        np.testing.assert_allclose(actual, expected_gradients(), 1e-5)


@pytest.mark.parametrize('use_reentrant', [True, False])
def test_recompute(use_reentrant):
    from paddle.distributed.fleet.utils import recompute

    net, x = SmallNet(), batch()
    x.stop_gradient = False
    # Paddle can keep the random state only on a GPU.
    out = recompute(
        net, x, use_reentrant=use_reentrant, preserve_rng_state=False
    )
    np.testing.assert_array_equal(gradients(net, out), expected_gradients())


def test_jacobian_and_hessian():
    def both(x):
        return paddle.block_diag(nn.ZeroPad1D([-1, 1])(x), paddle.ones([1]), x)

    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    expected = np.zeros((3, 5, 2))
    expected[0, 0, 1] = expected[2, 3, 0] = expected[2, 4, 1] = 1
    jacobian = paddle.autograd.jacobian(both(x).reshape([15]), x)[:]
    np.testing.assert_array_equal(jacobian.numpy(), expected.reshape(15, 2))
    hessian = paddle.autograd.hessian((both(x) ** 3).sum(), x)[:]
    assert hessian.tolist() == [[6, 0], [0, 24]]


class Padded(paddle.io.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        x = paddle.full([index + 1], index + 1.0)
        return paddle.block_diag(nn.ZeroPad1D([0, 3 - index])(x)).numpy()


def test_data_loader_workers():
    loader = paddle.io.DataLoader(
        Padded(), batch_size=2, num_workers=2, use_shared_memory=False
    )
    rows = np.concatenate([rows.numpy() for rows in loader])
    expected = np.tri(4) * np.arange(1, 5)[:, None]
    np.testing.assert_array_equal(rows[:, 0], expected)


def test_model_fit_and_summary(capsys):
    net = SmallNet()
    assert paddle.summary(nn.Sequential(net), (8, 4))['total_params'] == 5
    rows = [r for r in capsys.readouterr().out.split('\n') if 'ZeroPad1D' in r]
    assert '[8, 5]' in rows[0]

    data = paddle.io.TensorDataset([batch(), paddle.tanh(batch()[:, :2])])
    model = paddle.Model(net)
    optimizer = paddle.optimizer.Adam(0.05, parameters=net.parameters())
    model.prepare(optimizer, nn.MSELoss())
    before = model.evaluate(data, batch_size=8, verbose=0)['loss'][0]
    model.fit(data, batch_size=8, epochs=60, verbose=0)
    assert model.evaluate(data, batch_size=8, verbose=0)['loss'][0] < before / 5


def test_deepcopy_and_state_dict(tmp_path):
    net, other = SmallNet(), SmallNet()
    net.a.set_value(net.a + 1)
    paddle.save(net.state_dict(), str(tmp_path / 'state'))
    assert other.set_state_dict(paddle.load(str(tmp_path / 'state'))) == (
        [],
        [],
    )
    assert list(net.state_dict()) == ['a', 'b']
    for twin in (other, copy.deepcopy(net)):
        assert twin(batch()).tolist() == net(batch()).tolist()


def test_pickles_pass_to_and_from_stock_paddle(tmp_path, without_package):
    (tmp_path / 'ours').write_bytes(pickle.dumps(nn.ZeroPad2D(1, 'NHWC')))
    program = (
        'import pickle, paddle\n'
        'ours = pickle.load(open("ours", "rb"))\n'
        'print(list(ours(paddle.ones([1, 1, 1, 1])).shape))\n'
        'names = [n for n in dir(paddle.nn) if n.startswith("ZeroPad")]\n'
        'layers = [getattr(paddle.nn, n)((1, 2), name=n) for n in names]\n'
        'pickle.dump([(x, repr(x)) for x in layers], open("stock", "wb"))'
    )
    result = python('-c', program, cwd=tmp_path, env=without_package)
    assert result.stdout == '[1, 3, 3, 1]\n'
    layers = pickle.loads((tmp_path / 'stock').read_bytes())
    assert layers
    for layer, text in layers:
        assert repr(layer) == text
        assert layer(paddle.ones([1], 'uint8')).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize('subclass', [False, True])
def test_to_static_has_no_graph_break(subclass):
    from paddle.jit.sot.psdb import (
        check_no_breakgraph,
        check_no_fallback,
        in_sot,
    )

    net = SmallNet()
    if subclass:  # SOT then traces the layer's forward.
        net.pad = type('Mine', (nn.ZeroPad1D,), {})([1, 0])

    @check_no_breakgraph
    @check_no_fallback
    def step(x):
        y = net(x)
        return paddle.block_diag([y, x]) + y.block_diag(x), in_sot()

    out, traced = to_static(step, full_graph=False)(batch())
    assert traced
    np.testing.assert_allclose(out.numpy(), step(batch())[0].numpy(), 1e-6)
