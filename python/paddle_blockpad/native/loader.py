"""Load a built extension from the cache, if it is intact and can be trusted."""

from __future__ import annotations

import importlib.util
import os
import shlex
import stat
from typing import TYPE_CHECKING

import paddle

from .._paddle.tensors import unsharded
from . import ExtensionError
from .extensions import Extension, digest

if TYPE_CHECKING:
    from pathlib import Path
    from types import ModuleType


class LoadError(ExtensionError):
    """The library is intact, but this process's dynamic linker refuses it."""


def check_trust(path: Path, cache_root: Path) -> None:
    """Raise if anyone but the user or root could have put code at `path`."""
    own_cache = 'set XDG_CACHE_HOME to the absolute path of a folder of yours'
    root = shlex.quote(str(cache_root))
    if not path.is_absolute():
        raise ExtensionError(
            f'The cache is not trusted, because {path} depends on the working '
            f'directory. Please {own_cache}.'
        )
    if not os.path.exists(path):
        return
    found = path.stat()
    if found.st_uid not in (os.geteuid(), 0):
        raise ExtensionError(
            f'The cache is not trusted, because another user owns {path}. Run '
            f'"chown -R root {root}" as root, or {own_cache}.'
        )
    if found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise ExtensionError(
            f'The cache is not trusted, because other users can write to '
            f'{path}. Run "chmod -R go-w {root}" (in an image, as the '
            f'last step of its build), or {own_cache}.'
        )


def _as_local_cpu_tensor(grad: paddle.Tensor) -> paddle.Tensor:
    """Return a gradient as an ordinary CPU tensor, which the C++ code can read.

    The extension calls this when a gradient is distributed over several
    processes, or is on another device.
    """
    return unsharded(grad).cpu()


def _remedy_for(error: ImportError) -> str:
    if 'libstdc++' in str(error):
        return (
            "This Python uses an older libstdc++ than the compiler's. In a "
            'conda environment, run "conda update -c conda-forge '
            'libstdcxx-ng". Elsewhere, set LD_PRELOAD to the '
            "compiler's libstdc++.so.6, or set CXX to an older compiler."
        )
    return (
        'If the cache is on a file system mounted with noexec, set '
        'XDG_CACHE_HOME to another folder. Otherwise set CXX to another '
        'compiler.'
    )


def load(extension: Extension, library: Path) -> ModuleType:
    """Import the file `library`, and return the module, ready for use."""
    spec = importlib.util.spec_from_file_location(
        extension.module_name, library
    )
    assert spec and spec.loader  # Python has a loader for every .so file.
    try:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise LoadError(
            f'The built library does not load: {error}. {_remedy_for(error)}'
        ) from error
    module.connect(paddle.is_grad_enabled, _as_local_cpu_tensor)
    return module


def library_name(toolchain: str, content: bytes) -> str:
    """Return the name under which a library is stored in the cache.

    The name holds a hash of the file's content. `load_from_cache` hashes the
    file again and compares, so that it can reject a truncated library. Loading
    such a library would crash the process.
    """
    return f'{toolchain}.{digest(content)}.so'


def toolchain_of(library: Path) -> str:
    """Return the compiler.toolchain_id() with which `library` was built."""
    return library.name.split('.')[0]


def load_from_cache(
    extension: Extension,
) -> tuple[ModuleType | None, dict[Path, Exception]]:
    """Return (module, rejected) for the first cached library that loads.

    `module` is None if no library loads. `rejected` maps each library that was
    tried without success to its error. The cache can hold several libraries,
    because environments with different compilers share it.
    """
    folder = extension.cache_folder
    check_trust(folder, folder.parent)
    rejected: dict[Path, Exception] = {}
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []
    for library in sorted(folder / n for n in names if n.endswith('.so')):
        try:
            check_trust(library, folder.parent)
            content = library.read_bytes()
            if library.name != library_name(toolchain_of(library), content):
                raise ExtensionError(f'{library} is damaged.')
            return load(extension, library), rejected
        except (ExtensionError, OSError) as error:
            rejected[library] = error
    return None, rejected
