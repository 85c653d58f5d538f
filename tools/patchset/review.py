"""Check that block_diag's main loop can be edited without causing conflicts.

The loop is in the first commit of each patch series, and is where Paddle's
reviewers are most likely to ask for changes. If a later commit rewrote the
loop, each such change would conflict with that commit, in all three series.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from . import fixups, tree
from .base import SERIES, Failure, git

if TYPE_CHECKING:
    from pathlib import Path

_FILE = 'python/paddle/tensor/manipulation.py'
# This line marks the start of block_diag's main loop. The code from there to
# the end of the function is the same in each patch series (each folder under
# patches/), once the first commit of the series is applied.
_START = '    # Stack each block between one zero tensor above it'


def check_carry(scratch: Path) -> None:
    """Check that an edit to block_diag's main loop fits every patch series.

    Append a comment to each line of the loop, and fold that edit into the first
    commit of each series. Raise Failure if the edit conflicts with a later
    commit, or if part of it gets lost.
    """
    roots = {series: scratch / series for series in SERIES}
    for series, root in roots.items():
        patches = tree.patches_for(SERIES[series][0])
        tree.unpack(SERIES[series][0], root, tree.changed_files(patches))
        git(root, 'am', *patches)
    source = [*roots.values()][-1]
    git(source, 'checkout', '--detach', next(iter(tree.subjects(source))))
    head, start, rest = (source / _FILE).read_text('utf-8').rpartition(_START)
    body = re.sub(r'(?m)^ .*', r'\g<0>  # Changed.', start + rest)
    (source / _FILE).write_text(head + body, 'utf-8')
    git(source, 'commit', '--all', '--fixup=HEAD')
    found = fixups.find(source)
    git(source, 'tag', 'change')
    git(source, 'checkout', '-')
    for series, root in roots.items():
        git(root, 'fetch', source, 'change')
        try:
            fixups.fold(root, found)
        except Failure:
            raise Failure(
                f'a change to the first commit conflicts in {series}: a later '
                "commit must add to block_diag's body, and not rewrite it"
            ) from None
        text = (root / _FILE).read_text('utf-8')
        if text.count('# Changed.') != body.count('# Changed.'):
            raise Failure(f'{series} loses a change to the first commit')
