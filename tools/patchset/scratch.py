"""Unpack a Paddle release into a scratch folder, and run Python on it."""

from __future__ import annotations

import email
import json
import os
import venv
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import tree
from .base import ROOT, run

if TYPE_CHECKING:
    from collections.abc import Sequence

_SCRIPTS = Path(__file__).parent / 'inside'


class Copy:
    """An unpacked release that can be patched, with its own interpreter."""

    def __init__(self, release: str, root: Path) -> None:
        self.root, self.tests = root, root / 'test'
        tree.unpack(release, root)

        # Give the virtual environment Paddle's requirements, but install
        # neither Paddle nor paddle-blockpad in it. Tests then import the
        # patched copy, and can only pass because of the patches.
        environment = ROOT / 'build' / f'verify-{release}'
        self.interpreter = environment / 'bin' / 'python'
        if not (environment / 'bin' / 'pip').exists():
            venv.create(environment, with_pip=True)
        (metadata,) = root.glob('python/*.dist-info/METADATA')
        fields = email.message_from_bytes(metadata.read_bytes())
        needs = [*fields.get_all('Requires-Dist', []), 'setuptools', 'scipy']
        run(self.interpreter, '-m', 'pip', 'install', *needs, 'coverage')

    def python(self, *arguments: str | Path, path: Sequence[Path] = ()) -> str:
        """Run Python with this copy of Paddle, and return what it prints.

        The folders in `path` are added to PYTHONPATH. They default to this
        copy's test folders.
        """
        folders = self.root / 'python', *(path or self.tests.glob('*'))
        env = {**os.environ, 'PYTHONPATH': os.pathsep.join(map(str, folders))}
        # Keep install() from spending time on compiling the extension.
        env['PADDLE_BLOCKPAD_NATIVE'] = '0'
        return run(self.interpreter, *arguments, cwd=self.root, env=env)

    def failures(
        self,
        modules: list[str],
        path: Sequence[Path] = (),
        covering: list[Path] | None = None,
    ) -> dict[str, str]:
        """Run the test modules, and return the traceback of each failed test.

        If `covering` lists source files, measure their coverage too.
        """
        outcome = self.root / 'outcome.json'
        command: list[Any] = [_SCRIPTS / 'suites.py', self.root, outcome]
        if covering:
            include = f'--include={",".join(map(str, covering))}'
            command[:0] = '-m', 'coverage', 'run', include
        self.python(*command, *modules, path=path)
        return json.loads(outcome.read_text())

    def random_calls(self) -> dict[str, str]:
        """Run inside/random_calls.py, and return a digest of each result."""
        self.python(_SCRIPTS / 'random_calls.py', 'calls.json')
        return json.loads((self.root / 'calls.json').read_text())

    def run_examples(self, names: list[str]) -> None:
        """Run the docstring examples of the named APIs."""
        self.python(_SCRIPTS / 'examples.py', *names)
