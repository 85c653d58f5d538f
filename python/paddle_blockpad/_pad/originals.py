"""Paddle's own pad functions, as they are before install() redirects them."""

from .._paddle import private
from .._paddle.releases import release
from .._paddle.stock import copy_of, own_function

_compat = release.has_compat_pad and private.optional(
    'compat_pad', "paddle.compat's pad stays Paddle's own"
)
# These are Paddle's F.pad and paddle.compat's pad. The second is None before
# Paddle 3.3, which added it.
ORIGINALS = own_function(private.f_pad, 'pad'), own_function(_compat, 'pad')
# install() replaces the code of the two functions above. Keep copies, so that
# this package can still call Paddle's own code.
stock_pad, stock_compat_pad = (own and copy_of(own) for own in ORIGINALS)
