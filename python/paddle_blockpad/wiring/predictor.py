"""Methods for paddle.inference.Config, which keep a model safe from oneDNN.

A channels-last model runs without oneDNN, unless the user turns that on. A
model with a float32 pad op never has its ops placed on oneDNN.
"""

from __future__ import annotations

import dataclasses
import functools
import os
import re
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from paddle.inference import Config

from .._paddle.releases import release
from .model_file import Hazards, hazards_of

Method = Callable[..., Any]

_ONEDNN_PASS = re.compile('mkldnn|onednn|batch_norm_act_|self_attention_')
# Paddle's own methods. The names with "onednn" are from 3.2 on.
_enable, _disable, _is_enabled = (
    getattr(Config, name.replace('mkldnn', 'onednn'), getattr(Config, name))
    for name in ('enable_mkldnn', 'disable_mkldnn', 'mkldnn_enabled')
)


@dataclasses.dataclass
class _State:
    hazards: Hazards = Hazards()  # noqa: RUF009  # It is a tuple.
    chosen: bool = False  # The user has turned oneDNN on.
    paused: tuple[
        str, ...
    ] = ()  # Its passes, while it is off for lack of them.


_states: weakref.WeakKeyDictionary[Any, _State] = weakref.WeakKeyDictionary()


def _state_of(config: Config) -> _State:
    return _states.setdefault(config, _State())


def _take_passes(config: Config) -> tuple[str, ...]:
    """Remove oneDNN's passes, and keep all others."""
    _enable(config)  # A new configuration does not list them yet.
    builder = config.pass_builder()
    taken = tuple(filter(_ONEDNN_PASS.search, builder.all_passes()))
    builder.set_passes([p for p in builder.all_passes() if p not in taken])
    return taken


def _resume(config: Config) -> None:
    state = _state_of(config)
    _enable(config)
    first = [name for name in state.paused if 'placement' in name]
    last = [name for name in state.paused if name not in first]
    builder, state.paused = config.pass_builder(), ()
    builder.set_passes([*first, *builder.all_passes(), *last])


def _keep_safe(config: Config) -> None:
    state = _state_of(config)
    if not _is_enabled(config):
        return
    if state.hazards.channels_last and not state.chosen:
        if release.onednn_comes_back:
            _disable(config)
        else:
            state.paused += _take_passes(config)
    elif state.hazards.float32_pad:
        _take_passes(config)  # Those of the older IR.
        config.delete_pass('onednn_placement_pass')


def _read(config: Config, model: bytes) -> None:
    _state_of(config).hazards = hazards_of(model)
    _keep_safe(config)


def _path(getter: Callable[[], str]) -> str:
    try:
        return getter()
    except UnicodeDecodeError as error:  # A path may be any bytes.
        return os.fsdecode(error.object)


def _naming_a_file(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, *args: Any) -> None:
        method(config, *args)
        if args and isinstance(args[0], Config):  # A copy keeps its settings.
            _states[config] = dataclasses.replace(_state_of(args[0]))
            return
        in_folder = Path(_path(config.model_dir), '__model__')
        path = Path(_path(config.prog_file) or in_folder)
        if args and path.is_file():  # Or else the predictor will say so.
            _read(config, path.read_bytes())

    return call


def _giving_a_buffer(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, model: str | bytes, *args: Any) -> None:
        method(config, model, *args)
        _read(config, model.encode() if isinstance(model, str) else model)

    return call


def _enabling(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, *args: Any, **kwargs: Any) -> None:
        state = _state_of(config)
        if state.paused or (state.hazards.channels_last and not state.chosen):
            _resume(config)  # The int8 and bfloat16 switches count on that.
        state.chosen = True
        method(config, *args, **kwargs)
        _keep_safe(config)

    return call


def _asking(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config) -> bool:
        return method(config) and not _state_of(config).paused

    return call


def _deleting(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, name: str) -> None:
        method(config, name)
        state = _state_of(config)
        state.paused = tuple(p for p in state.paused if p != name)

    return call


def config_methods() -> dict[str, Method]:
    """Each method to replace, by name. It wraps the one that Config has now."""
    wrappers = {
        '__init__': _naming_a_file,
        'set_model': _naming_a_file,
        'set_prog_file': _naming_a_file,
        'set_model_buffer': _giving_a_buffer,
        'enable_quantizer': _enabling,
        **{
            f'enable_{library}{switch}': _enabling
            for library in ('mkldnn', 'onednn')
            for switch in ('', '_int8', '_bfloat16')
        },
    }
    if not release.onednn_comes_back:
        wrappers.update(mkldnn_enabled=_asking, delete_pass=_deleting)
    return {
        name: wrap(getattr(Config, name))
        for name, wrap in wrappers.items()
        if hasattr(Config, name)
    }
