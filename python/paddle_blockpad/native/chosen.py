"""The extension for padding and block_diag, or None if it is unavailable.

The extension is loaded, and compiled if necessary, when this module is
imported. Loading cannot wait until the first use, because that use may happen
under to_static(full_graph=False), whose tracer fails on the pathlib calls in
our loader.
"""

from typing import Any

from .choice import choose

extension: Any = choose().module
