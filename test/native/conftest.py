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
    """Make BlockDiag raise if it falls back from C++ to Paddle's ops.

    The fallback needs PaddleMatrices or paddle.matmul, so this breaks both.
    """
    from paddle_blockpad._operator.paddle_matrices import PaddleMatrices

    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(PaddleMatrices, '__init__')
        patch.setattr(paddle, 'matmul', None)
        yield
