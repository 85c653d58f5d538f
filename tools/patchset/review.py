"""Check that a change to block_diag's main loop can be carried to every series.

Paddle's reviewers are most likely to ask for changes to this loop, which is in
the first commit. If a later commit rewrote the loop, each such change would
cause a conflict in all three series.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from . import fixups, tree
from .base import SERIES, Failure, git

if TYPE_CHECKING:
    from pathlib import Path

_FILE = 'python/paddle/tensor/manipulation.py'
# From this comment on, block_diag is the same in every series' first commit.
_START = '    # Stack each block between one zero tensor above it'


def check_carry(scratch: Path) -> None:
    """Change every line of the loop in one series, and carry it to all."""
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
