"""The extension for BlockDiag's arithmetic, or None if this process has none.

This module is imported only together with BlockDiag, so a program that does not
use BlockDiag never compiles the extension. If the extension for padding and
block_diag is unavailable, this one is not tried. It would most likely fail for
the same reason, and print the same message again.
"""

from typing import Any

from . import chosen
from .choice import choose
from .extensions import ARITHMETIC

extension: Any = chosen.extension and choose(ARITHMETIC).module
