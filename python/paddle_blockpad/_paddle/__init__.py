"""Helpers on top of Paddle that two or more features share.

They provide ops that work for any dtype and rank, in eager mode and in graphs.
They also work around Paddle's faults. A fault that the newest release still has
is handled beside the op that it affects. A fault that only older releases have
is handled in `releases`.

When a comment in this package names a file such as onednn-pad.md, it means a
bug report in docs/upstream/bugs.
"""

# Import `releases` first. The other modules find Paddle's private functions
# through the table private.PATHS, and on Paddle 2.6 `releases` must correct
# that table before they use it.
from . import releases as releases
