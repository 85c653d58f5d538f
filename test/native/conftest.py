import pytest

import paddle
from paddle_blockpad.native import chosen


@pytest.fixture(scope='session')
def kernel():
    return chosen.kernel


@pytest.fixture(scope='session')
def arithmetic():
    from paddle_blockpad.native import chosen_arithmetic

    return chosen_arithmetic.kernel


@pytest.fixture(scope='module')
def only_the_kernel():
    """BlockDiag fails if it goes group by group, or to Paddle's sparse op."""
    from paddle_blockpad._operator.paddle_matrices import PaddleMatrices

    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(PaddleMatrices, '__init__')
        patch.setattr(paddle, 'matmul', None)
        yield
