"""Models from PaddleSpeech and PaddleDetection that use F.pad or a Pad layer.

Each function in MODELS returns an untrained model and the shape of its input.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from typing import Any

import paddle


def _load(name: str) -> Any:
    """Import and return a module, without running its packages' `__init__.py`.

    Those files import the whole toolkit, which has hundreds of requirements.
    """
    parts = name.split('.')
    for count in range(1, len(parts)):
        _register_empty_package('.'.join(parts[:count]))
    return importlib.import_module(name)


def _register_empty_package(package: str) -> None:
    """Put a package into sys.modules without running its `__init__.py`."""
    if package not in sys.modules:
        spec: Any = importlib.util.find_spec(package)
        sys.modules[package] = importlib.util.module_from_spec(spec)


class _OneTensor(paddle.nn.Layer):
    """A wrapper that makes a model take one tensor and return one tensor.

    If `key` is given, the model receives the dict {key: x} instead of x.
    `output_index` selects one of the model's outputs.
    """

    def __init__(self, model: Any, key: str | None, output_index: int) -> None:
        super().__init__()
        self.model, self.key, self.output_index = model, key, output_index

    def forward(self, x: Any) -> Any:
        return self.model(x if self.key is None else {self.key: x})[
            self.output_index
        ]


def keyword_spotter() -> tuple[Any, list[int]]:
    """Return PaddleSpeech's MDTC, and the shape of an input batch."""
    model = _load('paddlespeech.kws.models.mdtc').MDTC(3, 4, 80, 32, 5)
    return _OneTensor(model, None, 0), [8, 200, 80]


def vocoder() -> tuple[Any, list[int]]:
    """Return PaddleSpeech's MelGAN, and the shape of an input batch."""
    module = 'paddlespeech.t2s.models.melgan.melgan'
    for package in ('', '.t2s', '.t2s.modules', '.utils'):
        _register_empty_package(f'paddlespeech{package}')
    options = {'channels': 256, 'use_weight_norm': False}
    model = _load(module).MelGANGenerator(
        pad_params={'mode': 'constant'},
        # Use ReLU instead of the default leaky ReLU, because paddle2onnx
        # exports a wrong slope for leaky_relu (Paddle 3.3;
        # paddle2onnx-double-attribute.md).
        nonlinear_activation='relu',
        nonlinear_activation_params={},
        **options,
    )
    # Scale the weights up. The untrained model's output is otherwise about
    # 1e-15, which is too small for a meaningful comparison.
    for weight in model.parameters():
        weight.set_value(weight * 4)
    return model, [4, 80, 32]


def detection_backbone() -> tuple[Any, list[int]]:
    """Return PaddleDetection's Swin, and the shape of an input batch."""
    for package in ('', '.core', '.core.config'):
        _register_empty_package(f'ppdet{package}')
    module = _load('ppdet.modeling.backbones.swin_transformer')
    model = module.SwinTransformer(embed_dim=24, depths=[2] * 4)
    return _OneTensor(model, 'image', -1), [2, 3, 128, 128]


MODELS = {
    'PaddleSpeech MDTC': keyword_spotter,
    'PaddleSpeech MelGAN': vocoder,
    'PaddleDetection Swin': detection_backbone,
}
