"""Edit the patches as git commits in an unpacked Paddle, and export them again.

A series is one folder of patches, such as patches/3.3. The actions are:

- `unpack` creates a git repository in build/trees, with one commit per patch.
- `carry` copies one series' `git commit --fixup` commits to the other series.
- `export` writes the commits back to patches/.
- `check` tests that the patches apply and follow patchset/rules.py.

docs/upstream/README.md shows the whole workflow.
"""

from __future__ import annotations

import argparse
import hashlib
import tempfile
from pathlib import Path

from patchset import develop, fixups, review, rules, tree
from patchset.base import PATCHES, ROOT, SERIES, Failure, git

TREES = ROOT / 'build' / 'trees'


def contents(folder: Path) -> dict[str, bytes]:
    """Return the content of each patch in the folder, by file name."""
    return {path.name: path.read_bytes() for path in folder.glob('*.patch')}


def _fingerprint(series: str) -> str:
    patches = sorted(contents(PATCHES / series).items())
    return hashlib.sha256(repr(patches).encode()).hexdigest()


def _record(series: str) -> Path:
    """Return the path of the file that stores a hash of the series' patches.

    The hash is written at each unpack and export. If the files in patches/ stop
    matching the hash, something else has changed them, and an export would
    overwrite that change.
    """
    return TREES / series / '.git' / 'patches-fingerprint'


def _require_finished(series: str) -> Path:
    """Return the path of the series' git repository, if it is safe to export.

    Raise Failure if exporting it now could lose work.
    """
    root, record = TREES / series, _record(series)
    # Git keeps one of these while a rebase, am or cherry-pick is unfinished.
    marks = 'rebase-merge', 'rebase-apply', 'sequencer', 'CHERRY_PICK_HEAD'
    if any((root / '.git' / mark).exists() for mark in marks):
        raise Failure(f'{root} is in a rebase or similar; finish or abort it')
    if not git(root, 'branch', '--show-current'):
        raise Failure(f'{root} is on no branch, and may lack later commits')
    if git(root, 'status', '--porcelain'):
        raise Failure(f'{root} has changes that are not committed')
    if not record.exists() or record.read_text() != _fingerprint(series):
        raise Failure(
            f'the patches have changed since {root} was unpacked. Move the '
            'tree aside, unpack again, and cherry-pick your work from it'
        )
    return root


def unpack(series: str, files: list[str]) -> None:
    """Create a git repository in which each patch of the series is a commit.

    It holds only the files of Paddle that the series changes, plus `files`.
    """
    root, release = TREES / series, SERIES[series][0]
    if root.exists():
        raise Failure(f'{root} exists, and may hold work; delete it first')
    patches = sorted((PATCHES / series).glob('*.patch'))
    tree.unpack(release, root, tree.changed_files(patches) | set(files))
    git(root, 'am', *patches)
    _record(series).write_text(_fingerprint(series))
    print(f'patches/{series} is now the commits since "base" in {root}')


def carry(series: str, files: list[str]) -> None:
    """Apply this series' `git commit --fixup` commits to every series.

    Each fixup is squashed into the commit that it corrects.
    """
    source = _require_finished(series)
    found = fixups.find(source)
    if not found:
        raise Failure(f'{source} has no commit made by git commit --fixup')
    for other in SERIES:
        if not (TREES / other).exists():
            unpack(other, files)
        if other != series and fixups.find(_require_finished(other)):
            raise Failure(f'{TREES / other} has fixups of its own')
    conflicts = []
    for other in sorted(SERIES, key=series.__eq__):
        root = TREES / other
        git(root, 'fetch', source)
        try:
            lacking = fixups.fold(root, found)
        except Failure:
            conflicts.append(str(root))
            continue
        for fixup in lacking:
            print(f'{root} has no commit "{fixup.target}"; skipped its fixup')
        if len(lacking) < len(found):
            print(f'{root} has the change')
    if conflicts:
        raise Failure(
            f'there is a conflict in {" and ".join(conflicts)}. Resolve it as '
            'git status says, and run: git rebase --continue'
        )


def export(series: str, _: list[str]) -> None:
    """Write the series' commits back to patches/, if it has been unpacked."""
    if not (TREES / series).exists():
        print(f'patches/{series} is not unpacked, and stays as it is')
        return
    tree.export(_require_finished(series), PATCHES / series)
    _record(series).write_text(_fingerprint(series))
    print(f'exported patches/{series}')


def check(series: str, _: list[str]) -> None:
    """Check that the series follows the rules, and applies to its releases.

    Also check that applying the patches and exporting them again gives the same
    files. That fails if someone has edited a patch file directly.
    """
    first = SERIES[series][0]
    patches = tree.patches_for(first)
    if faults := list(rules.violations(patches, rules.reasons_in(series))):
        raise Failure('\n  '.join(['it breaks these rules:', *faults]))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for release in SERIES[series]:
            tree.unpack(release, scratch / release, tree.changed_files(patches))
            git(scratch / release, 'am', *patches)
        if first == develop.RELEASE:
            tree.unpack(first, scratch / 'develop', tree.changed_files(patches))
            develop.imitate_and_apply(scratch / 'develop', patches)
            review.check_carry(scratch / 'review')
        tree.export(scratch / first, scratch / 'again')
        if contents(scratch / 'again') != contents(PATCHES / series):
            raise Failure('it differs from its export: was a diff edited?')
    print(f'patches/{series} passes all checks')


def main() -> None:
    actions = {a.__name__: a for a in (unpack, carry, export, check)}
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument('action', choices=actions)
    parser.add_argument('series', nargs='*', help='default: all three')
    parser.add_argument(
        '--files',
        nargs='*',
        default=[],
        help='more files to unpack, such as python/paddle/tensor/math.py',
    )
    options = parser.parse_args()
    if unknown := set(options.series) - set(SERIES):
        parser.error(f'there is no series {unknown}; choose from {[*SERIES]}')
    if options.action == 'carry' and len(options.series) != 1:
        parser.error('carry needs the one series that has the change')
    for series in options.series or SERIES:
        try:
            actions[options.action](series, options.files)
        except Failure as failure:
            raise SystemExit(f'patches/{series}: {failure}') from None


if __name__ == '__main__':
    main()
