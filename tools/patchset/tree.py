"""Unpack a Paddle wheel into a git repository, and export commits as patches.

Such a repository is called a tree. Its files have the same paths as in Paddle's
source repository. The first commit, tagged `base`, is the unchanged release.
Each later commit is one patch.
"""

from __future__ import annotations

import re
import tempfile
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from .base import PATCHES, SERIES_OF, Failure, git, wheel

if TYPE_CHECKING:
    from collections.abc import Iterable

# Track only Python files, which keeps a gigabyte of libraries out of git.
_UNTRACKED = '*\n!*/\n!*.py\n'
FIXUP = re.compile(r'((?:fixup|amend|squash)! )+')
# block_diag's docstring ends with an example that prints a matrix. This matches
# a diff hunk whose first context lines are rows of that matrix, such as
# "[0, 0, 7]".
_HUNK_IN_THE_EXAMPLE = re.compile(
    rb'^@@ -(\d+),(\d+) \+(\d+),(\d+) @@(.*\n)((?: +\[[\d, ]+\].*\n)+)', re.M
)


def patches_for(release: str) -> list[Path]:
    """Return the patches for a release, in the order in which they apply."""
    return sorted((PATCHES / SERIES_OF[release]).glob('*.patch'))


def changed_files(patches: Iterable[Path]) -> set[str]:
    """Return the existing files of Paddle that these patches change."""
    text = ''.join(patch.read_text('utf-8') for patch in patches)
    return set(re.findall(r'^--- a/(python/\S+)', text, re.MULTILINE))


def unpack(release: str, root: Path, only: set[str] | None = None) -> None:
    """Unpack a release's wheel into a new git repository at `root`.

    The files are committed under the tag `base`. If `only` is given, just those
    files are unpacked.
    """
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
    """Map the hash of each commit since `base` to its subject, oldest first."""
    lines = git(root, 'log', '--reverse', '--format=%H %s', 'base..')
    return dict(line.split(' ', 1) for line in lines.splitlines())


def _without_example_context(patch: bytes) -> bytes:
    """Trim a patch so that it also applies to Paddle's develop branch.

    A hunk may start with context lines from the example output in block_diag's
    docstring. The develop branch has rewritten that docstring, so remove those
    lines. The remaining context includes the start of the function's body,
    which is enough to locate the hunk.
    """

    def shorten(hunk: re.Match[bytes]) -> bytes:
        old, old_count, new, new_count = map(int, hunk.groups()[:4])
        n = hunk[6].count(b'\n')
        numbers = old + n, old_count - n, new + n, new_count - n
        return b'@@ -%d,%d +%d,%d @@' % numbers + hunk[5]

    return _HUNK_IN_THE_EXAMPLE.sub(shorten, patch)


def export(root: Path, folder: Path) -> None:
    """Replace the patches in `folder` with the commits since `base`."""
    folder.mkdir(exist_ok=True)
    if any(map(FIXUP.match, subjects(root).values())):
        raise Failure(f'{root} has a fixup not folded in; run make carry')
    options = ['--zero-commit', '--full-index', '--no-signature', '--patience']
    options += ['--no-numbered']
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        git(root, 'format-patch', *options, '-o', staging, 'base')
        fresh = list(Path(staging).iterdir())
        if not fresh:
            raise Failure(f'{root} has no commit since "base"')
        for path in fresh:
            path.write_bytes(_without_example_context(path.read_bytes()))
        kept = {path.replace(folder / path.name) for path in fresh}
    for old in set(folder.glob('*.patch')) - kept:
        old.unlink()


def added_lines(root: Path, *commits: str) -> dict[Path, set[int]]:
    """Return the line numbers added to each file between two commits."""
    added: dict[Path, set[int]] = {}
    diff = git(root, 'diff', '--patience', '-U0', *commits)
    for part in diff.split('\n+++ b/')[1:]:
        lines = added[root / part.split('\n')[0]] = set()
        for start, count in re.findall(r'\n@@ \S+ \+(\d+),?(\d*)', part):
            lines.update(range(int(start), int(start) + int(count or 1)))
    return added
