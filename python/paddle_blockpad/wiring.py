"""install() and uninstall(): every place where Paddle keeps these names."""

from __future__ import annotations

import contextlib
import functools
import importlib
import warnings
from typing import Any

import paddle
from paddle import nn
from paddle.nn.layer import common

from .functions import block_diag, sparse_block_diag
from .layers import ZeroPad1D, ZeroPad2D, ZeroPad3D
from .ops.pad_args import _ZERO_PAD_FORMATS, _check_zero_pad_args

TESTED_RELEASES = ('2.6.2', '3.0.0', '3.1.1', '3.2.2', '3.3.1')

_installed: list[contextlib.ExitStack] = []


def install() -> None:
    """Put this package's operators and layers into `paddle`.

    Calling it again does nothing. Layers that exist already, and classes
    imported earlier, are upgraded too; a function imported earlier with
    `from paddle import block_diag` is not.
    """
    if _installed:
        return
    _warn_if_untested(paddle.__version__)
    with contextlib.ExitStack() as undo:
        _wire_block_diag(undo)
        _set(undo, paddle.sparse, 'block_diag', sparse_block_diag)
        _enlist(undo, paddle.sparse.__all__, 'block_diag')
        for n_dim, layer in enumerate((ZeroPad1D, ZeroPad2D, ZeroPad3D), 1):
            _wire_layer(undo, layer, n_dim)
        _installed.append(undo.pop_all())


def uninstall() -> None:
    """Restore `paddle` to what it was before `install()`."""
    if _installed:
        _installed.pop().close()


@functools.cache
def _warn_if_untested(release: str) -> None:
    if release not in TESTED_RELEASES:
        warnings.warn(
            f'paddle-blockpad is not tested on Paddle {release}, only on '
            f'{", ".join(TESTED_RELEASES)}.',
            stacklevel=3,
        )


def _set(undo: contextlib.ExitStack, owner: Any, name: str, value: Any) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


def _enlist(undo: contextlib.ExitStack, names: list[str], name: str) -> None:
    if name not in names:
        names.append(name)
        undo.callback(names.remove, name)


def _wire_block_diag(undo: contextlib.ExitStack) -> None:
    # This module lists Paddle's functions and methods when it is imported. It
    # comes first so that the lists hold nothing of ours after uninstall().
    sot = importlib.import_module('paddle.jit.sot.utils')
    for owner in (
        paddle,
        paddle.tensor,
        paddle.tensor.manipulation,
        paddle.Tensor,
        paddle.pir.Value,
        paddle.static.Variable,
    ):
        _set(undo, owner, 'block_diag', block_diag)
    _enlist(undo, paddle.__all__, 'block_diag')
    _enlist(undo, paddle.tensor.tensor_method_func, 'block_diag')
    if hasattr(sot, 'paddle_tensor_methods'):  # 2.6
        _enlist(undo, sot.paddle_tensor_methods, 'block_diag')


@functools.cache
def _as_paddle_class(layer: type) -> type:
    """`layer` under the name that Paddle would pickle it by."""
    members = {'__module__': common.__name__, '__doc__': layer.__doc__}
    return type(layer.__name__, (layer,), members)


def _checked_init(stock_init: Any, n_dim: int) -> Any:
    def __init__(
        self: nn.Layer,
        padding: Any,
        data_format: str = _ZERO_PAD_FORMATS[n_dim][0],
        name: str | None = None,
    ) -> None:
        padding = _check_zero_pad_args(padding, data_format, n_dim)
        stock_init(self, padding, data_format, name)

    return __init__


def _wire_layer(undo: contextlib.ExitStack, layer: Any, n_dim: int) -> None:
    name = layer.__name__
    if hasattr(common, name):
        # Changing the class in place keeps its identity, and so its pickles.
        stock = getattr(common, name)
        _set(undo, stock, '__init__', _checked_init(stock.__init__, n_dim))
        _set(undo, stock, 'forward', layer.forward)
        _set(undo, stock, '__doc__', layer.__doc__)
    else:  # 2.6 has ZeroPad2D alone.
        _set(undo, common, name, _as_paddle_class(layer))
        _set(undo, nn, name, _as_paddle_class(layer))
        _enlist(undo, nn.__all__, name)
    _set(undo, nn, f'ZeroPad{n_dim}d', getattr(nn, name))
