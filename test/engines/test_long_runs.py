from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
from block_diag_test_utils import reference

import paddle
from paddle import nn
from paddle_blockpad import BlockDiag


def test_memory_stays_flat_over_10_000_steps():
    sizes = np.random.default_rng(0).integers(8, 48, (10_000, 4)).tolist()
    resident = []
    for step, (a, b, c, d) in enumerate(sizes):
        x = paddle.ones([a, b])
        x.stop_gradient = False
        out = nn.ZeroPad2D([c, -1, d, 0])(paddle.block_diag(x, x.t(), x[0]))
        (grad,) = paddle.grad(out * out, x, create_graph=step % 2 == 0)
        if step % 2 == 0:
            grad.backward()
        if step in (1999, 9999):
            resident.append(psutil.Process().memory_info().rss)
    # Keeping even the smallest tensor of each step would add about 25 MB.
    assert resident[1] - resident[0] < 8 << 20


def test_an_operators_history_leaves_no_memory_behind():
    """The steps take turns at no backward pass, one, and two."""
    resident = []
    for step in range(300):
        block = paddle.eye(104, dtype='float64')
        block.stop_gradient = False
        op = BlockDiag(block, block[:9, :9])
        loss = op.cholesky().solve(op @ op).slogdet()[1]
        if step % 3 == 1:
            loss.backward()
        elif step % 3 == 2:
            paddle.grad(loss, block, create_graph=True)[0].backward()
        if step in (99, 299):
            resident.append(psutil.Process().memory_info().rss)
    # Keeping one block in every third step would add about 6 MB.
    assert resident[1] - resident[0] < 3 << 20


def test_threads_agree():
    def work(seed):
        random = np.random.default_rng(seed)
        for _ in range(100):
            array = random.random(random.integers(1, 120, 2), 'float32')
            x = paddle.to_tensor(array, stop_gradient=False)
            out = nn.ZeroPad2D(seed)(paddle.block_diag(x, x))
            expected = np.pad(reference([array, array]), seed)
            np.testing.assert_array_equal(out.numpy(), expected)
            out.backward(out.detach())
            np.testing.assert_array_equal(x.grad.numpy(), 2 * array)
        return seed

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0, 1, 2, 3]


def test_constants_do_not_leak():
    op = BlockDiag(paddle.eye(2))

    def growth(steps):
        before = psutil.Process().memory_info().rss
        for _ in range(steps):
            op * 2.0
        return psutil.Process().memory_info().rss - before

    growth(2000)
    assert (
        min(growth(10_000), growth(10_000)) < 500_000
    )  # Not 100 bytes a call.
