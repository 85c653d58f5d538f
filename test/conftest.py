"""Every test runs with the package installed into Paddle.

They take the path that a user gets: the kernel, if this machine can build it.
PADDLE_BLOCKPAD_NATIVE=0 gives the Python path, and =1 demands the kernel.
"""

import collections
import contextlib
import gc
import os
import random

import pytest
from hypothesis import settings

import paddle_blockpad
from paddle_blockpad.native import chosen
from paddle_blockpad.native.choice import status

os.environ['MIN_GRAPH_SIZE'] = '0'
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
paddle_blockpad.install()
del os.environ['PADDLE_BLOCKPAD_RUN']  # It must not reach pytest's workers.
if os.environ.get('PADDLE_BLOCKPAD_NATIVE') == '1' and status().kernel is None:
    raise pytest.UsageError(f'no native kernel: {status().reason}')

settings.register_profile(
    'seeded', derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile('seeded')


def pytest_addoption(parser):
    parser.addoption(
        '--sample',
        type=int,
        default=1,
        metavar='N',
        help='run one in N of the cases of each test, but at least ten',
    )


def pytest_configure(config):
    if config.getoption('numprocesses', 0):
        # Build for the workers, of which all but one would do without.
        import paddle_blockpad.linear_operator  # noqa: F401


def pytest_collection_modifyitems(config, items):
    cases = collections.defaultdict(list)
    for item in items:
        cases[item.nodeid.split('[')[0]].append(item)
    left_out = set()
    for group in cases.values():
        count = max(10, len(group) // config.getoption('sample'))
        if count < len(group):
            left_out |= {*group} - {*random.Random(0).sample(group, count)}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection walks all of Paddle.


def pytest_report_header():
    import paddle

    return f'Paddle {paddle.__version__}: {status().reason}'


@pytest.fixture(autouse=True)
def children_start_without_install():
    """Keep install() from reaching the programs that a test starts."""
    os.environ.pop('PADDLE_BLOCKPAD_RUN', None)


@pytest.fixture
def stock():
    """Paddle as it is without this package."""
    paddle_blockpad.uninstall()
    yield
    paddle_blockpad.install()


@pytest.fixture
def python_path(monkeypatch):
    """The package without its kernel, as on a GPU."""
    from paddle_blockpad.native import chosen_arithmetic

    monkeypatch.setattr(chosen, 'kernel', None)
    monkeypatch.setattr(chosen_arithmetic, 'kernel', None)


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
    return {'PYTHONPATH': str(folder), 'PADDLE_BLOCKPAD_RUN': ''}


@pytest.fixture(scope='session')
def users(without_package):
    from differential import Users

    with contextlib.closing(Users(without_package)) as users:
        yield users
