"""Generate patches/ from python/paddle_blockpad and test/legacy_test."""

from __future__ import annotations

import argparse
import hashlib
import shutil
import tempfile
from pathlib import Path

from patchset.base import PATCHES, SERIES, Failure, git
from patchset.commits import COMMITS, Tree

MESSAGES = Path(__file__).parent / 'patchset' / 'messages'


def commit(repository: Path, files: dict[str, str], message: str) -> None:
    for path, text in files.items():
        (repository / path).parent.mkdir(parents=True, exist_ok=True)
        (repository / path).write_bytes(text.encode())
    git(repository, 'init', '--quiet')
    git(repository, 'add', '--all')
    git(repository, 'commit', '--quiet', f'--message={message}')


def applies(patches: list[Path], bases: list[Path]) -> bool:
    """Whether the series, and its second commit alone, fit every base."""
    for base in bases:
        try:
            git(base, 'apply', '--check', patches[1])
            for patch in patches:
                git(base, 'apply', '--index', patch)
        except Failure:
            return False
        finally:
            git(base, 'reset', '--hard')
    return True


def generate(releases: list[str], out: Path, scratch: Path) -> None:
    tree, steps = Tree(releases[0]), []
    for edit in COMMITS:
        message = (MESSAGES / f'{edit(tree)}.txt').read_text(encoding='utf-8')
        steps.append(({path: s.text for path, s in tree.items()}, message))
    work = scratch / 'work'
    for files, message in [(tree.originals, 'Base'), *steps]:
        commit(work, files, message)

    hashes = []
    for release in releases:
        base = Tree(release)
        files = {path: base[path].text for path in sorted(tree.originals)}
        commit(scratch / release, files, 'Base')
        hashes += [
            f'{hashlib.sha256(text.encode()).hexdigest()}  {release}/{path}\n'
            for path, text in files.items()
        ]
    # Releases differ in the lines around an edit, so context may have to go.
    for context in (3, 2, 1):
        options = (
            '--zero-commit',
            '--full-index',
            '--no-signature',
            '--patience',
        )
        count = f'-{len(COMMITS)}'
        git(work, 'format-patch', count, f'-U{context}', *options, '-o', out)
        if applies(
            sorted(out.glob('*.patch')), [scratch / r for r in releases]
        ):
            (out / 'base.sha256').write_bytes(''.join(hashes).encode())
            return
    raise Failure(f'one series does not fit all of {", ".join(releases)}')


def contents(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob('*') if path.is_file())
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in files}


def stale_files(old: Path, new: Path) -> list[str]:
    """The files that differ, or that only one of the folders has."""
    differing = contents(old).items() ^ contents(new).items()
    return sorted({name for name, _ in differing})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        '--check', action='store_true', help='fail if stale; write nothing'
    )
    check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as name:
        out = Path(name, 'patches')
        for series, releases in SERIES.items():
            try:
                generate(releases, out / series, Path(name, series))
            except Failure as failure:
                raise SystemExit(f'series {series}: {failure}') from None
        stale = stale_files(PATCHES, out)
        if stale and check:
            listing = ''.join(f'\n  patches/{path}' for path in stale)
            raise SystemExit(f'stale; run "make patches":{listing}')
        if stale:
            shutil.rmtree(PATCHES, ignore_errors=True)
            shutil.copytree(out, PATCHES)
    print(f'{len(stale)} files rewritten' if stale else 'patches are current')


if __name__ == '__main__':
    main()
