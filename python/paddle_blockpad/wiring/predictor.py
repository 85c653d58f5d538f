"""Methods for paddle.inference.Config that keep a model safe from oneDNN.

Whenever a Config is given a model, these methods read the model's ops. They
turn oneDNN off for a pad that oneDNN cannot run. They also turn it off for a
channels-last model, unless the program has enabled oneDNN itself. Any other
model keeps Paddle's own settings.

This happens in Config, and not in create_predictor, because programs import
that built-in function by name before they call install().
"""

from __future__ import annotations

import dataclasses
import functools
import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from paddle.inference import Config

from .model_file import Hazard, hazard_of

Method = Callable[..., Any]

# Paddle's own methods. Paddle 3.2 renamed "mkldnn" to "onednn", and so far
# keeps both names.
_LIBRARY = 'onednn' if hasattr(Config, 'enable_onednn') else 'mkldnn'
_enable = getattr(Config, f'enable_{_LIBRARY}')
_disable = getattr(Config, f'disable_{_LIBRARY}')
_is_enabled = getattr(Config, f'{_LIBRARY}_enabled')

_REASONS = {
    Hazard.CHANNELS_LAST: (
        'oneDNN can give wrong results after its channels-last convolution, '
        'pooling or batch norm. For full speed on the CPU, use a '
        f'channels-first model, or call config.enable_{_LIBRARY}() and check '
        'the results.'
    ),
    Hazard.PAD: (
        'oneDNN cannot run one of its pads. For full speed on the CPU, save '
        'the model again under "paddle-blockpad run", with channels-first '
        'convolutions.'
    ),
}


@dataclasses.dataclass
class _State:
    hazard: Hazard = Hazard.NONE
    enabled_by_program: bool = False
    # While this module keeps oneDNN off: the passes from before it did so.
    saved_passes: list[str] | None = None


_states: weakref.WeakKeyDictionary[Any, _State] = weakref.WeakKeyDictionary()


def _state_of(config: Config) -> _State:
    return _states.setdefault(config, _State())


def _update(config: Config) -> None:
    """Turn oneDNN off, or back on, as the model and the program require."""
    state = _state_of(config)
    allowed = Hazard.CHANNELS_LAST if state.enabled_by_program else Hazard.NONE
    if state.hazard > allowed and _is_enabled(config):
        state.saved_passes = config.pass_builder().all_passes()
        _disable(config)
        reason = _REASONS[state.hazard]
        message = f'paddle-blockpad: oneDNN is off for this model, as {reason}'
        print(message, file=sys.stderr)
    elif state.hazard <= allowed and state.saved_passes is not None:
        # Paddle drops oneDNN's passes when it is disabled, and does not add
        # them again when it is enabled (2.6 to 3.3).
        builder, saved = config.pass_builder(), state.saved_passes
        if not (config.use_gpu() or config.use_xpu()):
            added = [name for name in builder.all_passes() if name not in saved]
            builder.set_passes(saved + added)
        state.saved_passes = None
        _enable(config)


def _read(config: Config, model: bytes) -> None:
    _state_of(config).hazard = hazard_of(model)
    _update(config)


def _path(getter: Callable[[], str]) -> str:
    try:
        return getter()
    except UnicodeDecodeError as error:  # A path need not be valid UTF-8.
        return os.fsdecode(error.object)


def _naming_a_file(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, *args: Any) -> None:
        method(config, *args)
        if not args:
            return
        if isinstance(args[0], Config):  # A copy keeps the original's state.
            _states[config] = dataclasses.replace(_state_of(args[0]))
            return
        folder = Path(_path(config.model_dir))
        paths = [folder / '__model__.json', folder / '__model__']
        if named := _path(config.prog_file):
            paths = [Path(named)]
        # If there is no such file, the predictor will report that.
        if path := next(filter(Path.is_file, paths), None):
            _read(config, path.read_bytes())

    return call


def _giving_a_buffer(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, model: str | bytes, *args: Any) -> None:
        method(config, model, *args)
        _read(
            config, model.encode() if isinstance(model, str) else bytes(model)
        )

    return call


def _enabling(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, *args: Any, **kwargs: Any) -> None:
        state = _state_of(config)
        state.enabled_by_program = True
        _update(config)
        if state.saved_passes is None:  # Otherwise a pad keeps oneDNN off.
            method(config, *args, **kwargs)
            _update(config)

    return call


def _disabling(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config) -> None:
        method(config)
        _states[config] = _State(_state_of(config).hazard)

    return call


def config_methods() -> dict[str, Method]:
    """Return the replacement for each method of Config, by name."""
    wrappers = {
        '__init__': _naming_a_file,
        'set_model': _naming_a_file,
        'set_prog_file': _naming_a_file,
        'set_model_buffer': _giving_a_buffer,
        'enable_quantizer': _enabling,
    }
    for library in ('mkldnn', 'onednn'):
        wrappers[f'disable_{library}'] = _disabling
        for precision in ('', '_int8', '_bfloat16'):
            wrappers[f'enable_{library}{precision}'] = _enabling
    return {
        name: wrap(getattr(Config, name))
        for name, wrap in wrappers.items()
        if hasattr(Config, name)
    }
