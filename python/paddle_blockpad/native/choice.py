"""Decide whether a process uses an extension, and build it if necessary.

If loading or building an extension fails, the program runs without it, on
Paddle's own ops. `_decide` is the one place that catches all such exceptions.
"""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING, NamedTuple

import paddle

from .. import _settings
from .._paddle.releases import is_supported
from . import LINUX_ONLY, ExtensionError, compiler
from .extensions import COPYING, Extension
from .loader import LoadError, load_from_cache, toolchain_of

if TYPE_CHECKING:
    from types import ModuleType


class Status(NamedTuple):
    """Whether this process can use an extension, and why or why not.

    Attributes:
        module: The loaded extension, or None if the process runs without it.
        reason: Where the extension is from, or why there is none.
        is_problem: Whether a program should tell its user the reason.
    """

    module: ModuleType | None
    reason: str
    is_problem: bool = False


def _is_frozen(extension: Extension) -> bool:
    """Return whether this program has been bundled into an app.

    PyInstaller and similar tools set sys.frozen, and Nuitka defines
    __compiled__. Any other bundle, such as a zip file, is recognised by the
    extension's C++ source not being on disk.
    """
    return (
        hasattr(sys, 'frozen')
        or '__compiled__' in globals()
        or not extension.main_source.exists()
    )


def _load_or_build(extension: Extension, may_build: bool) -> Status:
    if not _settings.is_on(_settings.NATIVE, default=True):
        return Status(None, f'{_settings.NATIVE} turns the extensions off.')
    if sys.platform != 'linux':
        return Status(None, LINUX_ONLY)
    if _is_frozen(extension):
        return Status(None, 'A frozen app does not use the extensions.')

    # Import this only after the check for Linux, because it imports fcntl,
    # which Windows lacks.
    from . import build

    module, rejected = load_from_cache(extension)
    if module:
        return Status(module, f'Built in {extension.cache_folder}.')
    missing = ' '.join(map(str, rejected.values()))
    missing = missing or f'There is no build in {extension.cache_folder}.'
    if paddle.get_device() != 'cpu':
        return Status(None, f'{missing} Only a program on the CPU builds it.')
    if not compiler.is_installed():
        advice = build.NO_COMPILER.format(compiler.program()[0])
        return Status(None, f'{missing} {advice}', is_problem=bool(rejected))

    for library, error in rejected.items():
        is_ours = toolchain_of(library) == compiler.toolchain_id()
        if is_ours and isinstance(error, LoadError):
            # The current compiler built this cached library, and it failed to
            # load. Do not rebuild, because that would produce the same library,
            # which would fail again.
            raise error
    try:
        if not is_supported(paddle.__version__):
            raise ExtensionError(
                f'Paddle {paddle.__version__} is untested, so nothing is '
                'compiled automatically. Run "paddle-blockpad build", which '
                'tests what it builds.'
            )
        build.check_no_failure(extension)
        build.check_prerequisites(extension)
    except ExtensionError as error:
        reasons = map(str, [*rejected.values(), error])
        return Status(None, ' '.join(reasons), is_problem=True)
    if not may_build:
        reason = f'{missing} The next program that needs it will build it.'
        return Status(None, reason, is_problem=bool(rejected))
    build.build(extension, by_command=False)
    return _load_or_build(extension, may_build=False)


def _decide(extension: Extension, may_build: bool) -> Status:
    try:
        return _load_or_build(extension, may_build)
    except ExtensionError as error:
        reason = str(error)
    except Exception as error:
        reason = (
            f'{type(error).__name__}: {error}. Try "paddle-blockpad build", or '
            f'set {_settings.NATIVE}=0 to do without the extensions.'
        )
    return Status(None, reason, is_problem=True)


def status(extension: Extension = COPYING) -> Status:
    """Return the extension's current Status, without compiling anything."""
    return _decide(extension, may_build=False)


def choose(extension: Extension = COPYING) -> Status:
    """Compile the extension if necessary, and return its Status.

    If something is wrong that the user can fix, print one line about it.
    """
    found = _decide(extension, may_build=True)
    if found.is_problem:
        with contextlib.suppress(OSError, ValueError):  # stderr may be closed.
            print(
                f'paddle-blockpad: running without {extension.title}, which is '
                f'slower. {found.reason}',
                file=sys.stderr,
            )
    return found
