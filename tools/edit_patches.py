"""Edit a patch series as commits in an unpacked Paddle, and export it."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from patchset import rules, tree
from patchset.base import PATCHES, ROOT, SERIES, Failure, git

TREES = ROOT / 'build' / 'trees'


def unpack(series: str) -> None:
    root, release = TREES / series, SERIES[series][0]
    if root.exists():
        raise Failure(f'{root} exists, and may hold work; delete it first')
    tree.unpack(release, root)
    git(root, 'am', *tree.patches_for(release))
    print(f'patches/{series} is now the commits since "base" in {root}')


def export(series: str) -> None:
    root = TREES / series
    if not root.exists():
        print(f'patches/{series} is not unpacked, and stays as it is')
        return
    if git(root, 'status', '--porcelain'):
        raise Failure(f'{root} has changes that are not committed')
    tree.export(root, PATCHES / series)
    print(f'exported patches/{series}')


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob('*.patch')}


def check(series: str) -> None:
    """The series keeps the rules, fits its releases, and is a true export."""
    first = SERIES[series][0]
    patches = tree.patches_for(first)
    if faults := list(rules.violations(patches)):
        raise Failure('\n  '.join(['against the rules:', *faults]))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for release in SERIES[series]:
            tree.unpack(release, scratch / release, tree.changed_files(patches))
            git(scratch / release, 'am', *patches)
        tree.export(scratch / first, scratch / 'again')
        if contents(scratch / 'again') != contents(PATCHES / series):
            raise Failure('it differs from its export: was a diff edited?')
    print(f'patches/{series} is sound')


def main() -> None:
    actions = {action.__name__: action for action in (unpack, export, check)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('action', choices=actions)
    parser.add_argument('series', nargs='*', help='default: all three')
    options = parser.parse_args()
    if unknown := set(options.series) - set(SERIES):
        parser.error(f'there is no series {unknown}; choose from {[*SERIES]}')
    for series in options.series or SERIES:
        try:
            actions[options.action](series)
        except Failure as failure:
            raise SystemExit(f'patches/{series}: {failure}') from None


if __name__ == '__main__':
    main()
