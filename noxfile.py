"""The tests on each Paddle release, each in an environment of its own."""

import runpy

import nox

SERIES = runpy.run_path('tools/patchset/base.py')['SERIES']
RELEASES = [release for releases in SERIES.values() for release in releases]


@nox.session(reuse_venv=True)
@nox.parametrize('release', RELEASES, ids=RELEASES)
def tests(session: nox.Session, release: str) -> None:
    """Run `make test` on one Paddle release.

    The arguments `native`, `networks` and `lite` each add a suite. For example,
    `nox -- native` also runs `make test-native`.
    """
    if unknown := set(session.posargs) - {'native', 'networks', 'lite'}:
        session.error(f'expected native, networks or lite, but got {unknown}')
    targets = ['test', *(f'test-{suite}' for suite in session.posargs)]
    settings = f'VENV={session.virtualenv.location}', f'PADDLE={release}'
    session.run('make', *targets, *settings, external=True)
