"""Run one network on stock Paddle and with this package, and compare the two.

The networks are defined in programs.py, and run in subprocesses of user.py.
Several arguments recur below:

 - `user`, `saver` and `server` name a setup: 'stock', 'package', or
   'Python path', which is the package without its C++ extension.
 - `older_ir` says whether to build graphs in Paddle 2.6's IR instead of PIR.
 - `name` is the name of a network.
 - `unknown` lists the input's axes whose sizes the graph does not know.
"""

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
    """How a run ended, ordered from best to worst."""

    RIGHT = 0
    RAISES = 1
    WRONG = 2  # The run gave a wrong result, or crashed the process.


class Users:
    """One subprocess of user.py for each setup, started when first needed.

    The methods that run a network return an Outcome, and a text with details
    for the failure message.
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
        # conftest.py sets this variable, but a real user would have the
        # default.
        env.pop('MIN_GRAPH_SIZE', None)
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
        """Call a function of user.py in a subprocess, and return its result.

        `user` (a key of `self.settings`) and `older_ir` select the subprocess.
        `call` is the name of the function, followed by its arguments.
        """
        if (user, older_ir) not in self.processes:
            self.processes[user, older_ir] = self._start(user, older_ir)
        process = self.processes[user, older_ir]
        pickle.dump(call, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)

    def close(self):
        for process in self.processes.values():
            process.communicate()

    def _judge(self, name, result):
        """Compare `result` with what stock Paddle computes in eager mode.

        Return (outcome, details). `result` is a list of arrays, a traceback as
        a string, or None for a crash.
        """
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
        """Run a forward and backward pass, and return (outcome, details).

        `way` names the function of user.py that runs it, such as 'compiled'.
        """
        return self._judge(name, self.call(user, older_ir, way, name, unknown))

    @contextlib.contextmanager
    def saved(self, saver, older_ir, name, unknown):
        """Save a network, and yield a function that serves the saved model.

        The function is serve(server, runtime), and returns (outcome, details).
        `older_ir` applies only to the process that saves. The process that
        serves always runs with Paddle's default IR.
        """
        with tempfile.TemporaryDirectory() as folder:
            path = f'{folder}/model'
            fault = self.call(saver, older_ir, 'save', name, unknown, path)

            def serve(server, runtime):
                if fault != []:
                    return self._judge(name, fault)
                out = self.call(server, False, 'serve', name, runtime, path)
                return self._judge(name, out)

            yield serve

    def on_stock(self, older_ir, runtime, name, unknown):
        """Save and serve a network on stock, and return (outcome, details)."""
        with self.saved('stock', older_ir, name, unknown) as serve:
            return serve('stock', runtime)


def cases(names):
    """Return a pair (name, unknown) for each network.

    `unknown` names the input axes whose sizes the graph does not know: none,
    the batch axis, or all but the channel axis. To keep the number of tests
    small, each network gets only one of these three, in rotation.
    """
    choices = '', 'N', 'NLDHW'
    return [(name, choices[(i + i // 6) % 3]) for i, name in enumerate(names)]


def assert_right(ours):
    outcome, details = ours
    assert outcome == Outcome.RIGHT, details


def assert_no_worse(ours, stock):
    """Assert that the package's outcome is at least as good as stock's.

    `stock` is a function that returns stock's outcome. To save time, it is
    called only if the package's result is not right.
    """
    outcome, details = ours
    assert outcome == Outcome.RIGHT or outcome <= stock()[0], details
