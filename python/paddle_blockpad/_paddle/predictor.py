"""The predictor's default for a model that holds a channels-last op: no oneDNN.

oneDNN permutes the axes of such a model, often in silence (2.6 to 3.3;
onednn-layout.md). These are methods for paddle.inference.Config.
"""

from __future__ import annotations

import functools
import re
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from paddle.inference import Config

Method = Callable[..., None]

# A layout as a string of JSON, or as a string attribute of a protocol buffer.
_CHANNELS_LAST = re.compile(rb'"(NLC|ND?HWC)"|\*[\x03-\x05](NLC|ND?HWC)')

# The configurations in which the user has turned oneDNN on.
_chosen: weakref.WeakSet[Any] = weakref.WeakSet()


def _choose_for(config: Config, model: bytes) -> None:
    if config not in _chosen and _CHANNELS_LAST.search(model):
        getattr(config, 'disable_onednn', config.disable_mkldnn)()


def _naming_a_file(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, *args: Any) -> None:
        method(config, *args)
        if args and isinstance(args[0], Config):  # A copy keeps its settings.
            if args[0] in _chosen:
                _chosen.add(config)
            return
        path = Path(config.prog_file() or Path(config.model_dir(), '__model__'))
        if path.is_file():  # Or else the predictor will say so.
            _choose_for(config, path.read_bytes())

    return call


def _giving_a_buffer(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config, model: str | bytes, *args: Any) -> None:
        method(config, model, *args)
        _choose_for(config, model.encode() if isinstance(model, str) else model)

    return call


def _enabling(method: Method) -> Method:
    @functools.wraps(method)
    def call(config: Config) -> None:
        _chosen.add(config)
        method(config)

    return call


def config_methods() -> dict[str, Method]:
    """Each method to replace, by name. It wraps the one that Config has now."""
    wrappers = {
        '__init__': _naming_a_file,
        'set_model': _naming_a_file,
        'set_prog_file': _naming_a_file,
        'set_model_buffer': _giving_a_buffer,
        'enable_mkldnn': _enabling,
        'enable_onednn': _enabling,  # The name from 3.2 on.
    }
    return {
        name: wrap(getattr(Config, name))
        for name, wrap in wrappers.items()
        if hasattr(Config, name)
    }
