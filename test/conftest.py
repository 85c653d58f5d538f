"""Every test runs with the package installed into Paddle.

They take the path that a user gets: the kernel, if this machine can build it.
PADDLE_BLOCKPAD_NATIVE=0 gives the Python path, and =1 demands the kernel.
"""

import os

import pytest
from hypothesis import settings

import paddle_blockpad
from paddle_blockpad.native.choice import status

os.environ['MIN_GRAPH_SIZE'] = '0'
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
paddle_blockpad.install()
if os.environ.get('PADDLE_BLOCKPAD_NATIVE') == '1' and status().kernel is None:
    raise pytest.UsageError(f'no native kernel: {status().reason}')

settings.register_profile(
    'seeded', derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile('seeded')


def pytest_report_header():
    import paddle

    return f'Paddle {paddle.__version__}: {status().reason}'


@pytest.fixture
def stock():
    """Paddle as it is without this package."""
    paddle_blockpad.uninstall()
    yield
    paddle_blockpad.install()


@pytest.fixture
def case():
    """The helpers of the unittest suites."""
    from tensor_test_utils import TensorCase

    case = TensorCase()
    yield case
    case.doCleanups()


@pytest.fixture(scope='session')
def without_package(tmp_path_factory):
    """Environment variables under which this package cannot be imported."""
    folder = tmp_path_factory.mktemp('absent')
    (folder / 'paddle_blockpad.py').write_text('raise ImportError("absent")')
    return {'PYTHONPATH': str(folder)}
