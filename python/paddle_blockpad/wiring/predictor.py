"""Wrap paddle.inference.Config, to turn oneDNN off for models that it breaks.

oneDNN is the CPU library that Paddle's predictor uses by default. Whenever a
Config is given a model, the wrapped methods read the model's ops:

- If the model has a pad that oneDNN cannot run, oneDNN is turned off.
- If the model has a channels-last op, oneDNN can give wrong results. It is
  turned off unless the user's program has enabled it explicitly.
- Any other model keeps Paddle's own settings.

Config is wrapped, and not create_predictor, because a program that imports
create_predictor by name before install() would keep the unwrapped function.
create_predictor is a built-in function, so its code cannot be patched either.
"""

from __future__ import annotations

import dataclasses
import functools
import os
import re
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from paddle.inference import Config

from .._paddle.releases import release
from .model_file import Hazard, hazard_of

Method = Callable[..., Any]

# Save Config's own methods for oneDNN, before install() wraps them. Paddle 3.2
# renamed "mkldnn" to "onednn" in their names, and so far keeps both spellings.
_LIBRARY = 'onednn' if hasattr(Config, 'enable_onednn') else 'mkldnn'
_enable = getattr(Config, f'enable_{_LIBRARY}')
_disable = getattr(Config, f'disable_{_LIBRARY}')
_is_enabled = getattr(Config, f'{_LIBRARY}_enabled')

_ONEDNN_PASS = re.compile('mkldnn|onednn|batch_norm_act_|self_attention_')
_NOTICES = {
    Hazard.CHANNELS_LAST: (
        'oneDNN is off for this model, because it can give wrong results after '
        'a channels-last convolution, pooling or batch norm. For full speed on '
        'the CPU, use a channels-first model, or call '
        f'config.enable_{_LIBRARY}() and check the results.'
    ),
    Hazard.PAD: (
        'oneDNN is off for this model, because oneDNN cannot run one of its '
        'pads. For full speed on the CPU, save the model again under '
        '"paddle-blockpad run", with channels-first convolutions.'
    ),
}


@dataclasses.dataclass
class _State:
    hazard: Hazard = Hazard.NONE
    enabled_by_program: bool = False
    # While this module keeps oneDNN off, this holds the Config's earlier list
    # of optimisation passes, for `_turn_on` to restore. Otherwise it is None.
    saved_passes: list[str] | None = None


_states: weakref.WeakKeyDictionary[Any, _State] = weakref.WeakKeyDictionary()


def _state_of(config: Config) -> _State:
    return _states.setdefault(config, _State())


def _update(config: Config) -> None:
    """Turn oneDNN off, or back on, to suit the model and the user's choice."""
    state = _state_of(config)
    allowed = Hazard.CHANNELS_LAST if state.enabled_by_program else Hazard.NONE
    if state.saved_passes is None:
        if state.hazard > allowed and _is_enabled(config):
            state.saved_passes = _turn_off(config)
            print(f'paddle-blockpad: {_NOTICES[state.hazard]}', file=sys.stderr)
    elif state.hazard <= allowed:
        _turn_on(config, state.saved_passes)
        state.saved_passes = None


def _turn_off(config: Config) -> list[str]:
    """Turn oneDNN off, and return the passes that the Config had before."""
    # Enable oneDNN first, because a new Config lists oneDNN's optimisation
    # passes only after that call. `passes` must include them, so that
    # `_turn_on` can restore them later.
    _enable(config)
    passes = config.pass_builder().all_passes()
    if release.disabling_keeps_deleted_passes:
        _disable(config)
    else:
        # On Paddle 2.6, disabling oneDNN resets the Config's list of passes,
        # which would bring back any pass that the user has deleted. So leave
        # oneDNN enabled, and remove its passes instead. Without those passes,
        # no op is assigned to oneDNN.
        others = [name for name in passes if not _ONEDNN_PASS.search(name)]
        config.pass_builder().set_passes(others)
    return passes


def _turn_on(config: Config, passes: list[str]) -> None:
    # The saved passes are for the CPU. A GPU or XPU has its own list of passes.
    if not (config.use_gpu() or config.use_xpu()):
        # Restore the saved passes ourselves, because enabling oneDNN a second
        # time does not put oneDNN's passes back (Paddle 2.6 to 3.3).
        builder = config.pass_builder()
        added = [name for name in builder.all_passes() if name not in passes]
        builder.set_passes(passes + added)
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
        if isinstance(args[0], Config):
            # This is Config(other), which copies a Config. Copy our state too.
            _states[config] = dataclasses.replace(_state_of(args[0]))
            return
        folder = Path(_path(config.model_dir))
        paths = [folder / '__model__.json', folder / '__model__']
        if named := _path(config.prog_file):
            paths = [Path(named)]
        # If the model file is missing, do nothing, because Paddle's predictor
        # reports that itself.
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
        # If `saved_passes` is still set, the model has a pad that oneDNN cannot
        # run. oneDNN must then stay off, so ignore the call to enable it.
        if state.saved_passes is None:
            method(config, *args, **kwargs)
            _update(config)

    return call


def _disabling(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config) -> None:
        method(config)
        _states[config] = _State(_state_of(config).hazard)

    return call


def _asking(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config) -> bool:
        return method(config) and _state_of(config).saved_passes is None

    return call


def _deleting(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, name: str) -> None:
        method(config, name)
        state = _state_of(config)
        if state.saved_passes is not None:
            state.saved_passes = [p for p in state.saved_passes if p != name]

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
    if not release.disabling_keeps_deleted_passes:
        wrappers.update(mkldnn_enabled=_asking, delete_pass=_deleting)
    return {
        name: wrap(getattr(Config, name))
        for name, wrap in wrappers.items()
        if hasattr(Config, name)
    }
