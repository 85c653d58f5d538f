"""Which path a process takes: an extension, built now if need be, or Python."""

from __future__ import annotations

import os
import sys

import paddle

from . import LINUX_ONLY, compiler
from .extensions import KERNEL, Extension
from .loader import Status, find_build


def _ruled_out() -> str | None:
    if os.environ.get('PADDLE_BLOCKPAD_NATIVE') == '0':
        return 'PADDLE_BLOCKPAD_NATIVE=0 turns the kernel off'
    return None if sys.platform == 'linux' else LINUX_ONLY


def _hindrance(extension: Extension) -> str | None:
    """Why a program would not build the extension unasked."""
    from .build import failure_notice, obstacle  # It needs fcntl.

    if os.path.exists(extension.failure_log):
        return failure_notice(extension)
    return obstacle(extension)


def status(extension: Extension = KERNEL) -> Status:
    """The extension as the cache has it now, and why. This never compiles."""
    if reason := _ruled_out():
        return Status(None, reason)
    kernel, reason = find_build(extension)
    if kernel is None:
        hope = 'the next program that needs it on the CPU builds it'
        reason += f'; {_hindrance(extension) or hope}'
    return Status(kernel, reason)


def choose(extension: Extension = KERNEL) -> Status:
    """status(), after a build if there is none and this machine can make it."""
    found = status(extension)
    if found.kernel or _ruled_out() or paddle.get_device() != 'cpu':
        return found
    if not compiler.is_installed():
        return found
    from .build import BuildError, build

    try:
        if reason := _hindrance(extension):
            raise BuildError(reason)
        build(extension, asked=False)
        found = find_build(extension)
    except (BuildError, OSError) as error:
        found = Status(None, str(error))
    if found.kernel is None:
        print(
            f'paddle-blockpad: taking the slower Python path without '
            f'{extension.title}: {found.reason}',
            file=sys.stderr,
        )
    return found
