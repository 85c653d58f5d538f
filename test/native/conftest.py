import os
import signal
import subprocess
import sys

import pytest

import paddle
from paddle_blockpad._operator.on_paddle import PaddleMatrices
from paddle_blockpad.native import chosen, loader


@pytest.fixture(scope='session')
def start_build():
    def start(cache, **env):
        return subprocess.Popen(
            [sys.executable, '-m', 'paddle_blockpad', 'build'],
            env={**os.environ, 'XDG_CACHE_HOME': str(cache), **env},
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background job ignores Ctrl-C, and so would the child.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return start


@pytest.fixture(scope='session')
def cache():
    """The cache that this process has built the kernel into, or found it in."""
    return loader.cache_folder().parents[1]


@pytest.fixture(scope='session')
def kernel():
    return chosen.kernel


@pytest.fixture(scope='module')
def only_the_kernel():
    """BlockDiag fails if it goes group by group, or to Paddle's sparse op."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(PaddleMatrices, '__init__')
        patch.setattr(paddle, 'matmul', None)
        yield
