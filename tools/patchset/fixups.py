"""Folding the fixup commits of one series into each series."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, NamedTuple

from . import tree
from .base import Failure, git

if TYPE_CHECKING:
    from pathlib import Path

# The commits that have the same code under another subject.
_COUNTERPARTS = [
    {'Make block_diag linear in the number of blocks', 'Add paddle.block_diag'}
]


class Fixup(NamedTuple):
    commit: str
    target: str  # The subject of the commit that it belongs to.
    rewords: bool


def find(root: Path) -> list[Fixup]:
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
    """Rebase them into their commits, and return those that have none here.

    After a conflict, the rebase is left for its author to continue.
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
