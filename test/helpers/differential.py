"""Run one program on stock and under the package, and rank the outcomes."""

import contextlib
import enum
import os
import pickle
import subprocess
import sys
import tempfile

import numpy as np
from support import HELPERS


class Outcome(enum.IntEnum):
    RIGHT = 0
    RAISES = 1
    WRONG = 2  # A wrong result, or a crash.


class Users:
    """Processes of user.py, each started when it is first called.

    A user is 'stock', 'package' or 'Python path', and may ask for the older IR.
    """

    def __init__(self, without_package):
        self.settings = {
            'stock': without_package,
            'package': {},
            'Python path': {'PADDLE_BLOCKPAD_NATIVE': '0'},
        }
        self.processes, self.expected = {}, {}

    def _start(self, user, older_ir):
        env = {**os.environ, **self.settings[user]}
        env.pop('MIN_GRAPH_SIZE', None)  # No user sets it.
        if older_ir:
            env['FLAGS_enable_pir_api'] = '0'
        run = [] if user == 'stock' else ['-m', 'paddle_blockpad', 'run']
        return subprocess.Popen(
            [sys.executable, *run, HELPERS / 'user.py'],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def call(self, user, older_ir, *call):
        if (user, older_ir) not in self.processes:
            self.processes[user, older_ir] = self._start(user, older_ir)
        process = self.processes[user, older_ir]
        pickle.dump(call, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)

    def close(self):
        for process in self.processes.values():
            process.communicate()

    def _judged(self, name, result):
        """The outcome, against stock's eager result, and what to show of it."""
        if isinstance(result, str):
            return Outcome.RAISES, result
        if result is None:
            return Outcome.WRONG, 'The process ended.'
        if name not in self.expected:
            self.expected[name] = self.call('stock', False, 'eager', name)
        for out, wanted in zip(result, self.expected[name]):
            close = 1e-4 * (wanted.dtype.kind == 'f')
            try:
                np.testing.assert_allclose(
                    out, wanted, close, close, strict=True
                )
            except AssertionError as error:
                return Outcome.WRONG, str(error)
        return Outcome.RIGHT, ''

    def train(self, user, older_ir, way, name, unknown):
        return self._judged(name, self.call(user, older_ir, way, name, unknown))

    @contextlib.contextmanager
    def saved(self, saver, older_ir, name, unknown):
        """Gives serve(server, runtime). A server keeps the default IR."""
        with tempfile.TemporaryDirectory() as folder:
            path = f'{folder}/model'
            fault = self.call(saver, older_ir, 'save', name, unknown, path)

            def serve(server, runtime):
                if fault != []:
                    return self._judged(name, fault)
                out = self.call(server, False, 'serve', name, runtime, path)
                return self._judged(name, out)

            yield serve

    def on_stock(self, older_ir, runtime, name, unknown):
        with self.saved('stock', older_ir, name, unknown) as serve:
            return serve('stock', runtime)


def cases(names):
    """Each name with the axes that its graph does not know, in turn."""
    choices = '', 'N', 'NLDHW'
    return [(name, choices[(i + i // 6) % 3]) for i, name in enumerate(names)]


def assert_right(ours):
    outcome, details = ours
    assert outcome == Outcome.RIGHT, details


def assert_no_worse(ours, stock):
    """`stock` is called only if it has to be."""
    outcome, details = ours
    assert outcome == Outcome.RIGHT or outcome <= stock()[0], details
