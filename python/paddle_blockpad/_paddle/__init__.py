"""Paddle as it should be: ops for any dtype, rank and mode, and autograd.

A fault of the newest release is worked around where its op is, and one of older
releases alone in `releases`. A name such as onednn-pad.md is that of a report
in docs/upstream/bugs.
"""

from . import releases as releases  # First, since it may rename private names.
