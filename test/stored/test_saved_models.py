"""Models that version 0.2.0 saved are still served, with every default."""

from pathlib import Path

import numpy as np
import pytest
from support import IS_2_6
from tensor_test_utils import predict, sample

FOLDER = Path(__file__).with_name('models') / 'b99ce7e'


@pytest.mark.parametrize('name', [] if IS_2_6 else ['paddle-3'])
def test_a_channels_last_pad(name):
    """The model is a PReLU and ZeroPad2D(1, 'NHWC'), saved on Paddle 3.0.0."""
    array = sample((2, 3, 4, 2))
    expected = np.pad(array, [(0, 0), (1, 1), (1, 1), (0, 0)])
    np.testing.assert_array_equal(
        predict(str(FOLDER / name), [array]), expected
    )
