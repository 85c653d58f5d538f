"""Time whole networks with this package, compared with stock Paddle.

The cases cover training under to_static, training in eager mode, and inference
on ONNX Runtime and on the predictor, which is Paddle's inference engine.

The benchmark uses one thread, runs on any Paddle release, and needs the same
packages as `make test-networks`.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

# Set this before Paddle is imported, because Paddle reads it when it loads.
os.environ['OMP_NUM_THREADS'] = '1'

from bench import graph_cases as cases
from bench.measure import (
    in_new_process,
    keep_freed_memory,
    median_times,
    progress,
)
from bench.published import MODELS
from bench.report import PAGE, Table, rewrite

import paddle

EXPORTS = 3


def time_sequence_pad(rounds: int) -> dict[str, float]:
    """Time a compiled network that only pads the time axis of its input."""
    # Avoid page faults by making malloc reuse freed memory. In so small a
    # network, page faults would take most of the time, and the fault count can
    # differ several-fold between runs.
    keep_freed_memory()
    return median_times(cases.sequence_case(), rounds)


def net_table(formats: tuple[str, ...], rounds: int, with_onnx: bool) -> Table:
    """Time training and serving of the padded networks."""
    nets = Table('Padded convolution networks', 'stock', mean=True)
    for data_format in formats:
        progress(f'graphs: {data_format}')
        rivals = cases.training_case(data_format)
        nets.rows[f'`to_static` step, {data_format}'] = median_times(
            rivals, rounds
        )
        runtimes = {'paddle': 'predictor'}
        if data_format[1] == 'C' and with_onnx:
            runtimes['onnx'] = 'ONNX Runtime'
        for runtime, name in runtimes.items():
            with tempfile.TemporaryDirectory() as folder:
                served = cases.serving_case(data_format, runtime, Path(folder))
            if served:
                nets.rows[f'{name}, {data_format}'] = median_times(
                    served, rounds
                )
    with tempfile.TemporaryDirectory() as folder:
        chunk = cases.chunk_case(Path(folder))
    nets.rows['predictor, one chunk of a stream'] = median_times(chunk, rounds)
    nets.rows['`to_static` step, a sequence pad'] = in_new_process(
        time_sequence_pad, rounds
    )
    return nets


def time_block_diag(case: Any, rounds: int) -> dict[str, float]:
    return median_times(cases.block_diag_case(*case), rounds)


def other_tables(rounds: int) -> list[Table]:
    """Return the tables for a compiled block_diag and for published models."""
    joined = Table('Compiled block_diag, less an empty compiled call', 'eager')
    for count, size in ((128, 8), (64, 32), (8, 256)):
        for kind in ('stack', 'list'):
            progress(f'compiled: {kind} of {count}')
            case = count, size, kind == 'stack'
            times = in_new_process(time_block_diag, case, rounds)
            times['compiled'] -= times.pop('empty')
            joined.rows[f'{kind}, {count} of {size}x{size}'] = times
    models = Table('An eager step of a published model', 'stock')
    for name, make in MODELS.items():
        progress(f'model: {name}')
        models.rows[name] = median_times(cases.model_case(make), rounds)
    return [joined, models]


def onnx_table() -> Table:
    """Return how many ONNX exports of each published model give wrong results.

    Without this package, the exported model gets its padding value from
    uninitialized memory (paddle2onnx-double-attribute.md). Whether an export is
    wrong therefore depends on what that memory happens to hold. So export each
    model several times, each time in a new process.
    """
    table = Table(f'Wrong ONNX exports of a published model, of {EXPORTS}')
    for name in MODELS:
        progress(f'ONNX: {name}')
        table.rows[name] = {
            rival: sum(
                not in_new_process(cases.onnx_error, name, rival == 'ours')
                < 1e-4
                for _ in range(EXPORTS)
            )
            for rival in ('stock', 'ours')
        }
    return table


def onednn_table(rounds: int) -> Table:
    """Return how much slower the predictor is when oneDNN is turned off."""
    table = Table('The predictor without oneDNN', 'with oneDNN')
    for data_format in ('NCL', 'NCHW', 'NCDHW'):
        with tempfile.TemporaryDirectory() as folder:
            rivals = cases.onednn_case(data_format, Path(folder))
        table.rows[f'padded network, {data_format}'] = median_times(
            rivals, rounds
        )
    return table


def compile_table() -> Table:
    """Return how long to_static takes to compile a BlockDiag of many blocks."""
    table = Table('Compiling a product of trainable blocks', 'a sum')
    for count in (100, 1000):
        progress(f'compiling: {count} blocks')
        times = in_new_process(cases.compile_times, count)
        table.rows[f'{count:,} blocks'] = times
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--rounds', type=int, default=15)
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument(
        '--quick', action='store_true', help='time only the first data format'
    )
    scope.add_argument(
        '--update', action='store_true', help='write the results into the docs'
    )
    parser.add_argument(
        '--networks',
        action='store_true',
        help='time only the padded networks, and skip ONNX Runtime',
    )
    options = parser.parse_args()
    is_3 = not paddle.__version__.startswith('2.')
    formats = cases.FORMATS[: 1 if options.quick else None]
    tables = [net_table(formats, options.rounds, is_3 and not options.networks)]
    if is_3 and not (options.quick or options.networks):
        tables += [onednn_table(options.rounds), onnx_table(), compile_table()]
        tables += other_tables(options.rounds)
    print(*(table.markdown() for table in tables), sep='\n')
    if options.update:
        text = '\n'.join(table.markdown() for table in tables)
        rewrite(PAGE, f'graphs on {paddle.__version__}', text)


if __name__ == '__main__':
    main()
