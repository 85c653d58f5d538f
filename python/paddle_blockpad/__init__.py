"""block_diag and the ZeroPad layers for PaddlePaddle.

Use the names below directly, or call `install()` to put them into `paddle`.
Importing this package does not import Paddle. That happens when a program first
uses one of the names, so the program can still set Paddle's flags before.
"""

from __future__ import annotations

import importlib
import importlib.util

# On Paddle 2.6, jit.save can crash unless zlib was loaded before Paddle.
import zlib  # noqa: F401
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .functions import block_diag, sparse_block_diag
    from .layers import ZeroPad1D, ZeroPad2D, ZeroPad3D
    from .linear_operator import BlockDiag
    from .masks import block_diag_indices, block_diag_mask
    from .wiring import install, uninstall

__version__ = '0.3.0'
# The module from which __getattr__ imports each public name on first use.
_MODULES = {
    'block_diag': 'functions',
    'ZeroPad1D': 'layers',
    'ZeroPad2D': 'layers',
    'ZeroPad3D': 'layers',
    'sparse_block_diag': 'functions',
    'BlockDiag': 'linear_operator',
    'block_diag_mask': 'masks',
    'block_diag_indices': 'masks',
    'install': 'wiring',
    'uninstall': 'wiring',
}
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


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Hide __getattr__ from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(
                f'module {__name__!r} has no attribute {name!r}'
            )
        require_paddle()
        module = importlib.import_module(f'.{_MODULES[name]}', __name__)
        globals()[name] = getattr(module, name)
        return globals()[name]
