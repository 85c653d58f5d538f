"""The extension for BlockDiag's arithmetic, or None if this process has none.

Importing BlockDiag imports this module, so other programs never compile this
extension. It is not tried if the first extension is unavailable, because it
would most likely fail for the same reason and repeat the message.
"""

from typing import Any

from . import chosen
from .choice import choose
from .extensions import ARITHMETIC

extension: Any = chosen.extension and choose(ARITHMETIC).module
