import os
import signal
import subprocess
import sys

import pytest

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
def cache(tmp_path_factory, start_build):
    """A cache that two builds filled at the same time."""
    folder = tmp_path_factory.mktemp('a cache')
    builds = [start_build(folder), start_build(folder)]
    for build in builds:
        progress = build.communicate(timeout=600)[1]
        assert build.returncode == 0, progress
        assert 'Compiling ..' in progress
    return folder


@pytest.fixture(scope='session')
def kernel(cache):
    return loader.load(next(cache.rglob('*.so')))
