"""Call install() as soon as the program imports Paddle.

paddle_blockpad.pth imports this module when Python starts, if
PADDLE_BLOCKPAD_RUN is set. `paddle-blockpad run` sets that for its program,
whose child processes inherit it. Paddle is not imported early: programs set its
flags before they import it.
"""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

import paddle_blockpad

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_PAD = os.environ.get('PADDLE_BLOCKPAD_RUN') != 'no-pad'


class _InstallAfterImport:
    """Watches the imports of Paddle, and of the package's own modules.

    One of those may be what imports Paddle, and has to finish first.
    """

    running = 0
    asking = False  # Another finder may ask all finders too, and so this one.

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> ModuleSpec | None:
        watched = name == 'paddle' or name.startswith('paddle_blockpad.')
        if self.asking or not watched:
            return None
        specs = (
            finder.find_spec(name, path, target)
            for finder in sys.meta_path
            if hasattr(finder, 'find_spec')
        )
        self.asking = True
        try:
            spec: Any = next(filter(None, specs), None)
        finally:
            self.asking = False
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
                    paddle_blockpad.install(pad=_PAD)

        spec.loader.exec_module = execute_and_install
        return spec


sys.meta_path.insert(0, _InstallAfterImport())
