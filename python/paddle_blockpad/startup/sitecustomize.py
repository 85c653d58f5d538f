"""Call install() as soon as the program imports Paddle.

`paddle-blockpad run` puts this folder on PYTHONPATH, so Python imports this
file at start-up, in the program and in each Python process that it starts.
Paddle is not imported early: programs set its flags before they import it.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import zlib  # noqa: F401  # Loaded after Paddle 2.6, it can crash jit.save.
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from types import ModuleType


class _InstallAfterImport:
    """Watches the imports of Paddle, and of the package's own modules.

    One of those may be what imports Paddle, and has to finish first.
    """

    running = 0

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != 'paddle' and not name.startswith('paddle_blockpad.'):
            return None
        specs = (
            finder.find_spec(name, path, target)
            for finder in sys.meta_path
            if finder is not self and hasattr(finder, 'find_spec')
        )
        spec: Any = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_install(module: ModuleType) -> None:
            self.running += 1
            try:
                execute(module)
            finally:
                self.running -= 1
            if not self.running and 'paddle' in sys.modules:
                if self in sys.meta_path:
                    sys.meta_path.remove(self)
                    _install()

        spec.loader.exec_module = execute_and_install
        return spec


def _install() -> None:
    if importlib.util.find_spec('paddle_blockpad') is None:
        print(
            f'paddle-blockpad is not installed for {sys.executable}, so that '
            'process runs stock Paddle.',
            file=sys.stderr,
        )
    else:
        pad = os.environ.get('PADDLE_BLOCKPAD_PAD') == '1'
        importlib.import_module('paddle_blockpad').install(pad=pad)


def _run_hidden_sitecustomize() -> None:
    """Run the sitecustomize that this one stands in front of, if any."""
    here = os.path.dirname(__file__)
    path = [entry for entry in sys.path if entry != here]
    spec = importlib.machinery.PathFinder.find_spec('sitecustomize', path)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == 'sitecustomize':
    sys.meta_path.insert(0, _InstallAfterImport())
    _run_hidden_sitecustomize()
