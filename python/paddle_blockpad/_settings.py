"""The two environment variables that control the package."""

import os

# While this variable is on, every new Python process calls install() when it
# imports Paddle. Its value says whether install() takes over F.pad.
RUN = 'PADDLE_BLOCKPAD_RUN'
WITH_PAD, WITHOUT_PAD = 'pad', 'no-pad'

# Turning this variable off makes the package do without its C++ extensions.
NATIVE = 'PADDLE_BLOCKPAD_NATIVE'


def is_on(variable: str, *, default: bool) -> bool:
    """Return whether `variable` is on, or `default` if it is unset or empty."""
    value = os.environ.get(variable, '').strip().lower()
    return value not in ('0', 'false', 'no', 'off') if value else default
