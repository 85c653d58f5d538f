"""The extension for BlockDiag's arithmetic, or None if it is unavailable.

Importing this module loads the extension, and compiles it if necessary. A
program that does not use BlockDiag never imports this module.
"""

from typing import Any

from . import chosen
from .choice import choose
from .extensions import ARITHMETIC

# `chosen.extension` is the other extension, for padding and block_diag. If it
# is unavailable, do not try ARITHMETIC, which would most likely fail for the
# same reason and make the user see that reason twice.
extension: Any = chosen.extension and choose(ARITHMETIC).module
