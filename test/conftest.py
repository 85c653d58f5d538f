"""Settings and fixtures for all tests, which run after install().

By default the tests run what a user would get: the C++ extension if this
machine can build it, and the Python code otherwise. Set
PADDLE_BLOCKPAD_NATIVE=0 to test without the extension, or
PADDLE_BLOCKPAD_NATIVE=1 to require it.
"""

import collections
import contextlib
import gc
import os
import random
import sys

import pytest
from hypothesis import settings

import paddle_blockpad
from paddle_blockpad.native import chosen
from paddle_blockpad.native.choice import status

# Make to_static compile even the smallest function, instead of running it
# eagerly.
os.environ['MIN_GRAPH_SIZE'] = '0'
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
# Paddle records the Python stack for every op of a graph, which is slow under
# pytest's deep stack. This limit makes Paddle record only 4 frames. It does not
# shorten pytest's own tracebacks.
sys.tracebacklimit = 4
paddle_blockpad.install()
# install() sets this variable so that child processes call install() too.
# pytest's workers must not inherit it: they call install() from this file.
del os.environ['PADDLE_BLOCKPAD_RUN']
if os.environ.get('PADDLE_BLOCKPAD_NATIVE') == '1' and status().module is None:
    raise pytest.UsageError(
        f'The C++ extension is not available: {status().reason}'
    )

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
        help='run one in N of the cases of each test, but at least five',
    )


def pytest_configure(config):
    if config.getoption('numprocesses', 0):
        # This import builds BlockDiag's extension before the workers start. A
        # process does not wait for another's build, so otherwise all workers
        # but one would run without the extension.
        import paddle_blockpad.linear_operator  # noqa: F401


def pytest_collection_modifyitems(config, items):
    """Apply --sample, by keeping a fixed random subset of each test's cases."""
    cases = collections.defaultdict(list)
    for item in items:
        cases[item.nodeid.split('[')[0]].append(item)
    left_out = set()
    for group in cases.values():
        count = max(5, len(group) // config.getoption('sample'))
        if count < len(group):
            left_out |= {*group} - {*random.Random(0).sample(group, count)}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_runtest_setup():
    # Paddle runs a full garbage collection whenever it traces a function. Keep
    # that quick, by exempting the objects that outlived the earlier tests.
    gc.collect()
    gc.freeze()


def pytest_report_header():
    import paddle

    return f'Paddle {paddle.__version__}: {status().reason}'


@pytest.fixture(autouse=True)
def children_start_without_install():
    """Stop a test's subprocesses from calling install() automatically.

    They would if they inherited this variable, which each install() sets.
    """
    os.environ.pop('PADDLE_BLOCKPAD_RUN', None)


@pytest.fixture
def stock():
    """Uninstall the package for one test, so that it runs on stock Paddle."""
    paddle_blockpad.uninstall()
    yield
    paddle_blockpad.install()


@pytest.fixture
def python_path(monkeypatch):
    """Turn the C++ extensions off for one test, to run the Python fallback.

    Tensors on a GPU use the same fallback.
    """
    from paddle_blockpad.native import chosen_arithmetic

    monkeypatch.setattr(chosen, 'extension', None)
    monkeypatch.setattr(chosen_arithmetic, 'extension', None)


@pytest.fixture
def case():
    """Return a TensorCase, so that a pytest test can use its helper methods."""
    from tensor_test_utils import TensorCase

    case = TensorCase()
    yield case
    case.doCleanups()


@pytest.fixture(scope='session')
def without_package(tmp_path_factory):
    """Return environment variables that make importing this package fail."""
    folder = tmp_path_factory.mktemp('absent')
    (folder / 'paddle_blockpad.py').write_text('raise ImportError("absent")')
    return {'PYTHONPATH': str(folder), 'PADDLE_BLOCKPAD_RUN': ''}


@pytest.fixture(scope='session')
def users(without_package):
    """Provide the processes in which differential.py runs its networks."""
    from differential import Users

    with contextlib.closing(Users(without_package)) as users:
        yield users
