"""An impossible output is refused at once."""

import pytest

import paddle
from paddle import nn


@pytest.mark.parametrize('dtype', ['float32', 'uint8'])
def test_a_padding_beyond_all_memory(dtype):
    x = paddle.ones([1, 1, 2, 2], dtype)
    with pytest.raises((ValueError, MemoryError), match=r'2\*\*63|alloc'):
        nn.ZeroPad2D(2**30 - 1)(x)
    with pytest.raises(ValueError, match=r'2\*\*63'):
        nn.ZeroPad2D(2**31 - 1)(x)
