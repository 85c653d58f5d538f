"""Paddle 3.1 and 3.2."""

from .latest import Latest


class Paddle32(Latest):
    has_compat_pad = False
    pad3d_rounds_its_fill = True  # Its attribute is a float32.
    padding_attribute = '_pad'
    value_attribute = '_value'
