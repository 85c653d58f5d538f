"""The two environment variables that control the package."""

import os

# If this environment variable is on (see `is_on`), every new Python process
# calls install() when it imports Paddle. If its value is 'no-pad', the call is
# install(pad=False), which leaves F.pad alone.
RUN = 'PADDLE_BLOCKPAD_RUN'
WITH_PAD, WITHOUT_PAD = 'pad', 'no-pad'

# Setting this environment variable to 0 turns the C++ extensions off.
NATIVE = 'PADDLE_BLOCKPAD_NATIVE'


def is_on(variable: str, *, default: bool) -> bool:
    """Return whether the environment variable named `variable` is on.

    Every value counts as on except 0, false, no and off. If the variable is
    unset or empty, return `default`.
    """
    value = os.environ.get(variable, '').strip().lower()
    return value not in ('0', 'false', 'no', 'off') if value else default
