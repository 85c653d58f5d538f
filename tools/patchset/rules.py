"""Check that our patches for Paddle are small and plain enough to merge.

A "series" is the ordered list of patches for one Paddle release.
"""

from __future__ import annotations

import email
import re
from typing import TYPE_CHECKING

import tomllib

from .base import PATCHES

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from pathlib import Path

LINES_IN_A_COMMIT = 400
SOURCE_LINES_IN_A_SERIES = 800

# A patch may add lines only in these folders. Paddle's other test folders are
# excluded, because its CI has extra demands on them. For example, a test in
# test/dygraph_to_static must extend a class that the wheels do not ship.
_FOLDERS = 'python/', 'test/legacy_test/'

# Code for Paddle must not use hooks, private tensor methods, version checks or
# asserts, and must not mention this package or a particular release.
_NOT_PADDLES_IDIOM = re.compile(
    r'hook|_share_\w+|_set_dims|__module__|__version__|paddle\.version'
    r'|blockpad|^\s*assert\s|#.*\b(2\.6|3\.\d)\b'
)


def _added(patch: Path) -> Iterator[tuple[str, str]]:
    """Yield the file name and the text of each line that the patch adds."""
    for part in patch.read_text('utf-8').split('\n+++ b/')[1:]:
        path, *lines = part.split('\n')
        yield from ((path, line[1:]) for line in lines if line[:1] == '+')


def subject(patch: Path) -> str:
    """Return the subject of the commit, without the "[PATCH]" prefix."""
    header = email.message_from_bytes(patch.read_bytes())['Subject']
    return ' '.join(header.split()).split('] ', 1)[1]


def message(patch: Path) -> str:
    """Return the body of the commit message, joined into one line."""
    body = str(email.message_from_bytes(patch.read_bytes()).get_payload())
    return ' '.join(body.split('\n---\n')[0].split())


def reasons_in(series: str) -> dict[str, list[str]]:
    """Map each commit's subject to a list of expected error texts.

    To prove that a commit's tests can fail, `make verify` runs them without the
    commit's source changes. The errors must then contain these texts, which
    come from patches/fails-before.toml.
    """
    table = tomllib.loads((PATCHES / 'fails-before.toml').read_text('utf-8'))
    found = {
        k: [*v.get('all', []), *v.get(series, [])] for k, v in table.items()
    }
    return {commit: reasons for commit, reasons in found.items() if reasons}


def violations(
    patches: Sequence[Path], reasons: dict[str, list[str]]
) -> Iterator[str]:
    """Yield a message for each rule that the series breaks."""
    for lost in set(reasons) - set(map(subject, patches)):
        yield f'the commit "{lost}" of fails-before.toml is missing'
    source_lines = 0
    for patch in patches:
        added = list(_added(patch))
        source = [text for path, text in added if path.startswith('python/')]
        source_lines += len(source)
        if len(added) > LINES_IN_A_COMMIT:
            yield f'{patch.name} adds {len(added)} lines'
        if len(added) == len(source):
            yield f'{patch.name} has no test'
        for path in sorted({path for path, _ in added}):
            if not path.startswith(_FOLDERS):
                yield f'{patch.name} adds {path}, outside {_FOLDERS}'
        if subject(patch) not in reasons:
            yield f'{patch.name} has no entry in fails-before.toml'
        for text in filter(_NOT_PADDLES_IDIOM.search, source):
            yield f"{patch.name} is not in Paddle's idiom: {text.strip()}"
    if source_lines > SOURCE_LINES_IN_A_SERIES:
        yield f'the series adds {source_lines} lines under python/'
