"""An import hook that calls install() as soon as the program imports Paddle.

When Python starts, paddle_blockpad.pth imports this module if
PADDLE_BLOCKPAD_RUN is set. Both `paddle-blockpad run` and install() set that
variable, and child processes inherit it.

The hook waits for the program's own `import paddle`, because many programs set
Paddle's flags in the environment first, and Paddle reads them on import.
"""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

import paddle_blockpad

from . import _settings

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class _InstallAfterImport:
    """A finder for sys.meta_path that notices when Paddle has been imported.

    The finder then calls install(). If one of this package's own modules is
    what imports Paddle, the finder first waits for that module to finish
    loading. Otherwise install() would import the module while it is only half
    initialised. So the finder tracks this package's imports too.
    """

    def __init__(self, pad: bool) -> None:
        self.pad = pad
        self.unfinished_imports = 0
        # Our find_spec calls every finder in sys.meta_path, including this one,
        # and another finder may call ours in turn. This flag is true during
        # that search, and prevents endless recursion.
        self.is_searching = False

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> ModuleSpec | None:
        is_watched = name == 'paddle' or name.startswith('paddle_blockpad.')
        if self.is_searching or not is_watched:
            return None
        specs = (
            finder.find_spec(name, path, target)
            for finder in sys.meta_path
            if hasattr(finder, 'find_spec')
        )
        self.is_searching = True
        try:
            spec: Any = next(filter(None, specs), None)
        finally:
            self.is_searching = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_install(module: ModuleType) -> None:
            self.unfinished_imports += 1
            try:
                execute(module)
            finally:
                self.unfinished_imports -= 1
            is_ready = not self.unfinished_imports and 'paddle' in sys.modules
            if is_ready and self in sys.meta_path:
                sys.meta_path.remove(self)
                paddle_blockpad.install(pad=self.pad)

        spec.loader.exec_module = execute_and_install
        return spec


def remove_hook() -> None:
    """Stop `import paddle` from calling install() in this process."""
    if _hook in sys.meta_path:
        sys.meta_path.remove(_hook)


_hook = _InstallAfterImport(
    pad=os.environ.get(_settings.RUN) != _settings.WITHOUT_PAD
)
if _settings.is_on(_settings.RUN, default=False):
    sys.meta_path.insert(0, _hook)
