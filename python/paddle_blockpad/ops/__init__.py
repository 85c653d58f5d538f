"""The operators. The patches copy this code into Paddle, word for word.

It may import only Paddle, NumPy and the standard library, and it never asks
for Paddle's version.
"""

import os

import paddle

# After a graph break, SOT traces the next Python frame that is not one of
# Paddle's own. Inside Paddle this code is exempt; here it has to ask.
paddle.base.core.eval_frame_skip_file_prefix(
    (os.path.dirname(__file__) + os.sep,)
)
