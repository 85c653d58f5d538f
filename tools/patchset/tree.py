"""A release laid out as Paddle's repository, with a series as its commits."""

from __future__ import annotations

import re
import tempfile
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from .base import PATCHES, SERIES_OF, Failure, git, wheel

if TYPE_CHECKING:
    from collections.abc import Iterable

# Git tracks Python files alone, which keeps a gigabyte of libraries out of it.
_UNTRACKED = '*\n!*/\n!*.py\n'
FIXUP = re.compile(r'((?:fixup|amend|squash)! )+')


def patches_for(release: str) -> list[Path]:
    return sorted((PATCHES / SERIES_OF[release]).glob('*.patch'))


def changed_files(patches: Iterable[Path]) -> set[str]:
    """The files of Paddle's that these patches change."""
    text = ''.join(patch.read_text('utf-8') for patch in patches)
    return set(re.findall(r'^--- a/(python/\S+)', text, re.MULTILINE))


def unpack(release: str, root: Path, only: set[str] | None = None) -> None:
    """Commit the wheel, or `only` some files of it, under the tag `base`."""
    with zipfile.ZipFile(wheel(release)) as archive:
        names = archive.namelist()
        wanted = [n for n in names if only is None or f'python/{n}' in only]
        if lacking := (only or set()) - {f'python/{n}' for n in wanted}:
            raise Failure(f'Paddle {release} has no {", ".join(lacking)}')
        archive.extractall(root / 'python', wanted)
    git(root, 'init', '--quiet')
    (root / '.git' / 'info').mkdir(exist_ok=True)
    (root / '.git' / 'info' / 'exclude').write_text(_UNTRACKED)
    git(root, 'add', '--all')
    git(root, 'commit', '--quiet', f'--message=Paddle {release}')
    git(root, 'tag', 'base')


def subjects(root: Path) -> dict[str, str]:
    """The commits since `base`, oldest first, by their hashes."""
    lines = git(root, 'log', '--reverse', '--format=%H %s', 'base..')
    return dict(line.split(' ', 1) for line in lines.splitlines())


def export(root: Path, folder: Path) -> None:
    """Make `folder` hold the commits since `base`, and no other patch."""
    folder.mkdir(exist_ok=True)
    if any(map(FIXUP.match, subjects(root).values())):
        raise Failure(f'{root} has a fixup that is not folded in; make carry')
    options = ['--zero-commit', '--full-index', '--no-signature', '--patience']
    options += ['--no-numbered']
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        git(root, 'format-patch', *options, '-o', staging, 'base')
        # The first commit starts just under a docstring that develop has
        # rewritten, and a third line of context would reach into that.
        for first in list(subjects(root))[:1]:
            git(
                root,
                'format-patch',
                *options,
                '-o',
                staging,
                '-U2',
                '-1',
                first,
            )
        fresh = list(Path(staging).iterdir())
        if not fresh:
            raise Failure(f'{root} has no commit since "base"')
        kept = {path.replace(folder / path.name) for path in fresh}
    for old in set(folder.glob('*.patch')) - kept:
        old.unlink()


def added_lines(root: Path, *commits: str) -> dict[Path, set[int]]:
    """The numbers of the lines that each file gained between two commits."""
    added: dict[Path, set[int]] = {}
    diff = git(root, 'diff', '--patience', '-U0', *commits)
    for part in diff.split('\n+++ b/')[1:]:
        lines = added[root / part.split('\n')[0]] = set()
        for start, count in re.findall(r'\n@@ \S+ \+(\d+),?(\d*)', part):
            lines.update(range(int(start), int(start) + int(count or 1)))
    return added
