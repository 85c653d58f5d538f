"""List the supported Paddle releases, fetch their wheels, and run commands."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATCHES = ROOT / 'patches'

# A series is a folder of patches under patches/. This maps each series to the
# Paddle releases that its patches apply to. To edit the patches, the tools
# unpack the first release in the list.
SERIES = {
    '2.6': ['2.6.2'],
    '3.0': ['3.0.0', '3.1.1', '3.2.2'],
    '3.3': ['3.3.1'],
}
SERIES_OF = {r: series for series, releases in SERIES.items() for r in releases}

# Ignore the user's git configuration, and fix the author and the date, so that
# everyone who exports the same commits gets the same patch files.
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
    """A check or a command failed. The tools print it without a traceback."""


def run(
    *command: str | Path,
    cwd: Path | None = None,
    env: dict[str, str] | None = None,
) -> str:
    """Run a command and return its stdout, or raise Failure with its output."""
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
    """Run git in `repository`, without any setting of the user's."""
    env = {k: v for k, v in os.environ.items() if not k.startswith('GIT_')}
    return run('git', *arguments, cwd=repository, env={**env, **_GIT_SETTINGS})


def ruff(*arguments: str | Path) -> str:
    """Run ruff with this project's settings, which follow Paddle's."""
    config = f'--config={ROOT / "pyproject.toml"}'
    command = (sys.executable, '-m', 'ruff', *arguments, config, '--no-cache')
    return run(*command, cwd=ROOT)


def wheel(release: str) -> Path:
    """Return the path of the CPU wheel, and download it on first use."""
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
