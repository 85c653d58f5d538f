"""block_diag and the ZeroPad layers for PaddlePaddle.

Use the names below directly, or call `install()` to put them into `paddle`.
Paddle is imported when the first of them is used.
"""

from __future__ import annotations

import importlib
import importlib.util
import zlib  # noqa: F401  # Loaded after Paddle 2.6, it can crash jit.save.
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .functions import block_diag, sparse_block_diag
    from .layers import ZeroPad1D, ZeroPad2D, ZeroPad3D
    from .linear_operator import BlockDiag
    from .masks import block_diag_indices, block_diag_mask
    from .wiring import install, uninstall

__version__ = '0.2.0'
# Each public name, and its module.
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
__all__ = [  # noqa: RUF022  # The three APIs come first.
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
    if importlib.util.find_spec('paddle') is None:
        raise ModuleNotFoundError(
            'paddle-blockpad needs PaddlePaddle, which is not installed. Run '
            '"pip install paddlepaddle" for the CPU build, or install '
            'paddlepaddle-gpu for a GPU.',
            name='paddle',
        )


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # A type checker would take it to allow any name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(
                f'module {__name__!r} has no attribute {name!r}'
            )
        require_paddle()
        module = importlib.import_module(f'.{_MODULES[name]}', __name__)
        globals()[name] = getattr(module, name)
        return globals()[name]
