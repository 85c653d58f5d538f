"""Apply the patches to a scratch copy of each release, and test them there."""

from __future__ import annotations

import argparse
import json
import re
import tempfile
from pathlib import Path

from patchset import develop, rules, tree
from patchset.base import ROOT, SERIES_OF, Failure, git, ruff
from patchset.scratch import Copy

MINIMUM_COVERAGE = 90
PACKAGE_SUITES = ROOT / 'test' / 'legacy_test'
# check_package_suites tests the patches with the suites that were written for
# the paddle-blockpad package. The patches do less than the package, so a test
# is expected to fail if its name contains one of these strings.
BEYOND_A_SERIES = ['third_derivative']
# These tests are also expected to fail, but only on the given release. On
# 2.6.2, none of Paddle's public ops gives an empty tensor a gradient, so a
# patch that is built from those ops cannot do so either.
BEYOND_A_RELEASE = {'2.6.2': ['test_gradients_of_empty_tensors']}


def report(text: str) -> None:
    print(f'  {text}', flush=True)


def require_none(failures: dict[str, str]) -> None:
    if failures:
        raise Failure('\n'.join(f'{k}:\n{v}' for k, v in failures.items()))


def suites(folder: Path, pattern: str = 'test_*.py') -> list[str]:
    """Return the names of the test modules in the folder."""
    return sorted(path.stem for path in folder.rglob(pattern))


def error_of(traceback: str) -> str:
    """Return the last exception of a traceback, without its lines of source."""
    last = traceback.split('Traceback (most')[-1]
    return re.split(r'\n(?=\S)', last, maxsplit=1)[-1]


def check_reasons(failures: dict[str, str], reasons: list[str]) -> None:
    """Check that every expected error occurs, and that no other error does."""
    errors = {test: error_of(text) for test, text in failures.items()}
    for reason in reasons:
        if not any(reason in error for error in errors.values()):
            raise Failure(f'no test fails with "{reason}", but: {errors}')
    for test, error in errors.items():
        if not any(reason in error for reason in reasons):
            raise Failure(f'{test} fails for another reason:\n{error}')


def check_commit(copy: Copy, patch: Path, reasons: list[str]) -> None:
    """Check that the tests of a patch fail without its code, then apply it."""
    git(copy.root, 'apply', '--include=test/*', patch)
    modules = re.findall(r'\+ b/test/\w+/(\w+)\.py', patch.read_text('utf-8'))
    before = copy.failures(modules)
    check_reasons(before, reasons)
    git(copy.root, 'reset', '--hard')
    git(copy.root, 'clean', '--force', 'test')
    git(copy.root, 'am', patch)
    check_ruff(tree.added_lines(copy.root, 'HEAD^', 'HEAD'))
    report(f'{patch.stem}: {len(before)} tests fail without it, as stated')


def check_ruff(added: dict[Path, set[int]]) -> None:
    """Lint the added lines, and ignore findings in Paddle's existing code."""
    options = ['--output-format=json', '--exit-zero', '--ignore=ANN']
    # Skip two rules in Paddle's __init__ files: unused imports (F401), because
    # those files import names only to export them, and import order (I001),
    # because on 2.6 their imports are already unsorted.
    options += ['--extend-per-file-ignores=__init__.py:I001,__init__.py:F401']
    faults = [
        f'{fault["filename"]}:{row}: {fault["code"]} {fault["message"]}'
        for fault in json.loads(ruff('check', *options, *added))
        if (row := fault['location']['row']) in added[Path(fault['filename'])]
    ]
    if faults:
        raise Failure('\n'.join(['ruff, on added lines:', *faults]))


def check_same_results(
    before: dict[str, str], after: dict[str, str], text: str
) -> None:
    """Check that no result changes, unless the commit message `text` says so.

    `before` and `after` map the name of each call to a digest of its result. A
    result may change only if the call's name starts with a phrase in square
    brackets, and `text` contains that phrase.
    """
    changed = [call for call in before if after.get(call) != before[call]]
    require_none(
        {
            call: f'it gave {before[call]}, and now {after.get(call)}'
            for call in changed
            if call[0] != '[' or call[1:].split(']')[0] not in text
        }
    )
    report(f'  of {len(before)} results, {len(changed)} change, as disclosed')


