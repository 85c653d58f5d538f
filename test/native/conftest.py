import pytest

import paddle
from paddle_blockpad.native import chosen


@pytest.fixture(scope='session')
def extension():
    return chosen.extension


@pytest.fixture(scope='session')
def arithmetic():
    from paddle_blockpad.native import chosen_arithmetic

    return chosen_arithmetic.extension


@pytest.fixture(scope='module')
def only_the_extension():
    """BlockDiag fails if it goes group by group, or to Paddle's sparse op."""
    from paddle_blockpad._operator.paddle_matrices import PaddleMatrices

    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(PaddleMatrices, '__init__')
        patch.setattr(paddle, 'matmul', None)
        yield
