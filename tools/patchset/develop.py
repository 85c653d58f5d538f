"""Imitate Paddle's develop branch, to check that the patches apply to it.

The commits to submit must apply both to the release and to develop, but develop
has no wheel to test on. So this module edits the unpacked release in the ways
that develop is known to differ: block_diag gets overloads, a decorator and a
new docstring, examples are marked as pycon, and the import lines change.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from . import tree
from .base import Failure, git

if TYPE_CHECKING:
    from pathlib import Path

RELEASE = '3.3.1'
# The number of commits, from the start of the patch series in patches/3.3, that
# are meant to be submitted to Paddle's develop branch.
SUBMITTED = 5
# Each list holds the commits of one pull request to Paddle, as positions in the
# series, counted from 1. For example, the third pull request needs commit 1 as
# well as commit 3.
BRANCHES = [1], [2], [1, 3], [4], [5]

# This text replaces the signature and the docstring of the release's
# block_diag, to imitate Paddle's develop branch.
#
# `_blocks_one_by_one` imitates a decorator on develop, which turns
# block_diag(a, b) into block_diag([a, b]). A side effect, as on develop, is
# that block_diag(x) raises for a 3-D tensor x, because x becomes a single 3-D
# block. The release reads such an x as a stack of blocks.
_NEW_HEAD = '''def _blocks_one_by_one(function):
    def call(*args, **kwargs):
        if args and isinstance(args[0], (paddle.Tensor, paddle.pir.Value)):
            args = [list(args)]
        return function(*args, **kwargs)

    return call


@overload
def block_diag(inputs, name=None): ...


@overload
def block_diag(*blocks): ...


@_blocks_one_by_one
def block_diag(inputs, name=None):
    """
    No line of this docstring is the release's.
    """
'''


def _replace(pattern: str, new: str, text: str, flags: int = 0) -> str:
    text, count = re.subn(pattern, new, text, flags=re.MULTILINE | flags)
    if not count:
        raise Failure(f'cannot imitate develop: no text matches {pattern}')
    return text


def imitate_and_apply(root: Path, patches: list[Path]) -> None:
    """Make the release in `root` look like develop, and apply the commits.

    First check that the commits of each pull request apply on their own,
    without the other pull requests.
    """
    submitted = patches[:SUBMITTED]
    for name in tree.changed_files(submitted):
        text = (root / name).read_text('utf-8')
        text = _replace(r'^ *(from \S+ )?import .*', r'\g<0>  # Changed.', text)
        text = text.replace('code-block:: python', 'code-block:: pycon')
        if name.endswith('manipulation.py'):
            head = r'^def block_diag\(.*?^    """.*?^    """\n'
            text = _replace(head, _NEW_HEAD, text, re.DOTALL)
            text += '\n\ndef _a_later_function(): ...\n'
        (root / name).write_text(text, 'utf-8')
    git(root, 'commit', '--all', '--message=Imitate develop')
    for numbers in BRANCHES:
        git(root, 'am', *(submitted[n - 1] for n in numbers))
        git(root, 'reset', '--hard', f'HEAD~{len(numbers)}')
    git(root, 'am', *submitted)
