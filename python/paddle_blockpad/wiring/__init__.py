"""install() and uninstall(): every place where Paddle keeps these names."""

from __future__ import annotations

import contextlib
import functools
import warnings
from typing import Any

import paddle
from paddle import nn

from .._pad import f_pad
from .._paddle import freed_values, graph_size, private
from .._paddle.releases import TESTED_RELEASES, is_supported, release
from .._paddle.stock import copy_of, own_function
from ..functions import block_diag, sparse_block_diag
from ..layers import ZeroPad1D, ZeroPad2D, ZeroPad3D
from . import predictor
from .redirect import redirect

__all__ = ['install', 'uninstall']

# What undoes the changes in force: those to F.pad, and all others.
_pad_changes = contextlib.ExitStack()
_installed: list[contextlib.ExitStack] = []


def install(*, pad: bool = True) -> None:
    """Put this package's operators and layers into `paddle`.

    Layers that exist already, and references taken earlier, are upgraded too.
    Constant padding through F.pad, F.zeropad2d and the Pad layers runs on this
    package's code as well, unless `pad` is false in the latest call.
    """
    if not _installed:
        _warn_if_untested(paddle.__version__)
        with contextlib.ExitStack() as undo:
            _wire_block_diag(undo)
            _set(undo, paddle.sparse, 'block_diag', sparse_block_diag)
            _enlist(undo, paddle.sparse.__all__, 'block_diag')
            for layer in (ZeroPad1D, ZeroPad2D, ZeroPad3D):
                _wire_layer(undo, layer)
            for name, method in predictor.config_methods().items():
                _set(undo, paddle.inference.Config, name, method)
            _wire_graph_size(undo)
            _installed.append(undo.pop_all())
        release.guard_freed_values()
    _pad_changes.close()
    for stock, ours in f_pad.ROUTES.items() if pad else ():
        redirect(_pad_changes, stock, ours, shown_as=copy_of(stock))


def uninstall() -> None:
    """Undo all that this package has changed in `paddle`."""
    _pad_changes.close()
    freed_values.restore()
    if _installed:
        _installed.pop().close()


@functools.cache
def _warn_if_untested(version: str) -> None:
    if not is_supported(version):
        warnings.warn(
            f'paddle-blockpad is not tested on Paddle {version}, only on '
            f'{TESTED_RELEASES[0]} to {TESTED_RELEASES[-1]}. Run '
            '"paddle-blockpad check" to test it.',
            stacklevel=3,
        )


def _set(
    undo: contextlib.ExitStack, owner: object, name: str, value: object
) -> None:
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
    sot = private.optional('sot_utils', 'full_graph=False may fail')
    # Stock's function keeps its home, which is where pickle looks for it.
    if stock := own_function(private.manipulation, 'block_diag'):
        redirect(undo, stock, block_diag, shown_as=block_diag)
    else:
        _set(undo, private.manipulation, 'block_diag', block_diag)
    for owner in (
        paddle,
        paddle.tensor,
        paddle.Tensor,
        paddle.pir.Value,
        paddle.static.Variable,
    ):
        _set(undo, owner, 'block_diag', block_diag)
    _enlist(undo, paddle.__all__, 'block_diag')
    if methods := private.optional('tensor_methods', 'x.block_diag may fail'):
        _enlist(undo, methods, 'block_diag')
    if hasattr(sot, 'paddle_tensor_methods'):  # 2.6
        _enlist(undo, sot.paddle_tensor_methods, 'block_diag')


def _wire_graph_size(undo: contextlib.ExitStack) -> None:
    needed = 'sot_graph_size', 'counts_in_sot', 'min_graph_size'
    if release.sot_counts_ops and all(
        private.optional(name, 'full_graph=False may compile more than stock')
        for name in needed
    ):
        method = graph_size.without_surplus(private.SotGraph.graph_size)
        _set(undo, private.SotGraph, 'graph_size', method)


@functools.cache
def _as_paddle_class(layer: type) -> type:
    """`layer` under the name that Paddle would pickle it by."""
    members = {'__module__': private.layers.__name__, '__doc__': layer.__doc__}
    return type(layer.__name__, (layer,), members)


def _wire_layer(undo: contextlib.ExitStack, layer: Any) -> None:
    name, common = layer.__name__, private.layers
    if hasattr(common, name):
        # Changing the class in place keeps its identity, and so its pickles.
        for member in ('__init__', 'forward', '_n_dim', '__doc__'):
            _set(undo, getattr(common, name), member, vars(layer)[member])
    else:  # 2.6 has ZeroPad2D alone.
        _set(undo, common, name, _as_paddle_class(layer))
        _set(undo, nn, name, _as_paddle_class(layer))
        _enlist(undo, nn.__all__, name)
    _set(undo, nn, f'ZeroPad{layer._n_dim}d', getattr(nn, name))
