"""Models from Paddle's own packages that pad with F.pad or a Pad layer."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from typing import Any

import paddle


def _load(name: str) -> Any:
    """Import a module as it is, but none of its packages' `__init__` files.

    Those import whole toolkits, with hundreds of requirements.
    """
    parts = name.split('.')
    for count in range(1, len(parts)):
        _enter('.'.join(parts[:count]))
    return importlib.import_module(name)


def _enter(package: str) -> None:
    if package not in sys.modules:
        spec: Any = importlib.util.find_spec(package)
        sys.modules[package] = importlib.util.module_from_spec(spec)


class _OneTensor(paddle.nn.Layer):
    """A model with one tensor in, under `key` if any, and its `pick` out."""

    def __init__(self, model: Any, key: str | None, pick: int) -> None:
        super().__init__()
        self.model, self.key, self.pick = model, key, pick

    def forward(self, x: Any) -> Any:
        return self.model(x if self.key is None else {self.key: x})[self.pick]


def keyword_spotter() -> tuple[Any, list[int]]:
    """The model, and the shape of a batch."""
    model = _load('paddlespeech.kws.models.mdtc').MDTC(3, 4, 80, 32, 5)
    return _OneTensor(model, None, 0), [8, 200, 80]


def vocoder() -> tuple[Any, list[int]]:
    module = 'paddlespeech.t2s.models.melgan.melgan'
    for package in ('', '.t2s', '.t2s.modules', '.utils'):
        _enter(f'paddlespeech{package}')
    options = {'channels': 256, 'use_weight_norm': False}
    model = _load(module).MelGANGenerator(
        pad_params={'mode': 'constant'},
        # paddle2onnx loses the slope of the default, a leaky ReLU (3.3).
        nonlinear_activation='relu',
        nonlinear_activation_params={},
        **options,
    )
    for weight in model.parameters():  # Untrained, its output is about 1e-15.
        weight.set_value(weight * 4)
    return model, [4, 80, 32]


def detection_backbone() -> tuple[Any, list[int]]:
    for package in ('', '.core', '.core.config'):
        _enter(f'ppdet{package}')
    module = _load('ppdet.modeling.backbones.swin_transformer')
    model = module.SwinTransformer(embed_dim=24, depths=[2] * 4)
    return _OneTensor(model, 'image', -1), [2, 3, 128, 128]


MODELS = {
    'PaddleSpeech MDTC': keyword_spotter,
    'PaddleSpeech MelGAN': vocoder,
    'PaddleDetection Swin': detection_backbone,
}
