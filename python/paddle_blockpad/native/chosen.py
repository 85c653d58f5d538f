"""The extension for padding and block_diag, or None if this process has none.

The choice is made on import and not at the first call. That call may happen
under to_static(full_graph=False), whose tracer fails on code that uses pathlib.
"""

from typing import Any

from .choice import choose

extension: Any = choose().module
