"""What differs between Paddle's releases.

`release` is the one in use. Each class overrides only what differs from the
next newer one.
"""

import re

import paddle

from .latest import Latest

TESTED_RELEASES = ('2.6.2', '3.0.0', '3.1.1', '3.2.2', '3.3.1')


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r'\d+', version)[:3]))


def is_supported(version: str) -> bool:
    """Whether it lies between the oldest and the newest tested release."""
    oldest, *_, newest = map(_numbers, TESTED_RELEASES)
    return oldest <= _numbers(version) <= newest


# (major, minor). A build from source says 0.0.0, and counts as the newest.
VERSION = _numbers(paddle.__version__)[:2]


def _pick() -> Latest:
    if VERSION == (0, 0) or VERSION >= (3, 3):
        return Latest()
    if VERSION >= (3, 1):
        from .v3_2 import Paddle32

        return Paddle32()
    if VERSION >= (3, 0):
        from .v3_0 import Paddle30

        return Paddle30()
    from .v2_6 import Paddle26

    return Paddle26()


release = _pick()
