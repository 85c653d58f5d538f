"""Time the package in eager mode, compared with stock Paddle and PyTorch.

The benchmark covers block_diag, the pads, BlockDiag and the masks. It runs on
one thread unless a table's title says otherwise. It needs Paddle 3, PyTorch,
SciPy and Matplotlib, and a C++ compiler to build the extension.

Progress is printed to stderr, and the Markdown tables to stdout.
"""

from __future__ import annotations

import argparse
import os
import platform
import sys
from pathlib import Path
from typing import Any

# Limit the thread counts before the imports below, because the libraries read
# these variables when they load.
for _name in ('OMP', 'MKL', 'OPENBLAS'):
    os.environ[f'{_name}_NUM_THREADS'] = '1'

import scipy  # noqa: E402
import torch  # noqa: E402
from bench import (  # noqa: E402
    cases,
    mask_cases,
    operator_cases,
    quotes,
)
from bench.measure import (  # noqa: E402
    in_fresh_heap,
    in_new_process,
    median_times,
    peak_bytes,
    progress,
)
from bench.report import PAGE, Table, plot, rewrite  # noqa: E402

import paddle  # noqa: E402

MIN_BYTES_FOR_PEAK_MEMORY = 4 << 20
RIVALS_ON_ALL_CORES = 'Python', 'native', 'PyTorch'


def measure_case(make: Any, arguments: Any, rounds: int) -> list[Any]:
    """Measure the case make(*arguments), and return its row for each table.

    The first two rows are the times without and with a backward pass. If the
    output is large and the C library is glibc, two more rows follow: the peak
    memory without and with a backward pass, divided by the output's size.
    """
    case = make(*arguments)
    timed = (case.forward, case.backward)
    rows = [rivals and median_times(rivals, rounds) for rivals in timed]
    if (
        case.output_bytes >= MIN_BYTES_FOR_PEAK_MEMORY
        and platform.libc_ver()[0] == 'glibc'
    ):
        peaks = {name: peak_bytes(call) for name, call in case.forward.items()}
        rows.append({k: peak / case.output_bytes for k, peak in peaks.items()})
        # Also measure the calls with a backward pass. Their inputs are
        # trainable, so they run different ops.
        peaks = {name: peak_bytes(call) for name, call in case.backward.items()}
        rows.append({k: peak / case.output_bytes for k, peak in peaks.items()})
    return rows


def grid_tables(
    operator: str, make: Any, grid: list[tuple[str, Any]], rounds: int
) -> list[Table]:
    """Return an operator's time and memory tables, without and with backward.

    `grid` lists each case as its row name and the arguments for `make`.
    """
    tables = [
        Table(f'{operator}, forward', 'PyTorch', True),
        Table(f'{operator}, forward with backward', 'PyTorch', True),
        Table(f'{operator}, peak memory over the size of the output'),
        Table(f'{operator}, the same with backward'),
    ]
    for name, arguments in grid:
        progress(f'{operator}: {name}')
        rows = in_fresh_heap(measure_case, make, arguments, rounds)
        for table, row in zip(tables, rows):
            if row:
                table.rows[name] = row
    return tables


def on_all_cores(make: Any, arguments: Any, rounds: int) -> dict[str, float]:
    """Return one case's forward times, with Paddle and PyTorch on all cores."""
    cores = os.cpu_count() or 1
    torch.set_num_threads(cores)
    paddle.base.core.set_num_threads(cores)
    rivals = make(*arguments).forward
    return median_times(
        {k: rivals[k] for k in rivals if k in RIVALS_ON_ALL_CORES}, rounds
    )


def all_cores_table(grids: list[tuple[Any, Any]], rounds: int) -> Table:
    table = Table('Forward, with every rival on all cores', 'PyTorch', True)
    for make, grid in grids:
        for name, arguments in grid:
            progress(f'all cores: {name}')
            row = in_fresh_heap(on_all_cores, make, arguments, rounds)
            table.rows[name] = row
    return table


def time_alone(rival: str, shapes: list[Any], rounds: int) -> float:
    """Return the time of one implementation of block_diag, run by itself."""
    return median_times({rival: cases.lone_rival(rival, shapes)}, rounds)[rival]


def fresh_table(rounds: int) -> Table:
    """Return block_diag's times in a new process, as a short script sees them.

    In a new process, malloc does not yet reuse large freed blocks of memory.
    The tables that use `in_fresh_heap` differ: they imitate a long-running
    program, where malloc does reuse such blocks.
    """
    table = Table('block_diag, forward, each in a new process', 'PyTorch')
    for name, shapes in (
        ('9 of 200x280', [(200, 280)] * 9),
        ('9 ragged, about 200x280', [(196 + i, 284 - i) for i in range(9)]),
    ):
        progress(f'new process: {name}')
        table.rows[name] = {
            rival: in_new_process(time_alone, rival, shapes, rounds)
            for rival in ('Python', 'PyTorch')
        }
    return table


