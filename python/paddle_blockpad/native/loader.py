"""Loading a built extension, if it is whole and can be trusted."""

from __future__ import annotations

import importlib.util
import os
import stat
from typing import TYPE_CHECKING, NamedTuple

import paddle

from .._paddle.tensors import unsharded
from .extensions import Extension, digest

if TYPE_CHECKING:
    from pathlib import Path
    from types import ModuleType


class Status(NamedTuple):
    kernel: ModuleType | None
    reason: str


def check_trust(path: Path) -> None:
    """Nobody but the user and root may have put code here."""
    if not path.is_absolute():
        raise PermissionError(f'{path} depends on the working directory')
    if not path.exists():
        return
    found = path.stat()
    if found.st_uid not in (os.geteuid(), 0):
        raise PermissionError(f'another user owns {path}')
    if found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f'other users can write to {path}')


def _to_readable(grad: paddle.Tensor) -> paddle.Tensor:
    """A gradient that came back distributed, or on another device."""
    return unsharded(grad).cpu()


def load(extension: Extension, library: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(extension.module, library)
    if spec is None or spec.loader is None:
        raise ImportError(f'{library} is not an extension module')
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.connect(paddle.is_grad_enabled, _to_readable)
    return module


def find_build(extension: Extension) -> Status:
    """Load the cached build. This never compiles, and never raises."""
    folder = extension.cache_folder
    reason = f'there is no build in {folder}'
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []
    for library in sorted(folder / n for n in names if n.endswith('.so')):
        try:
            check_trust(folder)
            check_trust(library)
            # Loading a truncated library would crash the process, so each is
            # named after its content.
            if digest(library.read_bytes()) == library.stem:
                return Status(load(extension, library), f'built in {folder}')
            reason = f'{library} is damaged'
        except (OSError, ImportError) as error:
            reason = f'a build does not load: {error}'
    return Status(None, reason)
