"""Format the benchmark's results as Markdown tables and as a plot."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

PAGE = Path(__file__).parents[2] / 'docs' / 'benchmark.md'
COLOURS = {
    'stock': '#b5b5b5',
    'patches 1-2': '#e0a458',
    'Python': '#56a0d3',
    'native': '#14467a',
}


def duration(seconds: float) -> str:
    for unit, size in (('s', 1), ('ms', 1e-3)):
        if seconds >= size:
            return f'{_number(seconds / size)} {unit}'
    return f'{_number(seconds / 1e-6)} µs'


def _number(value: float) -> str:
    if isinstance(value, int):  # A count needs no decimal places.
        return str(value)
    return f'{value:.{2 if value < 10 else 1 if value < 100 else 0}f}'


@dataclass
class Table:
    """A table with a row for each case and a column for each implementation.

    rows[case][implementation] is the measured value. If `base` names an
    implementation, the values are times, and each is shown divided by the time
    of `base`. If `mean` is true, the table ends with the geometric mean of each
    column.
    """

    title: str
    base: str | None = None
    mean: bool = False
    rows: dict[str, dict[str, float]] = field(default_factory=dict)

    def ratios(self, rival: str) -> list[float]:
        """Return the column of the implementation named `rival`.

        If `base` is set, each value is divided by that of `base`. Cases that
        `rival` did not run are left out.
        """
        return [
            row[rival] / row[self.base] if self.base else row[rival]
            for row in self.rows.values()
            if rival in row
        ]

    def markdown(self) -> str:
        rivals = [r for r in next(iter(self.rows.values())) if r != self.base]
        columns = {'Case': list(self.rows)}
        for rival in rivals:
            cells = map(_number, self.ratios(rival))
            columns[rival] = [
                next(cells) if rival in row else ''
                for row in self.rows.values()
            ]
        if self.base:
            times = [row[self.base] for row in self.rows.values()]
            columns[f'Time of {self.base}'] = list(map(duration, times))
        lines = [list(columns), ['---'] * len(columns)]
        lines += map(list, zip(*columns.values()))
        if self.mean:
            means = [_number(geometric_mean(self.ratios(r))) for r in rivals]
            lines.append(
                [f'**{c}**' for c in ('Geometric mean', *means)] + ['']
            )
        body = '\n'.join(f'| {" | ".join(line)} |' for line in lines)
        return f'### {self.title}\n\n{body}\n'


def rewrite(page: Path, section: str, text: str) -> None:
    """Put `text` between the page's `<!-- section -->` and `<!-- end -->`."""
    start, end = f'<!-- {section} -->\n', '<!-- end -->\n'
    before, rest = page.read_text('utf-8').split(start)
    after = rest.split(end, 1)[1]
    page.write_text(f'{before}{start}{text}{end}{after}', 'utf-8')


def plot(tables: list[Table], path: Path) -> None:
    """Save a bar chart of four tables, with each time relative to PyTorch's."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6.5), layout='constrained')
    for axes, table in zip(figure.subplots(2, 2).flat, tables):
        rivals = [r for r in COLOURS if r in next(iter(table.rows.values()))]
        height = 0.8 / len(rivals)
        for i, rival in enumerate(rivals):
            ratios = table.ratios(rival)
            axes.barh(
                [row + i * height for row in range(len(ratios))],
                [ratio - 1 for ratio in ratios],
                height,
                left=1,
                color=COLOURS[rival],
                label=f'{rival}: {_number(geometric_mean(ratios))}',
            )
        middle = 0.4 - height / 2
        axes.set_yticks(
            [i + middle for i in range(len(table.rows))], table.rows
        )
        axes.set(xscale='log', title=table.title)
        axes.xaxis.set_major_formatter('{x:g}')
        axes.xaxis.set_minor_formatter('')
        axes.use_sticky_edges = False
        axes.invert_yaxis()
        axes.axvline(1, color='black', linewidth=1)
        axes.legend(
            title='geometric mean', loc='upper left', bbox_to_anchor=(1, 1)
        )
    figure.supxlabel(
        "Time divided by PyTorch's time. Left of the line is faster."
    )
    figure.savefig(path, dpi=110)
