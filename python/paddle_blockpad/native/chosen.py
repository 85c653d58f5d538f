"""The extension for padding and block_diag, or None if it is unavailable.

The extension is loaded, and compiled if necessary, when this module is
imported. Loading it on first use would not work. The first use may happen under
to_static(full_graph=False), whose tracer fails on the loader's use of pathlib.
"""

from typing import Any

from .choice import choose

extension: Any = choose().module
