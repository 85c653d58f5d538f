"""What Paddle 3.1 and 3.2 do differently from 3.3."""

from .latest import Latest


class Paddle32(Latest):
    has_compat_pad = False
    # On these releases, the pad3d op rounds its padding value to float32.
    pad3d_rounds_its_fill = True
    padding_attribute = '_pad'
    value_attribute = '_value'