def check_coverage(copy: Copy) -> None:
    """Check that the patches' own tests cover enough of the added code."""
    added = tree.added_lines(copy.root, 'base', 'HEAD')
    sources = [path for path in added if copy.tests not in path.parents]
    require_none(copy.failures(suites(copy.tests), covering=sources))
    files = json.loads(copy.python('-m', 'coverage', 'json', '-qo-'))['files']
    hit, missed = (
        sum(len(added[copy.root / p] & set(f[kind])) for p, f in files.items())
        for kind in ('executed_lines', 'missing_lines')
    )
    percent = 100 * hit / (hit + missed)
    report(f'its tests cover {percent:.1f}% of {hit + missed} added statements')
    if percent < MINIMUM_COVERAGE:
        raise Failure(f'coverage is below {MINIMUM_COVERAGE}%')


def check_package_suites(copy: Copy, release: str) -> None:
    """Run our eager tests on patched Paddle, without paddle-blockpad itself."""
    modules = suites(PACKAGE_SUITES, 'test_*_eager.py')
    failures = copy.failures(modules, [PACKAGE_SUITES])
    known = [*BEYOND_A_SERIES, *BEYOND_A_RELEASE.get(release, [])]
    for part in known:
        if not any(part in test for test in failures):
            raise Failure(f'{part} passes now, so stop expecting it to fail')
    require_none(
        {k: v for k, v in failures.items() if not any(p in k for p in known)}
    )
    report(f"the package's eager suites pass, except {' and '.join(known)}")


def check_on_develop(copy: Copy, patches: list[Path]) -> None:
    """Test the patches that are meant for Paddle's develop branch.

    There is no wheel of develop, so the patches are applied to a copy of a
    release that is edited to look like develop.
    """
    git(copy.root, 'reset', '--hard', 'base')
    develop.imitate_and_apply(copy.root, patches)
    require_none(copy.failures(suites(copy.tests)))
    report('the commits to submit apply to an imitation of develop, and pass')


def check_install_on_top(copy: Copy) -> None:
    """Check that the package still works on a Paddle that is patched."""
    program = 'import paddle_blockpad as p, unittest; p.install(); '
    program += 'unittest.main(None, failfast=True)'
    modules = suites(PACKAGE_SUITES, 'test_*_eager.py')
    modules += suites(PACKAGE_SUITES, 'test_*_jit.py')
    copy.python('-c', program, *modules, path=[ROOT / 'python', PACKAGE_SUITES])
    report("after install(), the package's eager and to_static suites pass")


def verify(release: str, scratch: Path, each_commit: bool) -> None:
    """Run every check on one release, in the folder `scratch`."""
    copy, patches = Copy(release, scratch), tree.patches_for(release)
    reasons = rules.reasons_in(SERIES_OF[release])
    # Record the results of unpatched Paddle, to compare each commit with. A
    # call that raises here has no result, so it is never compared.
    results = copy.random_calls()
    if not each_commit:
        git(copy.root, 'am', *patches)
        messages = ' '.join(map(rules.message, patches))
        check_same_results(results, copy.random_calls(), messages)
    for patch in patches if each_commit else ():
        check_commit(copy, patch, reasons[rules.subject(patch)])
        if patch != patches[-1]:
            # Run the tests after each commit but the last, because
            # check_coverage below runs them after the last one.
            require_none(copy.failures(suites(copy.tests)))
        after = copy.random_calls()
        check_same_results(results, after, rules.message(patch))
        results = {call: after[call] for call in results if call in after}
    names = ['block_diag', 'sparse.block_diag']
    # Only the patches for Paddle 2.6 add ZeroPad1D and ZeroPad3D.
    if SERIES_OF[release] == '2.6':
        names += ['nn.ZeroPad1D', 'nn.ZeroPad3D']
    copy.run_examples([f'paddle.{name}' for name in names])
    report('the docstring examples pass')
    check_coverage(copy)
    check_package_suites(copy, release)
    if each_commit:
        check_install_on_top(copy)
    if release == develop.RELEASE:
        check_on_develop(copy, patches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('releases', nargs='*', help='default: all five')
    parser.add_argument(
        '--whole', action='store_true', help='test the whole series only'
    )
    options = parser.parse_args()
    releases = options.releases or list(SERIES_OF)
    if unknown := set(releases) - set(SERIES_OF):
        parser.error(f'no series is for {unknown}; choose from {[*SERIES_OF]}')
    for release in releases:
        print(f'Paddle {release}, patches/{SERIES_OF[release]}', flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                verify(release, Path(scratch).resolve(), not options.whole)
            except Failure as failure:
                raise SystemExit(f'Paddle {release}: {failure}') from None
    print(f'verified on {", ".join(releases)}')


if __name__ == '__main__':
    main()
