"""Check that the compiler in CXX accepts the sources of both extensions.

CI runs this with a new compiler, to notice code that it rejects. The check is
several times faster than a build. It loads no compiled code, so Python does not
need that compiler's runtime libraries, such as libstdc++.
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
