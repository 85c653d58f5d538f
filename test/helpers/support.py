"""Helpers for the pytest suites."""

import contextlib
import gc
import itertools
import os
import random
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import paddle
from paddle_blockpad._paddle.releases import TESTED_RELEASES

ROOT = Path(__file__).parents[2]
HELPERS = ROOT / 'test' / 'helpers'
EXAMPLES = ROOT / 'docs' / 'examples'
# Tests use RELEASE to decide which of Paddle's faults to expect. It is the
# tested release with the same minor version as the installed Paddle. If there
# is no such release, it is the newest tested one.
RELEASE = min(
    (r for r in TESTED_RELEASES if r[:4] == paddle.__version__[:4]),
    default=TESTED_RELEASES[-1],
)


def python(*arguments, env=None, cwd=None, status=0, executable=sys.executable):
    """Run Python in a subprocess, and return the CompletedProcess.

    Assert that it exits with `status`, unless that is None.
    """
    result = subprocess.run(
        [executable, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
    )
    if status is not None:
        assert result.returncode == status, result.stdout + result.stderr
    return result


def command(*arguments, **options):
    """Run the paddle-blockpad command. `options` go to python() above."""
    return python('-m', 'paddle_blockpad', *arguments, **options)


def example(name):
    """Load a program from docs/examples, and return its globals as a dict."""
    return runpy.run_path(str(EXAMPLES / f'{name}.py'))


def python_events(function):
    """Return how many function calls and returns happen while `function` runs.

    Unlike a time, this measure of Python overhead is the same in every run.
    """
    events = []
    # A garbage collection would run Hypothesis's callbacks, and add to the
    # count.
    gc.disable()
    sys.setprofile(lambda *event: events.append(1))
    try:
        function()
    finally:
        sys.setprofile(None)
        gc.enable()
    return len(events)


def paddle_fault(*releases, reason, raises):
    """Return a mark that expects a test to fail on these Paddle releases.

    Use it when the failure is Paddle's fault. The test still runs and must
    fail, so we notice when Paddle fixes the fault.
    """
    return pytest.mark.xfail(RELEASE in releases, reason=reason, raises=raises)


def pairwise(rows, prefer=lambda row: 0):
    """Return a small subset of the rows that still covers all pairs of values.

    If any row has value a in one column and value b in another, then some
    returned row has both too. Rows with a higher prefer(row) are tried first.
    """
    rows = list(rows)
    random.Random(0).shuffle(rows)
    rows.sort(key=prefer, reverse=True)
    new_pairs = [set(itertools.combinations(enumerate(row), 2)) for row in rows]
    seen, chosen = set(), []
    # Take the rows that add the most new pairs first.
    for fewest in range(len(new_pairs[0]), 0, -1):
        for row, pairs in zip(rows, new_pairs):
            pairs -= seen
            if len(pairs) >= fewest:
                seen |= pairs
                chosen.append(row)
    return chosen


IS_2_6 = paddle.__version__.startswith('2.')


def older_ir():
    """Return a context that builds graphs in Paddle 2.6's IR instead of PIR."""
    return contextlib.nullcontext() if IS_2_6 else paddle.pir_utils.OldIrGuard()


# IRS has a context manager for each IR that the installed release can build.
IRS = [older_ir] if IS_2_6 else [contextlib.nullcontext, older_ir]
needs_onnx = paddle_fault(
    '2.6.2',
    raises=(ImportError, ValueError),
    reason='paddle2onnx 2 needs Paddle 3',
)


def op_names(program):
    """Return the names of a program's ops, without their dialect prefix."""
    ops = program.global_block().ops
    return [op.type if IS_2_6 else op.name().split('.')[1] for op in ops]
