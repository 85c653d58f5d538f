"""Time block_diag and the ZeroPad layers beside their rivals, on one thread.

It needs Paddle 3, PyTorch, SciPy and Matplotlib. Run `paddle-blockpad build`
first to include the native path. Progress goes to stderr, tables to stdout.
"""

from __future__ import annotations

import argparse
import os
import platform
import sys
from pathlib import Path
from typing import Any

# The libraries read these when they load.
for _name in ('OMP', 'MKL', 'OPENBLAS'):
    os.environ[f'{_name}_NUM_THREADS'] = '1'

import scipy  # noqa: E402
import torch  # noqa: E402
from bench import cases  # noqa: E402
from bench.measure import in_fresh_heap, median_times, peak_bytes  # noqa: E402
from bench.report import Table, plot  # noqa: E402

import paddle  # noqa: E402

PAGE = Path(__file__).parents[1] / 'docs' / 'benchmark.md'
MARK = '<!-- tools/benchmark.py --update writes the rest of this page. -->\n'
LARGE = 4 << 20


def progress(text: str) -> None:
    print(f'measuring {text}', file=sys.stderr, flush=True)


def measure_case(make: Any, arguments: Any, rounds: int) -> list[Any]:
    """One row for each of grid_tables' tables."""
    case = make(*arguments)
    timed = (case.forward, case.backward, case.handed)
    rows = [median_times(rivals, rounds) for rivals in timed]
    if case.output_bytes >= LARGE and platform.libc_ver()[0] == 'glibc':
        peaks = {name: peak_bytes(call) for name, call in case.forward.items()}
        rows.append({k: peak / case.output_bytes for k, peak in peaks.items()})
    return rows


def grid_tables(
    operator: str, make: Any, grid: list[tuple[str, Any]], rounds: int
) -> list[Table]:
    tables = [
        Table(f'{operator}, forward', 'PyTorch'),
        Table(f'{operator}, forward with backward', 'PyTorch'),
        Table(f'{operator}, with the gradient handed over', 'PyTorch'),
        Table(f'{operator}, peak memory over the size of the output'),
    ]
    for name, arguments in grid:
        progress(f'{operator}: {name}')
        rows = in_fresh_heap(measure_case, make, arguments, rounds)
        for table, row in zip(tables, rows):
            table.rows[name] = row
    return tables


def growth_table(rounds: int) -> Table:
    table = Table(
        'block_diag, time at ten times the blocks over the time before'
    )
    for name, shapes in (
        ('32 to 320 of 2x2', [(2, 2)] * 32),
        ('32 to 320 ragged, 1 to 2', [(1, 2), (2, 1)] * 16),
    ):
        progress(f'growth: {name}')
        few, many = (
            cases.block_diag_case(s, False).forward
            for s in (shapes, shapes * 10)
        )
        both = {**few, **{f'{rival} x10': call for rival, call in many.items()}}
        times = median_times(both, rounds)
        table.rows[name] = {r: times[f'{r} x10'] / times[r] for r in few}
    return table


def other_tables(rounds: int) -> list[Table]:
    sparse = Table('Sparse block_diag', 'SciPy')
    for count, kind in (
        (2000, 'dense'),
        (20000, 'dense'),
        (20000, 'COO'),
        (20000, 'CSR'),
    ):
        name = f'{count:,} {kind} blocks of 8x8'
        progress(f'sparse: {name}')
        sparse.rows[name] = median_times(cases.sparse_case(count, kind), rounds)
    steps = Table('One training step of the example networks', 'stock')
    for name, make in cases.network_cases().items():
        progress(f'network: {name}')
        steps.rows[name] = median_times(make(), rounds)
    return [growth_table(rounds), sparse, steps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--rounds', type=int, default=25)
    parser.add_argument(
        '--plot', type=Path, default=Path('build/benchmark.png')
    )
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument(
        '--quick', action='store_true', help='two small cases of each operator'
    )
    scope.add_argument(
        '--update', action='store_true', help='rewrite the page and its plot'
    )
    options = parser.parse_args()
    if not hasattr(paddle, 'block_diag'):
        parser.error('there is no stock block_diag to compare; use Paddle 3')
    torch.set_num_threads(1)
    paddle.set_device('cpu')

    limit = 2 if options.quick else None
    grid: Any = [(name, (shapes,)) for name, shapes in cases.BLOCKS.items()]
    blocks = grid_tables(
        'block_diag', cases.block_diag_case, grid[:limit], options.rounds
    )
    grid = [(f'{pad[2]} {pad[0]}', pad) for pad in cases.PADS]
    pads = grid_tables('ZeroPad', cases.pad_case, grid[:limit], options.rounds)
    others = [] if options.quick else other_tables(options.rounds)
    text = '\n'.join(
        [
            f'Paddle {paddle.__version__}, PyTorch {torch.__version__}, SciPy '
            f'{scipy.__version__}, Python {platform.python_version()}, '
            f'{platform.system()} {platform.machine()}.\n',
            *(t.markdown() for t in (*blocks, *pads, *others) if t.rows),
        ]
    )
    print(text)
    if options.update:
        options.plot = PAGE.with_suffix('.png')
        PAGE.write_text(f'{PAGE.read_text().split(MARK)[0]}{MARK}\n{text}')
    options.plot.parent.mkdir(parents=True, exist_ok=True)
    plot(blocks[:2] + pads[:2], options.plot)
    print(f'wrote {options.plot}', file=sys.stderr)


if __name__ == '__main__':
    main()
