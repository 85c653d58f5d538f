"""Which path a process takes: the kernel, built now if need be, or Python."""

from __future__ import annotations

import os
import sys

import paddle

from . import LINUX_ONLY
from .loader import Status, find_build


def _ruled_out() -> str | None:
    if os.environ.get('PADDLE_BLOCKPAD_NATIVE') == '0':
        return 'PADDLE_BLOCKPAD_NATIVE=0 turns the kernel off'
    return None if sys.platform == 'linux' else LINUX_ONLY


def status() -> Status:
    """The kernel as the cache has it now, and why. This never compiles."""
    if reason := _ruled_out():
        return Status(None, reason)
    kernel, reason = find_build()
    if kernel is None:
        from . import build  # It needs fcntl.

        if not build.has_compiler():
            reason += '; install g++, or name a compiler in CXX'
        elif (log := build.failure_log()).exists():
            reason += f'; see {log}, and run "paddle-blockpad build"'
        else:
            reason += '; the next program on the CPU builds it'
    return Status(kernel, reason)


def choose() -> Status:
    """status(), after a build if there is none and this machine can make it."""
    found = status()
    if found.kernel or _ruled_out() or paddle.get_device() != 'cpu':
        return found
    from . import build

    if not build.has_compiler():
        return found
    try:
        build.build(asked=False)
    except OSError:  # As from a read-only cache.
        return status()
    except build.BuildError as error:
        if not build.failure_log().exists():  # It did not get to compiling.
            return _warned(Status(None, str(error)))
    found = status()
    return found if found.kernel else _warned(found)


def _warned(found: Status) -> Status:
    line = f'paddle-blockpad: taking the slower Python path: {found.reason}'
    print(line, file=sys.stderr)
    return found
