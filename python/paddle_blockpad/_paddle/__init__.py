"""Helpers on top of Paddle that two or more features share.

They give ops that take any dtype, rank and mode, and they work around Paddle's
faults. A fault that the newest release still has is handled beside the op that
it affects. A fault that only older releases have is handled in `releases`.

When a comment in this package names a file such as onednn-pad.md, it means a
bug report in docs/upstream/bugs.
"""

# Import `releases` before any other module here, because on Paddle 2.6 it
# corrects the table private.PATHS, which the others look names up in.
from . import releases as releases
