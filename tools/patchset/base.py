"""The releases that the patches are for, their wheels, and git."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATCHES = ROOT / 'patches'

# Each series is edited on its first release, and applies to all of them.
SERIES = {
    '2.6': ['2.6.2'],
    '3.0': ['3.0.0', '3.1.1', '3.2.2'],
    '3.3': ['3.3.1'],
}
SERIES_OF = {r: series for series, releases in SERIES.items() for r in releases}

# Nothing of the user's or of the clock's may reach a patch.
_GIT_SETTINGS = {
    'GIT_CONFIG_GLOBAL': os.devnull,
    'GIT_CONFIG_NOSYSTEM': '1',
    **{
        f'GIT_{role}_{key}': value
        for role in ('AUTHOR', 'COMMITTER')
        for key, value in (
            ('NAME', 'Contributor'),
            ('EMAIL', 'contributor@example.com'),
            ('DATE', '2026-12-25T00:00:00Z'),
        )
    },
}


class Failure(Exception):
    """The message says what went wrong, and where."""


def run(
    *command: str | Path,
    cwd: Path | None = None,
    env: dict[str, str] | None = None,
) -> str:
    result = subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding='utf-8',
        errors='replace',
    )
    if result.returncode:
        output = (result.stdout + result.stderr)[-4000:]
        raise Failure(f'{" ".join(map(str, command))} failed:\n{output}')
    return result.stdout


def git(repository: Path, *arguments: str | Path) -> str:
    env = {k: v for k, v in os.environ.items() if not k.startswith('GIT_')}
    return run('git', *arguments, cwd=repository, env={**env, **_GIT_SETTINGS})


def ruff(*arguments: str | Path) -> str:
    """Ruff, with this project's settings, which follow Paddle's."""
    config = f'--config={ROOT / "pyproject.toml"}'
    command = (sys.executable, '-m', 'ruff', *arguments, config, '--no-cache')
    return run(*command, cwd=ROOT)


def wheel(release: str) -> Path:
    """The CPU wheel of a release, downloaded once into build/wheels."""
    folder = ROOT / 'build' / 'wheels'
    pattern = f'paddlepaddle-{release}-cp3{sys.version_info.minor}-*.whl'
    if not any(folder.glob(pattern)):
        print(f'downloading Paddle {release}', file=sys.stderr, flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            pip = (sys.executable, '-m', 'pip', 'download', '--no-deps')
            run(*pip, f'--dest={staging}', f'paddlepaddle=={release}')
            for download in Path(staging).glob(pattern):
                download.replace(folder / download.name)
    return next(folder.glob(pattern))
