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


@pytest.mark.parametrize(
    ('amounts', 'shape'),
    [([0, 10**6, 0, 2 - 10**6], [2, 10**6 + 2]), ([-(10**6), 10**6] * 2, None)],
)
def test_a_crop_comes_before_a_large_pad(python_path, amounts, shape):
    """Padding first would take 4 TB."""
    x = paddle.ones([1, 1, 10**6, 2])
    x.stop_gradient = False
    out = nn.functional.pad(x, amounts)
    out.backward()
    assert list(out.shape)[2:] == (shape or [10**6, 2])
    assert x.grad.sum().item() == out.sum().item() == (4 if shape else 0)
