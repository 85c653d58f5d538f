"""The extension with BlockDiag's arithmetic, or None for Paddle's ops.

It is chosen when BlockDiag is imported, and only beside the first extension.
"""

from typing import Any

from . import chosen
from .choice import choose
from .extensions import ARITHMETIC

kernel: Any = chosen.kernel and choose(ARITHMETIC).kernel
