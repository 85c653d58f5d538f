"""Time and peak memory of rival implementations, within one run."""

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

    Rivals = dict[str, Callable[[], Any]]

BATCH_SECONDS = 0.01
SECONDS_PER_RIVAL = 3.0
EXAMPLES = Path(__file__).parents[2] / 'docs' / 'examples'


def progress(text: str) -> None:
    print(f'measuring {text}', file=sys.stderr, flush=True)


def check(name: str, actual: Any, expected: Any) -> None:
    if not np.array_equal(actual, expected):
        raise SystemExit(f'{name} gives a different result')


def on_python_path(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`function`, with the kernel out of the package's reach meanwhile."""

    def call(inputs: Any) -> Any:
        kernels = chosen.kernel, chosen_arithmetic.kernel
        chosen.kernel = chosen_arithmetic.kernel = None
        out = function(inputs)
        chosen.kernel, chosen_arithmetic.kernel = kernels
        return out

    return call


def _free_large_block() -> None:
    bytearray(31 << 20)


def in_fresh_heap(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call in a forked process, so that no case inherits another's free memory.

    Whether malloc has such memory at hand decides the time of a large output.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context('fork')) as pool:
        # Freeing a large block raises glibc's threshold for mmap to its size.
        # A process that has trained for a while is near the maximum, 32 MB.
        pool.submit(_free_large_block).result()
        return pool.submit(function, *arguments).result()


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        return pool.submit(function, *arguments).result()


def _time_batch(call: Callable[[], Any], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def median_times(rivals: Rivals, rounds: int) -> dict[str, float]:
    """Seconds a call. The rivals take turns, so that noise hits them alike.

    A rival sits out the remaining rounds once it has used up its seconds.
    """
    counts, samples = {}, {}
    for name, call in rivals.items():
        first = _time_batch(call, 1)
        # A call of a second or more is too slow to repeat just to warm up.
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
    """How far one call raises the resident memory. Needs Linux and glibc."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path('/proc/self/clear_refs').write_text('5')  # Resets the high-water mark.
    before = _resident_bytes('VmRSS')
    result = call()
    peak = max(_resident_bytes('VmHWM'), _resident_bytes('VmRSS'))
    del result
    return peak - before
