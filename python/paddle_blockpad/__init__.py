"""block_diag and the ZeroPad layers for PaddlePaddle.

Use the names below directly, or call `install()` to put them into `paddle`.
Importing this package does not import Paddle. Paddle is imported when a program
first uses one of the names. Until then, the program can still set Paddle's
flags.
"""

from __future__ import annotations

import importlib.util

# Import zlib before Paddle. On Paddle 2.6, jit.save can crash if Paddle was
# imported first.
import zlib  # noqa: F401
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from types import ModuleType

    from .functions import block_diag, sparse_block_diag
    from .layers import ZeroPad1D, ZeroPad2D, ZeroPad3D
    from .linear_operator import BlockDiag
    from .masks import block_diag_indices, block_diag_mask
    from .wiring import install, uninstall

__version__ = '0.3.1'
__all__ = [  # noqa: RUF022  # The order is by importance.
    'block_diag',
    'ZeroPad1D',
    'ZeroPad2D',
    'ZeroPad3D',
    'sparse_block_diag',
    'BlockDiag',
    'block_diag_mask',
    'block_diag_indices',
    'install',
    'uninstall',
]


def require_paddle() -> None:
    """Raise an error that says how to install Paddle, if it is missing."""
    if importlib.util.find_spec('paddle') is None:
        raise ModuleNotFoundError(
            'paddle-blockpad needs PaddlePaddle, which is not installed. Run '
            '"pip install paddlepaddle" for the CPU build, or install '
            'paddlepaddle-gpu for a GPU.',
            name='paddle',
        )


def _import_module_of(name: str) -> ModuleType:
    """Import and return the module that defines the public name `name`.

    The imports are written out, because Nuitka bundles only the modules that it
    finds in import statements.
    """
    module: ModuleType
    if name in ('block_diag', 'sparse_block_diag'):
        from . import functions as module
    elif name in ('ZeroPad1D', 'ZeroPad2D', 'ZeroPad3D'):
        from . import layers as module
    elif name in ('block_diag_mask', 'block_diag_indices'):
        from . import masks as module
    elif name == 'BlockDiag':
        from . import linear_operator as module
    else:
        from . import wiring as module
    return module


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Hide __getattr__ from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(
                f'module {__name__!r} has no attribute {name!r}'
            )
        require_paddle()
        globals()[name] = getattr(_import_module_of(name), name)
        return globals()[name]
