"""Measure the time and the peak memory of competing implementations."""

from __future__ import annotations

import ctypes
import gc
import multiprocessing
import re
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from paddle_blockpad.native import chosen, chosen_arithmetic

if TYPE_CHECKING:
    from collections.abc import Callable

    # Maps the name of each implementation to a function that runs it once.
    Rivals = dict[str, Callable[[], Any]]

# A fast call is repeated for about this long to get one sample of its time.
BATCH_SECONDS = 0.01
SECONDS_PER_RIVAL = 3.0
EXAMPLES = Path(__file__).parents[2] / 'docs' / 'examples'


def progress(text: str) -> None:
    print(f'measuring {text}', file=sys.stderr, flush=True)


def check(name: str, actual: Any, expected: Any) -> None:
    """Stop the benchmark if the implementation `name` gave a wrong result."""
    if not np.array_equal(actual, expected):
        raise SystemExit(f'{name} gives a different result')


def on_python_path(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a version of `function` that runs without the C++ extension."""

    def call(inputs: Any) -> Any:
        extensions = chosen.extension, chosen_arithmetic.extension
        chosen.extension = chosen_arithmetic.extension = None
        out = function(inputs)
        chosen.extension, chosen_arithmetic.extension = extensions
        return out

    return call


def _free_large_block() -> None:
    bytearray(31 << 20)


def keep_freed_memory() -> None:
    """Tell glibc's malloc to reuse freed memory instead of returning it."""
    trim_threshold, mmap_threshold, most_arenas = -1, -3, -8  # From malloc.h.
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, 1 << 30)
    mallopt(mmap_threshold, 31 << 20)
    mallopt(most_arenas, 1)


def in_fresh_heap(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return function(*arguments), computed in a forked process.

    The time to produce a large output depends on whether malloc has freed
    memory to reuse. Forking keeps a case from reusing the memory of earlier
    cases.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context('fork')) as pool:
        # glibc's malloc reuses freed memory only for allocations below a size
        # limit. Freeing a larger allocation (up to 32 MB) raises that limit, as
        # happens in a program that has trained for a while. Free 31 MB first,
        # so that `function` is timed as it would run in such a program.
        pool.submit(_free_large_block).result()
        return pool.submit(function, *arguments).result()


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return function(*arguments), computed in a newly started interpreter."""
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        return pool.submit(function, *arguments).result()


def _time_batch(call: Callable[[], Any], count: int) -> float:
    """Return the mean time in seconds of `count` consecutive calls."""
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def median_times(rivals: Rivals, rounds: int) -> dict[str, float]:
    """Return the median time of one call, in seconds, for each implementation.

    The implementations take turns, so that noise affects them equally. One that
    has run for SECONDS_PER_RIVAL in total skips the remaining rounds.
    """
    counts, samples = {}, {}
    for name, call in rivals.items():
        first = _time_batch(call, 1)
        # The first call is normally a warm-up. If it took over a second, keep
        # it as a sample instead, because repeating it would take too long.
        samples[name] = [first] if first > 1 else []
        once = first if first > 1 else _time_batch(call, 1)
        counts[name] = max(1, round(BATCH_SECONDS / once))
    names = list(rivals)
    for turn in range(rounds):
        gc.collect(0)
        shift = turn % len(names)
        for name in names[shift:] + names[:shift]:
            if sum(samples[name]) * counts[name] < SECONDS_PER_RIVAL:
                samples[name].append(_time_batch(rivals[name], counts[name]))
    return {name: statistics.median(times) for name, times in samples.items()}


def _resident_bytes(field: str) -> int:
    status = Path('/proc/self/status').read_text()
    return int(re.findall(rf'{field}:\s+(\d+) kB', status)[0]) * 1024


def peak_bytes(call: Callable[[], Any]) -> int:
    """Return by how many bytes one call raises the peak resident memory.

    This needs Linux and glibc.
    """
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    # Writing 5 resets VmHWM, the peak resident memory that Linux has recorded.
    Path('/proc/self/clear_refs').write_text('5')
    before = _resident_bytes('VmRSS')
    result = call()
    peak = max(_resident_bytes('VmHWM'), _resident_bytes('VmRSS'))
    del result
    return peak - before
