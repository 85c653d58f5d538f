"""A model that version 0.2.0 saved is still served with every default."""

from pathlib import Path

import numpy as np
from support import paddle_fault
from tensor_test_utils import predict, sample

MODEL = Path(__file__).with_name('models') / 'b99ce7e' / 'nhwc-pad'


@paddle_fault('2.6.2', raises=(ValueError, RuntimeError), reason='no PIR')
def test_a_channels_last_pad_that_onednn_refuses():
    """The model is PReLU and ZeroPad2D(1, 'NHWC'), saved on Paddle 3.0.0."""
    array = sample((2, 3, 4, 2))
    expected = np.pad(array, [(0, 0), (1, 1), (1, 1), (0, 0)])
    np.testing.assert_array_equal(predict(str(MODEL), [array]), expected)
