"""The kernel that this process uses, or None for the Python path.

It is chosen on import. At the first call, SOT would trace pathlib and fail.
"""

from typing import Any

from .choice import choose

kernel: Any = choose().kernel
