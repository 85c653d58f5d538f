"""install() and uninstall(), which put this package's names into Paddle."""

from __future__ import annotations

import contextlib
import functools
import os
import warnings
from typing import Any

import paddle
from paddle import nn

from .. import _settings
from .._pad import f_pad
from .._paddle import freed_values, graph_size, private
from .._paddle.releases import TESTED_RELEASES, is_supported, release
from .._paddle.stock import copy_of, own_function
from ..functions import block_diag, sparse_block_diag
from ..layers import ZeroPad1D, ZeroPad2D, ZeroPad3D
from . import predictor
from .redirect import redirect

__all__ = ['install', 'uninstall']

# Each change to Paddle records its undo action on an ExitStack, so closing the
# stack undoes the changes. The changes to F.pad have this stack to themselves,
# because install(pad=False) must undo them and keep the rest.
_pad_changes = contextlib.ExitStack()
# While install() is in effect, this list holds one ExitStack, for the changes
# that are not in _pad_changes. At all other times the list is empty.
_installed: list[contextlib.ExitStack] = []


def install(*, pad: bool = True) -> None:
    """Put this package's block_diag and ZeroPad layers into `paddle`.

    Layers that already exist, and references to Paddle's functions that were
    taken earlier, get the new behaviour too. Calling install() again is
    harmless, and uninstall() undoes it. It has three further effects:

    - On Linux with a C++ compiler, the first program that uses the package
      compiles a C++ extension, which takes about 20 s. Later programs load it
      from a cache. Set PADDLE_BLOCKPAD_NATIVE=0 to do without it.
    - It adjusts the inference predictor's oneDNN setting. oneDNN is the CPU
      library that the predictor uses by default, and it crashes or gives wrong
      results on some padded and channels-last models. paddle.inference.Config
      then keeps oneDNN away from those models.
    - It sets the environment variable PADDLE_BLOCKPAD_RUN, so that Python
      processes which this one starts from now on call install() too.

    Args:
        pad (bool, optional): Whether constant padding through F.pad,
            F.zeropad2d and the Pad layers also runs on this package's code. If
            install() is called several times, the latest call decides.
            Default: True.

    Returns:
        None.

    Examples:
        .. code-block:: python

            >>> import paddle_blockpad
            >>> import paddle
            >>> paddle_blockpad.install()
            >>> a, b = paddle.to_tensor([[1, 2]]), paddle.to_tensor([[3]])
            >>> paddle.block_diag(a, b).tolist()
            [[1, 2, 0], [0, 0, 3]]
    """
    if not _installed:
        _warn_if_untested(paddle.__version__)
        with contextlib.ExitStack() as undo:
            _wire_block_diag(undo)
            _set(undo, paddle.sparse, 'block_diag', sparse_block_diag)
            _add_name(undo, paddle.sparse.__all__, 'block_diag')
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
    os.environ[_settings.RUN] = (
        _settings.WITH_PAD if pad else _settings.WITHOUT_PAD
    )


def uninstall() -> None:
    """Undo everything that this package has changed in `paddle`.

    It also removes the environment variable PADDLE_BLOCKPAD_RUN, so processes
    that are started afterwards run Paddle unchanged. The names in
    `paddle_blockpad` keep working, and calling uninstall() again is harmless.

    Returns:
        None.

    Examples:
        .. code-block:: python

            >>> import paddle_blockpad
            >>> import paddle
            >>> paddle_blockpad.install()
            >>> hasattr(paddle.sparse, 'block_diag')
            True
            >>> paddle_blockpad.uninstall()
            >>> hasattr(paddle.sparse, 'block_diag')
            False
    """
    os.environ.pop(_settings.RUN, None)
    _pad_changes.close()
    freed_values.restore()
    if _installed:
        _installed.pop().close()


@functools.cache
def _warn_if_untested(version: str) -> None:
    """Warn if this Paddle is untested. functools.cache makes it warn once."""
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
    """Set an attribute, and record on `undo` how to restore it."""
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


def _add_name(undo: contextlib.ExitStack, names: list[str], name: str) -> None:
    """Add `name` to a list, and record on `undo` how to remove it."""
    if name not in names:
        names.append(name)
        undo.callback(names.remove, name)


def _wire_block_diag(undo: contextlib.ExitStack) -> None:
    """Make block_diag a function of `paddle`, and a method of its tensors."""
    # Import the tracer of to_static (jit.sot) before changing anything. When
    # the tracer is imported, it makes lists of Paddle's functions and methods.
    # If our block_diag were in place by then, those lists would still hold it
    # after uninstall().
    sot = private.optional('sot_utils', 'full_graph=False may fail')
    if stock := own_function(private.manipulation, 'block_diag'):
        # Make Paddle's function call ours, instead of replacing the function in
        # its module. A user may have run `f = paddle.block_diag` earlier, and
        # pickle can save f only while the module still holds that same object.
        redirect(undo, stock, block_diag, shown_as=block_diag)
    else:
        # Paddle 2.6 has no block_diag, so simply add ours.
        _set(undo, private.manipulation, 'block_diag', block_diag)
    for owner in (
        paddle,
        paddle.tensor,
        paddle.Tensor,
        paddle.pir.Value,
        paddle.static.Variable,
    ):
        _set(undo, owner, 'block_diag', block_diag)
    _add_name(undo, paddle.__all__, 'block_diag')
    if methods := private.optional('tensor_methods', 'x.block_diag may fail'):
        _add_name(undo, methods, 'block_diag')
    if hasattr(sot, 'paddle_tensor_methods'):  # Only Paddle 2.6 has this list.
        _add_name(undo, sot.paddle_tensor_methods, 'block_diag')


def _wire_graph_size(undo: contextlib.ExitStack) -> None:
    """Make to_static(full_graph=False) count each of our calls as one op.

    to_static compiles a function only if it has enough ops, and otherwise runs
    it eagerly. Our functions build more ops than Paddle's. Without this
    correction, those ops could make to_static compile a function that would
    otherwise run eagerly.
    """
    needed = 'sot_graph_size', 'counts_in_sot', 'min_graph_size'
    if release.sot_counts_ops and all(
        private.optional(name, 'full_graph=False may compile more than stock')
        for name in needed
    ):
        method = graph_size.without_surplus(private.SotGraph.graph_size)
        _set(undo, private.SotGraph, 'graph_size', method)


@functools.cache
def _as_paddle_class(layer: type) -> type:
    """Return a subclass of `layer` whose __module__ is one of Paddle's.

    This is for the layers that Paddle 2.6 lacks. A pickle of such a layer then
    names Paddle's module, so it also loads in a later Paddle that has the
    class.
    """
    members = {'__module__': private.layers.__name__, '__doc__': layer.__doc__}
    return type(layer.__name__, (layer,), members)


def _wire_layer(undo: contextlib.ExitStack, layer: Any) -> None:
    """Make paddle.nn use `layer`, which is our ZeroPad1D, 2D or 3D class."""
    name, common = layer.__name__, private.layers
    if hasattr(common, name):
        # Copy our methods into Paddle's class, instead of replacing the class.
        # Existing layers, subclasses and pickles then get our methods too.
        for member in ('__init__', 'forward', '_n_dim', '__doc__'):
            _set(undo, getattr(common, name), member, vars(layer)[member])
    else:  # Paddle 2.6 lacks ZeroPad1D and ZeroPad3D.
        _set(undo, common, name, _as_paddle_class(layer))
        _set(undo, nn, name, _as_paddle_class(layer))
        _add_name(undo, nn.__all__, name)
    _set(undo, nn, f'ZeroPad{layer._n_dim}d', getattr(nn, name))
