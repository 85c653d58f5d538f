import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import command

from paddle_blockpad.native import loader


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
def first_runs(tmp_path_factory):
    """An empty cache, and the results of three programs that start on it."""
    folder = tmp_path_factory.mktemp('a cache')
    env = {'XDG_CACHE_HOME': str(folder), 'PADDLE_BLOCKPAD_NATIVE': ''}
    program = 'import paddle, paddle_blockpad.functions as f; print(f.kernel)'
    with ThreadPoolExecutor(3) as pool:
        runs = [
            pool.submit(command, 'run', '-c', program, env=env)
            for _ in range(3)
        ]
    return folder, [run.result() for run in runs]


@pytest.fixture(scope='session')
def cache(first_runs):
    return first_runs[0]


@pytest.fixture(scope='session')
def kernel(cache):
    return loader.load(next(cache.rglob('*.so')))
