"""Each fault of Paddle's: its workaround, and where that is needed.

A name such as onednn-pad.md is that of a report in docs/upstream/bugs.
"""

import re

import paddle

TESTED_RELEASES = ('2.6.2', '3.0.0', '3.1.1', '3.2.2', '3.3.1')

# (major, minor). A build from source says 0.0.0, and counts as the newest.
RELEASE = tuple(map(int, re.findall(r'\d+', paddle.__version__)[:2]))
if RELEASE == (0, 0):
    RELEASE = (99, 0)
