"""What differs between Paddle's releases.

Each release has a class, which overrides only what differs from the next newer
release. `release` is an instance of the class for the installed Paddle.
"""

import re

import paddle

from .latest import Latest

TESTED_RELEASES = ('2.6.2', '3.0.0', '3.1.1', '3.2.2', '3.3.1')


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r'\d+', version)[:3]))


def is_supported(version: str) -> bool:
    """Return whether the version is within the range of tested releases."""
    oldest, *_, newest = map(_numbers, TESTED_RELEASES)
    return oldest <= _numbers(version) <= newest


# This is Paddle's version as (major, minor). A Paddle that was built from
# source reports 0.0.0, so `_pick` treats (0, 0) as the newest release.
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
