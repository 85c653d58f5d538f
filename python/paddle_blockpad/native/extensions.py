"""The two extensions, and where each is kept."""

from __future__ import annotations

import hashlib
import os
import sysconfig
from pathlib import Path
from typing import NamedTuple

import paddle

FOLDER = Path(__file__).parent


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Extension(NamedTuple):
    name: str  # Its source is the .cc file of this name.
    title: str
    headers: str  # A pattern for those that it may include.

    @property
    def module(self) -> str:
        return f'blockpad_{self.name}'

    @property
    def sources(self) -> list[Path]:
        return [FOLDER / f'{self.name}.cc', *sorted(FOLDER.glob(self.headers))]

    @property
    def cache_folder(self) -> Path:
        """The folder for this Paddle build, this Python and this source."""
        root = os.environ.get('XDG_CACHE_HOME', '')
        if not os.path.isabs(root):  # XDG's rules say to ignore such a path.
            root = os.path.expanduser('~/.cache')
        build = f'{paddle.version.commit} {paddle.version.cuda()}'.encode()
        key = digest(build + b''.join(map(Path.read_bytes, self.sources)))
        python = sysconfig.get_config_var('SOABI')
        name = f'{self.name}-paddle{paddle.__version__}-{python}-{key}'
        return Path(root, 'paddle-blockpad', name)

    @property
    def failure_log(self) -> Path:
        """It exists if the last build failed."""
        return self.cache_folder / 'failed.log'


KERNEL = Extension('kernel', 'the CPU kernel', '*.h')
ARITHMETIC = Extension('arithmetic', "BlockDiag's arithmetic", '**/*.h')
EXTENSIONS = KERNEL, ARITHMETIC
