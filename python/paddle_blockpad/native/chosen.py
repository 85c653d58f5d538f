"""The extension for padding and block_diag, or None if this process has none.

The extension is loaded, and compiled if necessary, when this module is
imported. Waiting for the first call would not work. That call may happen under
to_static(full_graph=False), whose tracer fails on the loader's use of pathlib.
"""

from typing import Any

from .choice import choose

extension: Any = choose().module
