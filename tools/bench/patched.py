"""Load patched copies of Paddle's modules, to time the patches' effect."""

from __future__ import annotations

import functools
import shutil
import sys
import tempfile
import types
from pathlib import Path
from unittest import mock

from patchset import tree
from patchset.base import git

import paddle

_FILES = (
    'tensor/manipulation.py',
    'nn/functional/common.py',
    'jit/dy2static/pir_partial_program.py',
)


@functools.cache
def modules(commits: int) -> list[types.ModuleType]:
    """Return the modules of `_FILES` with the first `commits` patches applied.

    The installed Paddle is not changed, so one process can time both versions.
    """
    loaded: list[types.ModuleType] = []
    with tempfile.TemporaryDirectory() as root:
        paths = [Path(root, 'python/paddle', name) for name in _FILES]
        for name, path in zip(_FILES, paths):
            path.parent.mkdir(parents=True)
            shutil.copy(Path(paddle.__path__[0], name), path)
        only = [f'--include=python/paddle/{name}' for name in _FILES]
        for patch in tree.patches_for(paddle.__version__)[:commits]:
            git(Path(root), 'apply', *only, patch)
        for name, path in zip(_FILES, paths):
            module = types.ModuleType(f'paddle.{name[:-3].replace("/", ".")}')
            module.__package__ = module.__name__.rpartition('.')[0]
            with mock.patch.dict(sys.modules, {m.__name__: m for m in loaded}):
                exec(path.read_text('utf-8'), vars(module))
            loaded.append(module)
    return loaded
