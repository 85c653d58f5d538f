"""The tests on each Paddle release, each in an environment of its own."""

import nox

RELEASES = ['2.6.2', '3.0.0', '3.1.1', '3.2.2', '3.3.1']


@nox.session(reuse_venv=True)
@nox.parametrize('release', RELEASES, ids=RELEASES)
def tests(session: nox.Session, release: str) -> None:
    """The Makefile's tests; `native` and `networks` add those suites."""
    if unknown := set(session.posargs) - {'native', 'networks'}:
        session.error(f'expected "native" or "networks", but got {unknown}')
    targets = ['test', *(f'test-{suite}' for suite in session.posargs)]
    settings = f'VENV={session.virtualenv.location}', f'PADDLE={release}'
    session.run('make', *targets, *settings, external=True)
