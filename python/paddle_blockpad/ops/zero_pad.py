"""The forward pass of the ZeroPad layers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from paddle.framework import in_dynamic_mode

from .pad_args import _is_channels_last, _zero_pad_operands
from .pad_eager import _pad_tracked
from .pad_graph import _pad_graph

if TYPE_CHECKING:
    from paddle import Tensor


def _zero_pad(
    x: Any, input: Any, padding: Any, data_format: str, n_dim: int
) -> Tensor:
    """The forward pass of a ZeroPad layer; `input` is an alias of `x`."""
    x, amounts = _zero_pad_operands(x, input, padding, data_format, n_dim)
    if in_dynamic_mode():
        return _pad_tracked(x, amounts)
    return _pad_graph(x, amounts, _is_channels_last(data_format, n_dim))


# to_static records a function of this module as one call. It would otherwise
# step into the eager branch, and break the graph, when it traces a layer's
# forward, as it does for a subclass.
_zero_pad.__module__ = 'paddle.nn.functional'
