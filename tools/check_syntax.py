"""Check that the compiler in CXX accepts the sources of both extensions.

This is several times faster than a build, and needs no library of the
compiler's at run time. CI uses it to notice what a new compiler rejects.
"""

import os
import subprocess
from pathlib import Path

from paddle_blockpad.native import compiler
from paddle_blockpad.native.extensions import EXTENSIONS

if __name__ == '__main__':
    subprocess.run([*compiler.program(), '--version'], check=True)
    for extension in EXTENSIONS:
        command = compiler.command(extension.main_source, Path(os.devnull))
        subprocess.run([*command, '-fsyntax-only'], check=True)
