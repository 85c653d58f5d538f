import pytest
from support import example

import paddle


@pytest.fixture(scope='module')
def pde():
    return example('deepxde_equation')


def test_second_order_is_solved_to_a_thousandth(pde):
    _, error = pde['solve'](pde['second_order'], 1500)
    assert error < 1e-3


def test_third_order_trains(pde):
    losses, _ = pde['solve'](pde['third_order'], 200)
    assert losses[-1] < losses[0] / 100


@pytest.mark.parametrize('equation', ['second_order', 'third_order'])
def test_stock_paddle_runs_neither(pde, stock, equation):
    error, message = RuntimeError, "pad_double_grad doesn't have any grad"
    if not hasattr(paddle, 'block_diag'):
        error, message = AttributeError, "has no attribute 'ZeroPad1D'"
    with pytest.raises(error, match=message):
        pde['solve'](pde[equation], 1)
