"""install() and uninstall(): every place where Paddle keeps these names."""

from __future__ import annotations

import contextlib
import functools
import sys
import types
import warnings
from typing import Any

import paddle
from paddle import nn

from .compat import TESTED_RELEASES, private
from .functions import block_diag, sparse_block_diag
from .layers import ZeroPad1D, ZeroPad2D, ZeroPad3D

__all__ = ['TESTED_RELEASES', 'install', 'uninstall']

_installed: list[contextlib.ExitStack] = []


def install(*, pad: bool = False) -> None:
    """Put this package's operators and layers into `paddle`.

    Layers that exist already, and names imported earlier, are upgraded too.
    With `pad`, constant padding through F.pad, F.zeropad2d and the Pad layers
    runs on this package's code as well. A second call can only add that.
    """
    if not _installed:
        _warn_if_untested(paddle.__version__)
        with contextlib.ExitStack() as undo:
            _wire_block_diag(undo)
            _set(undo, paddle.sparse, 'block_diag', sparse_block_diag)
            _enlist(undo, paddle.sparse.__all__, 'block_diag')
            for layer in (ZeroPad1D, ZeroPad2D, ZeroPad3D):
                _wire_layer(undo, layer)
            _installed.append(undo.pop_all())
    if pad:
        from . import f_pad

        # The Pad layers and zeropad2d look the function up on each call.
        _replace(_installed[0], f_pad.stock_pad, f_pad.pad)


def uninstall() -> None:
    """Restore `paddle` to what it was before `install()`."""
    if _installed:
        _installed.pop().close()


@functools.cache
def _warn_if_untested(release: str) -> None:
    if release not in TESTED_RELEASES:
        warnings.warn(
            f'paddle-blockpad is not tested on Paddle {release}, only on '
            f'{", ".join(TESTED_RELEASES)}. Run "paddle-blockpad check" to '
            'test it.',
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


def _replace(undo: contextlib.ExitStack, stock: Any, ours: Any) -> list[str]:
    """Rebind the globals that hold `stock` under its name; list the others."""
    aliases = set()
    for module in list(sys.modules.values()):
        if not issubclass(type(module), types.ModuleType):
            continue
        # Asking a lazy module for anything would import it.
        members = object.__getattribute__(module, '__dict__')
        for name in [k for k, v in list(members.items()) if v is stock]:
            if name == stock.__name__:
                undo.callback(members.__setitem__, name, stock)
                members[name] = ours
            else:
                aliases.add(f'{members.get("__name__")}.{name}')
    return sorted(aliases)


def _wire_block_diag(undo: contextlib.ExitStack) -> None:
    # This module lists Paddle's functions and methods when it is imported. It
    # comes first so that the lists hold nothing of ours after uninstall().
    sot = private.optional('sot_utils', 'full_graph=False may fail')
    stock = getattr(private.manipulation, 'block_diag', None)
    if stock and (aliases := _replace(undo, stock, block_diag)):
        warnings.warn(
            f"{', '.join(aliases)}: this stays Paddle's own block_diag, whose "
            'block_diag(A, B) is wrong. Call install() before you import it.',
            stacklevel=3,
        )
    for owner in (
        paddle,
        paddle.tensor,
        private.manipulation,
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
