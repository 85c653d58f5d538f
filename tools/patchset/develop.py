"""An imitation of what Paddle's develop branch has changed since a release.

The commits to submit must apply to both. On develop, block_diag has overloads,
a decorator and another docstring, examples are marked as pycon, and the imports
of the files that those commits change are others.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from . import tree
from .base import Failure, git

if TYPE_CHECKING:
    from pathlib import Path

RELEASE = '3.3.1'
SUBMITTED = 5

# As on develop, a lone tensor is one block, and so a stack is refused.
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
        raise Failure(f'the imitation of develop finds no {pattern}')
    return text


def imitate_and_apply(root: Path, patches: list[Path]) -> None:
    """`root` is the release, unpacked."""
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
    git(root, 'am', *submitted)
