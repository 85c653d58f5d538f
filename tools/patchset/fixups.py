"""Apply a correction that was made in one patch series to other series too.

A series is a folder of patches for certain Paddle releases, such as
patches/3.3. It is edited as a git repository with one commit for each patch.
A correction is a fixup commit. `find` lists the fixups in one series, and
`fold` squashes them into the same series or a different series.
"""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, NamedTuple

from . import tree
from .base import Failure, git

if TYPE_CHECKING:
    from pathlib import Path

# A fixup names the commit that it corrects by that commit's subject. But the
# same patch may have a different subject for another Paddle release. The
# subjects in each set here count as the same patch.
_COUNTERPARTS = [
    {'Make block_diag linear in the number of blocks', 'Add paddle.block_diag'}
]


class Fixup(NamedTuple):
    """A commit that was made with `git commit --fixup`."""

    commit: str
    target: str  # The subject line of the commit to correct.
    rewords: bool  # Whether the fixup also replaces the target's message.


def find(root: Path) -> list[Fixup]:
    """Return the fixup commits in the repository `root`, oldest first."""
    subjects = tree.subjects(root)
    found = [
        Fixup(commit, subject[match.end() :], subject.startswith('amend!'))
        for commit, subject in subjects.items()
        if (match := tree.FIXUP.match(subject))
    ]
    for fixup in found:
        if fixup.target not in subjects.values():
            raise Failure(f'{root} has no commit "{fixup.target}" to fix up')
    return found


def _belongs_to(fixup: Fixup, subject: str) -> bool:
    return fixup.target == subject or {fixup.target, subject} in _COUNTERPARTS


def fold(root: Path, fixups: list[Fixup]) -> list[Fixup]:
    """Squash each fixup into the commit that it corrects, in `root`.

    Return the fixups for which `root` has no such commit. A conflict raises
    Failure and leaves the rebase in progress, so that the author of the fixup
    can resolve it.
    """
    steps, lacking = [], list(fixups)
    for commit, subject in tree.subjects(root).items():
        if tree.FIXUP.match(subject):
            continue
        steps.append(f'pick {commit}')
        for fixup in fixups:
            if _belongs_to(fixup, subject):
                rewords = fixup.rewords and fixup.target == subject
                steps.append(f'fixup {"-C " * rewords}{fixup.commit}')
                lacking.remove(fixup)
    plan = root / '.git' / 'fixups-plan'
    plan.write_text('\n'.join(steps))
    editor = f'sequence.editor=cp {shlex.quote(str(plan))}'
    git(root, '-c', editor, 'rebase', '--interactive', 'base')
    return lacking
