"""Write the benchmark's figures into the pages that quote them."""

from __future__ import annotations

from statistics import geometric_mean

from .report import PAGE, Table, duration, rewrite

DOCS = PAGE.parent
# The wording of each README's table: its header row, the texts for (faster,
# slower), and the labels for (forward only, forward with backward).
READMES = {
    DOCS.parent / 'README.md': (
        '| | Compared with PyTorch | Compared with Paddle |',
        ('{}× faster', '{}× slower'),  # noqa: RUF001
        ('forward', 'forward with backward'),
    ),
    DOCS / 'README.zh-CN.md': (
        '| | 与 PyTorch 相比 | 与飞桨相比 |',
        ('速度是其 {} 倍', '耗时是其 {} 倍'),
        ('前向', '前向加反向'),
    ),
}
COLUMNS = {
    'native': 'The package',
    'Python': 'Without the extensions',
    'patches 1-2': 'The first two patches',
    'stock': 'Stock Paddle',
}


def _speedup(table: Table, rival: str, baseline: str) -> float:
    """Return how many times faster `rival` is than `baseline`.

    This is the geometric mean over the cases that both of them ran.
    """
    rows = [row for row in table.rows.values() if {rival, baseline} <= {*row}]
    return geometric_mean(row[baseline] / row[rival] for row in rows)


def _in_words(speedup: float, words: tuple[str, str]) -> str:
    factor = max(speedup, 1 / speedup)
    if factor < 1.05:
        return '≈'
    return words[speedup < 1].format(f'{factor:.{1 if factor < 10 else 0}f}')


def rewrite_headlines(tables: list[Table]) -> None:
    """Write the package's speed into both READMEs."""
    for page, (heading, words, calls) in READMES.items():
        lines = [heading, '|---|---|---|']
        for table in tables:
            name, call = table.title.split(', ')
            cells = [f'`{name}`, {calls["backward" in call]}']
            for baseline in ('PyTorch', 'stock'):
                speedup = _speedup(table, 'native', baseline)
                cells.append(_in_words(speedup, words))
            lines.append(f'| {" | ".join(cells)} |')
        rewrite(page, 'headlines', '\n'.join(lines) + '\n')


def rewrite_summary(tables: list[Table]) -> None:
    """Write each implementation's speedup over PyTorch into performance.md."""
    words = READMES[DOCS.parent / 'README.md'][1]
    lines = [f'| | {" | ".join(COLUMNS.values())} |']
    lines.append('|---' * (len(COLUMNS) + 1) + '|')
    for table in tables:
        cells = [
            _in_words(_speedup(table, rival, 'PyTorch'), words)
            if table.ratios(rival)
            else ''
            for rival in COLUMNS
        ]
        lines.append(f'| {table.title} | {" | ".join(cells)} |')
    rewrite(DOCS / 'performance.md', 'summary', '\n'.join(lines) + '\n')


def rewrite_pull_requests(
    times: dict[str, dict[str, dict[str, float]]],
) -> None:
    """Write each case's times into the text of its pull request."""
    for name, rows in times.items():
        lines = ['| Case | Before | After |', '|---|---|---|']
        for case, row in rows.items():
            before, after = (duration(row[k]) for k in ('Before', 'After'))
            lines.append(f'| {case} | {before} | {after} |')
        page = DOCS / 'upstream' / 'pull-requests' / f'{name}.md'
        rewrite(page, 'figures', '\n'.join(lines) + '\n')