def operator_tables(rounds: int) -> list[Table]:
    """Return the tables for BlockDiag, for the masks and for attention."""
    tables = []
    for backward in (False, True):
        way = 'forward with backward' if backward else 'forward'
        table = Table(f'BlockDiag, {way}', 'PyTorch', True)
        for name, make in operator_cases.cases().items():
            progress(f'BlockDiag: {name}')
            times = median_times(make(backward), rounds)
            table.rows[name] = operator_cases.best_of_each(times)
        tables.append(table)
    masks = Table('Masks and indices from lengths', 'PyTorch')
    for name, rivals in mask_cases.cases():
        masks.rows[name] = median_times(rivals, rounds)
    attention = Table('Masked attention', 'a loop')
    rivals = mask_cases.attention_case()
    attention.rows['32 sequences, 2,164 tokens'] = median_times(rivals, rounds)
    repadding = Table('Re-padded attention', 'masked')
    rivals = mask_cases.repadding_case()
    repadding.rows['32 sequences, 1,024 tokens'] = median_times(rivals, rounds)
    return [*tables, masks, attention, repadding]


def pull_request_times(
    blocks: list[Table], pads: list[Table], rounds: int
) -> dict[str, Any]:
    """Return the times before and after each of our pull requests to Paddle.

    The result is {pull request: {case: times}}. Each pull request is named
    after its page in docs/upstream/pull-requests.
    """

    def from_grid(tables: list[Table]) -> dict[str, Any]:
        return {
            name + way: {'Before': row['stock'], 'After': row['patches 1-2']}
            for table, way in zip(tables, ('', ', with backward'))
            for name, row in table.rows.items()
        }

    return {
        '1-linear-block-diag': from_grid(blocks),
        '2-pad-op': from_grid(pads),
        '3-checks': {
            name: median_times(cases.checks_case(cases.BLOCKS[name]), rounds)
            for name in ('3 of 4x4', '128 of 8x8')
        },
        '4-freed-values': {
            '1,000 ops': median_times(cases.values_case(1000), rounds)
        },
    }


def growth_table(rounds: int) -> Table:
    """Return a table of how block_diag's time scales from 32 to 320 blocks."""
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


def sparse_and_step_tables(rounds: int) -> list[Table]:
    """Return the tables for sparse_block_diag and for whole training steps."""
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
    return [sparse, steps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--rounds', type=int, default=25)
    parser.add_argument(
        '--plot', type=Path, default=Path('build/benchmark.png')
    )
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument(
        '--quick',
        action='store_true',
        help='run only the first two cases of each operator',
    )
    scope.add_argument(
        '--update',
        action='store_true',
        help='write the results into the docs, the plot and the README',
    )
    options = parser.parse_args()
    if not hasattr(paddle, 'block_diag'):
        parser.error(
            'this Paddle release has no block_diag to compare with; '
            'use Paddle 3'
        )
    torch.set_num_threads(1)
    paddle.set_device('cpu')

    limit = 2 if options.quick else None
    grids: list[tuple[Any, Any]] = [
        (cases.block_diag_case, [(k, (v,)) for k, v in cases.BLOCKS.items()]),
        (cases.pad_case, [(f'{pad[2]} {pad[0]}', pad) for pad in cases.PADS]),
        (cases.pad_case, list(cases.FEATURE_MAPS.items())),
        (cases.f_pad_case, list(cases.F_PADS.items())),
    ]
    titles = 'block_diag', 'ZeroPad', 'ZeroPad of feature maps', 'F.pad'
    blocks, pads, maps, calls = (
        grid_tables(title, make, grid[:limit], options.rounds)
        for title, (make, grid) in zip(titles, grids)
    )
    for_page, others = [*blocks[:2], *pads[:2], *maps[:2], calls[0]], []
    if not options.quick:
        of_operator = operator_tables(options.rounds)
        for_page += of_operator
        others.append(all_cores_table(grids[:2], options.rounds))
        others += [fresh_table(options.rounds), growth_table(options.rounds)]
        for_page += [
            *blocks[2:],
            *pads[2:],
            *sparse_and_step_tables(options.rounds),
        ]
    rest = [t for t in (*blocks, *pads, *maps, *others) if t not in for_page]
    text = '\n'.join(
        [
            f'Paddle {paddle.__version__}, PyTorch {torch.__version__}, SciPy '
            f'{scipy.__version__}, Python {platform.python_version()}, '
            f'{platform.system()} {platform.machine()}.\n',
            *(table.markdown() for table in for_page),
        ]
    )
    print(text, *(table.markdown() for table in rest if table.rows), sep='\n')
    if options.update:
        options.plot = PAGE.with_name('pictures') / 'benchmark.png'
        rewrite(PAGE, 'eager mode', text)
        times = pull_request_times(blocks, pads, options.rounds)
        quotes.rewrite_pull_requests(times)
        main_tables = [*blocks[:2], *pads[:2], *of_operator[:2]]
        quotes.rewrite_headlines(main_tables)
        quotes.rewrite_summary([*main_tables, calls[0]])
    options.plot.parent.mkdir(parents=True, exist_ok=True)
    plot(blocks[:2] + pads[:2], options.plot)
    print(f'wrote {options.plot}', file=sys.stderr)


if __name__ == '__main__':
    main()
