"""Run inside a copy: seeded calls of block_diag and F.pad, and their results.

It writes one JSON object to the file that it is given. A call that raises, and
a gradient that is missing, have no entry.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

if TYPE_CHECKING:
    from collections.abc import Callable

CALLS = 300
DTYPES = 'bool uint8 int8 int16 int32 int64 float16 float32 float64'.split()
DTYPES += ['float32', 'complex64', 'complex128']
FORMATS = 'NCL', 'NLC', 'NCHW', 'NHWC', 'NCDHW', 'NDHWC'
VALUES = 0, 0.0, -0.0, 0.1, -3, 1e10 + 1, float('-inf'), float('nan')
results: dict[str, str] = {}


def digest(x: Any) -> str:
    array = np.asarray(x)
    bits = hashlib.sha256(array.tobytes()).hexdigest()[:16]
    return f'{array.dtype} {array.shape} {bits}'


def record(name: str, function: Callable[..., Any], arrays: list[Any]) -> None:
    inputs = [paddle.to_tensor(array) for array in arrays]
    trainable = arrays[0].dtype.kind in 'fc'
    for x in inputs:
        x.stop_gradient = not trainable
    with contextlib.suppress(Exception):
        out = function(*inputs)
        results[name] = digest(out.numpy())
        if trainable and out.size:
            seed = np.arange(out.size).reshape(out.shape) % 7
            out.backward(paddle.to_tensor(seed.astype(arrays[0].dtype)))
            for i, x in enumerate(inputs):
                if x.grad is not None:
                    results[f'{name}, gradient {i}'] = digest(x.grad.numpy())


def listed(*blocks: Any) -> Any:
    return paddle.block_diag(blocks)


def block_diag_call(random: Any, dtype: str) -> None:
    shapes = [
        random.integers(0, 5, random.integers(0, 3)).tolist()
        for _ in range(random.integers(1, 6))
    ]
    function = listed
    if random.random() < 0.2:  # One tensor, which stock splits.
        shapes = [random.integers(1, 4, random.integers(1, 4)).tolist()]
        function = paddle.block_diag
    arrays = [np.asarray(random.normal(0, 9, s)).astype(dtype) for s in shapes]
    record(f'{function.__name__} of {dtype} {shapes}', function, arrays)


def pad_call(random: Any, dtype: str) -> None:
    data_format = str(random.choice(FORMATS))
    shape = random.integers(2, 5, len(data_format))
    pairs = len(shape) - 2 + random.choice([0, 0, 0, 0, 1, 2])
    lowest = -1 if pairs == len(shape) - 2 and random.random() < 0.2 else 0
    pad = random.integers(lowest, 3, 2 * pairs).tolist()
    if pairs == len(shape) - 2 and random.random() < 0.2:
        pad = paddle.to_tensor(pad, 'int32')
    # Casting infinity or a huge float to an integer is undefined in C++.
    value = VALUES[random.integers(5 if 'int' in dtype else len(VALUES))]
    options = {'pad': pad, 'value': value, 'data_format': data_format}
    record(
        f'pad of {dtype} {shape} by {np.asarray(pad)}, {value}, {data_format}',
        functools.partial(paddle.nn.functional.pad, **options),
        [random.normal(0, 9, shape).astype(dtype)],
    )


for seed in range(CALLS):
    for call in (block_diag_call, pad_call):
        call(np.random.default_rng(seed), DTYPES[seed % len(DTYPES)])
Path(sys.argv[1]).write_text(json.dumps(results))
