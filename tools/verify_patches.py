"""Apply the patches to a scratch copy of each release, and test them there."""

from __future__ import annotations

import argparse
import email
import json
import os
import re
import tempfile
import time
import venv
import zipfile
from pathlib import Path

from patchset.base import PATCHES, ROOT, SERIES, Failure, git, ruff, run, wheel

SERIES_OF = {r: series for series, releases in SERIES.items() for r in releases}
MINIMUM_COVERAGE = 90


class Copy:
    """A wheel laid out as Paddle's repository, and a Python to run it."""

    def __init__(self, release: str, root: Path) -> None:
        self.root, self.tests = root, root / 'test' / 'legacy_test'
        with zipfile.ZipFile(wheel(release)) as archive:
            archive.extractall(root / 'python')
        git(root, 'init', '--quiet')
        git(root, 'add', '*.py')
        git(root, 'commit', '--quiet', '--message=Base')
        git(root, 'tag', 'base')

        # Paddle's requirements, but neither Paddle nor this package.
        environment = ROOT / 'build' / f'verify-{release}'
        self.interpreter = environment / 'bin' / 'python'
        if not (environment / 'bin' / 'pip').exists():
            venv.create(environment, with_pip=True)
        (metadata,) = root.glob('python/*.dist-info/METADATA')
        fields = email.message_from_bytes(metadata.read_bytes())
        needs = [*fields.get_all('Requires-Dist', []), 'setuptools', 'scipy']
        run(self.interpreter, '-m', 'pip', 'install', *needs, 'coverage')

    def python(self, *arguments: str | Path) -> str:
        env = {**os.environ, 'PYTHONPATH': str(self.root / 'python')}
        return run(self.interpreter, *arguments, cwd=self.tests, env=env)

    def suites(self, pattern: str = 'test_*.py') -> list[str]:
        found = sorted(path.stem for path in self.tests.glob(pattern))
        if not found:
            raise Failure(f'the patches ship no {pattern}')
        return found

    def added_lines(self) -> dict[Path, set[int]]:
        added: dict[Path, set[int]] = {}
        diff = git(self.root, 'diff', '--patience', '-U0', 'base', 'HEAD')
        for part in diff.split('\n+++ b/')[1:]:
            lines = added[self.root / part.split('\n')[0]] = set()
            for start, count in re.findall(r'\n@@ \S+ \+(\d+),?(\d*)', part):
                lines.update(range(int(start), int(start) + int(count or 1)))
        return added


def report(text: str) -> None:
    print(f'  {text}', flush=True)


def check_ruff(added: dict[Path, set[int]]) -> None:
    options = ['--output-format=json', '--exit-zero', '--ignore=ANN']
    # The imports of 2.6's __init__ files are unsorted to begin with.
    options += ['--extend-per-file-ignores=__init__.py:I001']
    faults = [
        f'{fault["filename"]}:{row}: {fault["code"]} {fault["message"]}'
        for fault in json.loads(ruff('check', *options, *added))
        if (row := fault['location']['row']) in added[Path(fault['filename'])]
    ]
    if faults:
        raise Failure('\n'.join(['ruff, on added lines:', *faults]))
    report('ruff passes on the added lines')


def check_suites(copy: Copy, added: dict[Path, set[int]]) -> None:
    sources = [path for path in added if copy.tests not in path.parents]
    include = f'--include={",".join(map(str, sources))}'
    for suite in copy.suites():
        start = time.monotonic()
        copy.python(
            '-m', 'coverage', 'run', '-a', include, '-m', 'unittest', suite
        )
        report(f'{suite} passes ({time.monotonic() - start:.0f} s)')
    files = json.loads(copy.python('-m', 'coverage', 'json', '-qo-'))['files']
    hit, missed = (
        sum(len(added[Path(p)].intersection(f[kind])) for p, f in files.items())
        for kind in ('executed_lines', 'missing_lines')
    )
    percent = 100 * hit / (hit + missed)
    report(f'coverage of added code: {percent:.1f}% of {hit + missed} lines')
    if percent < MINIMUM_COVERAGE:
        raise Failure(f'coverage is below {MINIMUM_COVERAGE}%')


def check_suites_fail_unpatched(copy: Copy) -> None:
    git(copy.root, 'checkout', 'base', '--', 'python')
    copy.python('-c', 'import paddle')  # So a failure below is a test's.
    for suite in copy.suites():
        try:
            copy.python('-m', 'unittest', '--failfast', suite)
        except Failure:
            continue
        raise Failure(f'{suite} passes without the patches')
    report('every suite fails on the unpatched release')


def verify(release: str, scratch: Path) -> None:
    copy = Copy(release, scratch)
    patches = sorted((PATCHES / SERIES_OF[release]).glob('*.patch'))
    for patch in patches[:2]:
        git(copy.root, 'am', patch)
        copy.python('-m', 'unittest', *copy.suites('test_*_eager.py'))
        git(copy.root, 'reset', '--hard', 'base')
        report(f'{patch.name[:4]} applies alone, and passes its eager suite')
    git(copy.root, 'am', *patches)
    copy.python(
        Path(__file__).resolve().parent / 'patchset/inspect_copy.py', scratch
    )
    report('paddle imports from the copy, and paddle_blockpad is absent')
    report('the docstring examples pass')
    added = copy.added_lines()
    check_ruff(added)
    check_suites(copy, added)
    check_suites_fail_unpatched(copy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('releases', nargs='*', help='default: all five')
    releases = parser.parse_args().releases or list(SERIES_OF)
    if unknown := set(releases) - set(SERIES_OF):
        parser.error(f'no series is for {unknown}; choose from {[*SERIES_OF]}')
    for release in releases:
        print(f'Paddle {release}, patches/{SERIES_OF[release]}', flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                verify(release, Path(scratch).resolve())
            except Failure as failure:
                raise SystemExit(f'Paddle {release}: {failure}') from None
    print(f'verified on {", ".join(releases)}')


if __name__ == '__main__':
    main()
