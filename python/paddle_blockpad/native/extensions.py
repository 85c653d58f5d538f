"""Name the two C++ extensions, and locate their sources and cached builds."""

from __future__ import annotations

import hashlib
import os
import sysconfig
from pathlib import Path
from typing import NamedTuple

import paddle

FOLDER = Path(__file__).parent


def digest(content: bytes) -> str:
    """Return a hash of `content` that is short enough for a file name."""
    return hashlib.sha256(content).hexdigest()[:16]


class Extension(NamedTuple):
    """One C++ extension.

    Attributes:
        name: The name of the .cc file that is compiled, without its suffix.
        title: What messages call the extension.
        headers: A glob pattern that matches every header that it includes.
    """

    name: str
    title: str
    headers: str

    @property
    def module_name(self) -> str:
        return f'blockpad_{self.name}'

    @property
    def main_source(self) -> Path:
        return FOLDER / f'{self.name}.cc'

    @property
    def sources(self) -> list[Path]:
        return [self.main_source, *sorted(FOLDER.glob(self.headers))]

    @property
    def cache_folder(self) -> Path:
        """Return the folder that holds the builds of this extension.

        A build fits only one Paddle, one Python version and one state of the
        sources, so the folder's name depends on all three.
        """
        root = os.environ.get('XDG_CACHE_HOME', '')
        if not os.path.isabs(root):
            # Ignore a relative or empty path, as the XDG standard requires.
            root = os.path.expanduser('~/.cache')
        build = f'{paddle.version.commit} {paddle.version.cuda()}'.encode()
        key = digest(build + b''.join(map(Path.read_bytes, self.sources)))
        python = sysconfig.get_config_var('SOABI')
        name = f'{self.name}-paddle{paddle.__version__}-{python}-{key}'
        return Path(root, 'paddle-blockpad', name)


COPYING = Extension(
    'copying', 'the extension for padding and block_diag', '*.h'
)
ARITHMETIC = Extension('arithmetic', 'the extension for BlockDiag', '**/*.h')
EXTENSIONS = COPYING, ARITHMETIC
