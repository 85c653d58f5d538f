"""Where the compiled kernel lives, and whether it can be used."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import paddle

from .._paddle.tensors import unsharded

if TYPE_CHECKING:
    from types import ModuleType

FOLDER = Path(__file__).parent
SOURCES = sorted([*FOLDER.glob('*.cc'), *FOLDER.rglob('*.h')])
MODULE = 'blockpad_kernel'


class Status(NamedTuple):
    kernel: ModuleType | None
    reason: str


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def cache_folder() -> Path:
    """The folder for this Paddle build, this Python and this source."""
    root = os.environ.get('XDG_CACHE_HOME') or os.path.expanduser('~/.cache')
    build = f'{paddle.version.commit} {paddle.version.cuda()}'.encode()
    key = '-'.join(
        [
            f'paddle{paddle.__version__}',
            str(sysconfig.get_config_var('SOABI')),
            digest(build + b''.join(path.read_bytes() for path in SOURCES)),
        ]
    )
    return Path(root, 'paddle-blockpad', key)


def _to_readable(grad: paddle.Tensor) -> paddle.Tensor:
    """A gradient that came back distributed, or on another device."""
    return unsharded(grad).cpu()


def load(library: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(MODULE, library)
    if spec is None or spec.loader is None:
        raise ImportError(f'{library} is not an extension module')
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.connect(paddle.is_grad_enabled, _to_readable)
    return module


def find_build() -> Status:
    """Load the cached kernel. This never compiles, and never raises."""
    folder = cache_folder()
    reason = f'there is no build in {folder}'
    try:
        for library in sorted(folder.glob('*.so')):
            # Loading a truncated library would crash the process, so each is
            # named after its content.
            if digest(library.read_bytes()) == library.stem:
                return Status(load(library), f'built in {folder}')
            reason = f'{library} is damaged'
    except (OSError, ImportError) as error:
        reason = f'the build in {folder} does not load ({error})'
    return Status(None, reason)
