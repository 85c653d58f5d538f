"""Make many seeded calls of block_diag and the pads, and record their results.

verify_patches.py runs this script before and after each commit, to find results
that the commit changes. The output is a JSON object that maps the name of each
call to a digest of its result. A call that raises is left out, and so is a
gradient that is None.

Some commits change a call's result on purpose. To allow that, the call's name
starts with a phrase in square brackets:

    [Pairs now always run from the last axis] ZeroPad2D of ...

Only a commit whose message contains the phrase may change this call's result.

Usage: random_calls.py OUTPUT.json
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import json
import sys
import tempfile
import zlib  # noqa: F401  # Importing zlib after Paddle 2.6 can crash.
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import paddle
import paddle.distributed as dist

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

CALLS = 300
DTYPES = 'bool uint8 int8 int16 int32 int64 float16 float32 float64'.split()
DTYPES += ['float32', 'complex64', 'complex128']
FORMATS = 'NCL', 'NLC', 'NCHW', 'NHWC', 'NCDHW', 'NDHWC'
VALUES = 0, 0.0, -0.0, 0.1, -3, 1e10 + 1, float('-inf'), float('nan')
MODELS = '.json', '.pdmodel'
F = paddle.nn.functional
results: dict[str, str] = {}


def digest(x: Any) -> str:
    """Return the dtype and the shape of x, and a hash of its bits."""
    array = np.asarray(x)
    bits = hashlib.sha256(array.tobytes()).hexdigest()[:16]
    return f'{array.dtype} {array.shape} {bits}'


def record(name: str, function: Callable[..., Any], arrays: list[Any]) -> None:
    """Record a call's result, and its gradients for float or complex inputs.

    For float64 inputs, also record a second derivative.
    """
    trainable = arrays[0].dtype.kind in 'fc'
    inputs = [paddle.to_tensor(a, stop_gradient=not trainable) for a in arrays]
    with contextlib.suppress(Exception):
        out = function(*inputs)
        results[name] = digest(out.numpy())
        if not (trainable and out.size):
            return
        array = np.arange(out.size).reshape(out.shape) % 7
        seed = paddle.to_tensor(array.astype(arrays[0].dtype))
        out.backward(seed, retain_graph=True)
        for i, x in enumerate(inputs):
            if x.grad is not None:
                results[f'{name}, gradient {i}'] = digest(x.grad.numpy())
        if seed.dtype == paddle.float64 and all(a.size for a in arrays):
            seed.stop_gradient = False
            firsts = paddle.grad(out * out, inputs, seed, create_graph=True)
            paddle.add_n([first.sum() for first in firsts]).backward()
            results[f'{name}, second derivative'] = digest(seed.grad.numpy())


def listed(*blocks: Any) -> Any:
    return paddle.block_diag(blocks)


def generated(*blocks: Any) -> Any:
    return paddle.block_diag(block for block in blocks)


def unlisted(*blocks: Any) -> Any:
    return paddle.block_diag(*blocks)


def block_diag_call(random: Any, dtype: str) -> None:
    shapes = [
        random.integers(0, 5, random.integers(0, 3)).tolist()
        for _ in range(random.integers(1, 6))
    ]
    function, phrase = random.choice([listed, listed, generated]), ''
    if random.random() < 0.3:
        ranks = random.integers(1, 4, random.choice([1, 1, 2]))
        shapes = [random.integers(1, 4, rank).tolist() for rank in ranks]
        function = unlisted
        if len(ranks) == 2:
            phrase = '[B was taken for the name] '
        elif ranks[0] < 3:
            phrase = '[A lone tensor of up to two axes is now one block] '
    arrays = [np.asarray(random.normal(0, 9, s)).astype(dtype) for s in shapes]
    record(f'{phrase}{function.__name__} of {dtype} {shapes}', function, arrays)


def pad_call(random: Any, dtype: str) -> None:
    data_format = str(random.choice(FORMATS))
    shape = random.integers(2, 5, len(data_format))
    pairs = len(shape) - 2 + random.choice([0, 0, 0, 0, 1, 2])
    usual = pairs == len(shape) - 2
    lowest = -1 if usual and random.random() < 0.3 else 0
    amounts = random.integers(lowest, 3, 2 * pairs).tolist()
    forms = [list, tuple, iter, lambda a: paddle.to_tensor(a, 'int32')]
    form = random.integers(4 if usual else 2)
    # For an integer dtype, use only the first five values, because casting
    # infinity, NaN or a huge float to an integer is undefined in C++.
    value = VALUES[random.integers(5 if 'int' in dtype else len(VALUES))]
    arrays = [random.normal(0, 9, shape).astype(dtype)]
    name = f'{dtype} {shape} by {amounts} in form {form}, {data_format}'
    record(
        f'pad of {name}, {value}',
        lambda x: F.pad(
            x, forms[form](amounts), 'constant', value, data_format
        ),
        arrays,
    )
    layer = f'ZeroPad{len(shape) - 2}D'
    phrase = '' if usual else '[Pairs now always run from the last axis] '
    if forms[form] is not iter:
        record(
            f'{phrase}{layer} of {name}',
            lambda x: getattr(paddle.nn, layer)(
                forms[form](amounts), data_format
            )(x),
            arrays,
        )


# Each of these functions takes a tensor of shape (2, 2, 2, 2).
UNDER_AUTO_CAST: dict[str, Any] = {
    'block_diag': lambda x: listed(x[0, 0], x[0, 1]),
    'block_diag of a product': lambda x: listed(x[0, 0] @ x[0, 0], x[0, 1]),
    'block_diag of a stack': lambda x: unlisted(x[0]),
    'pad': lambda x: F.pad(x, [1, 0, 0, 1]),
    'ZeroPad2D': lambda x: paddle.nn.ZeroPad2D([1, 0, 0, 1])(x),
}


@contextlib.contextmanager
def eager_auto_cast(level: str, promote: bool, black: str) -> Iterator[None]:
    """Turn mixed precision on in eager mode, as auto_cast does on a GPU.

    `black` names an op to keep in float32 (auto_cast's "black list").

    auto_cast turns itself off on the CPU, so this function sets the fields of
    Paddle's tracer directly. Even then, Paddle casts only distributed tensors
    on the CPU, so the caller's inputs must be distributed tensors.
    """
    tracer = paddle.base.framework._dygraph_tracer()
    tracer._amp_level = getattr(paddle.base.core.AmpLevel, level)
    tracer._amp_dtype, tracer._use_promote = 'bfloat16', promote
    tracer._set_amp_op_list({'matmul', 'matmul_v2'}, {black})
    try:
        yield
    finally:
        tracer._amp_level = paddle.base.core.AmpLevel.O0


def sharded(array: Any, dtype: str, placement: Any) -> Any:
    mesh = dist.ProcessMesh([0], dim_names=['x'])
    x = paddle.to_tensor(array).astype(dtype)
    x.stop_gradient = False
    return dist.shard_tensor(x, mesh, [placement], stop_gradient=False)


def auto_cast_call(
    name: str, dtype: str, level: str, promote: bool, black: str
) -> None:
    """Record a call under auto_cast. `black` is an op to keep in float32."""
    function = UNDER_AUTO_CAST[name]
    array = np.arange(16, dtype='float32').reshape(2, 2, 2, 2) % 5
    name = f'{name} of {dtype} at {level}, {promote=}, {black=}'
    if name.startswith('block_diag') and black == 'concat':
        name = f'[even if concat is on the black list] {name}'
    with contextlib.suppress(Exception):
        x = sharded(array, dtype, dist.Replicate())
        with eager_auto_cast(level, promote, black):
            out = function(x)
        results[f'{name}, eager'] = digest(out.numpy())
    paddle.enable_static()
    program = paddle.static.Program()
    with contextlib.suppress(Exception), paddle.static.program_guard(program):
        x = paddle.static.data('x', array.shape).astype(dtype)
        with paddle.amp.auto_cast(
            True, None, {black}, level, 'bfloat16', promote
        ):
            out = function(x)
        run = functools.partial(paddle.static.Executor().run, feed={'x': array})
        (value,) = run(program, fetch_list=[out.astype('float32')])
        results[f'{name}, static'] = f'{out.dtype} {digest(value)}'
    paddle.disable_static()


def derivative_calls(name: str, function: Callable[[Any], Any]) -> None:
    """Record a Hessian, and derivatives of order 2 to 4, through `function`.

    A derivative that raises an exception is not recorded.
    """
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    with contextlib.suppress(Exception):
        hessian = paddle.autograd.hessian((function(x) ** 3).sum(), x)
        results[f'{name}, hessian'] = digest(hessian[:].numpy())
    for order in (2, 3, 4):
        with contextlib.suppress(Exception):
            y = function(x) ** 5
            for left in range(order, 0, -1):
                (y,) = paddle.grad(y, x, create_graph=left > 1)
            results[f'{name}, derivative {order}'] = digest(y.numpy())


class Served(paddle.nn.Layer):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function
        two = paddle.nn.initializer.Constant(2)
        self.weight = self.create_parameter([2, 2], default_initializer=two)

    def forward(self, x: Any) -> Any:
        return self.function(self.weight, x), paddle.shape(x)


def served_call(name: str, function: Callable[..., Any], shape: Any) -> None:
    """Save `function` as a model, and record what Paddle's predictor returns.

    An exception is ignored, but a crash in the predictor ends this script.
    """
    array = np.arange(np.prod(shape), dtype='float32').reshape(shape)
    with (
        contextlib.suppress(Exception),
        tempfile.TemporaryDirectory() as folder,
    ):
        spec = paddle.static.InputSpec(shape)
        paddle.jit.save(Served(function), f'{folder}/m', [spec])
        (model,) = (p for p in Path(folder).iterdir() if p.suffix in MODELS)
        config = paddle.inference.Config(str(model), f'{folder}/m.pdiparams')
        server = paddle.inference.create_predictor(config)
        server.get_input_handle('x').copy_from_cpu(array)
        server.run()
        out = server.get_output_handle(server.get_output_names()[0])
        results[f'{name} of {shape}, served'] = digest(out.copy_to_cpu())


def weight_last(weight: Any, x: Any) -> Any:
    return paddle.block_diag([x, x, weight])


def weight_first(weight: Any, x: Any) -> Any:
    return paddle.block_diag([weight, x])


def padded(weight: Any, x: Any) -> Any:
    return F.pad(x @ weight, [1, 0, 0, 2], value=0.5)


derivative_calls('one block', listed)
derivative_calls('two blocks', lambda x: listed(x, x))
derivative_calls('beside a constant', lambda x: listed(x, paddle.ones([1])))
derivative_calls('beside an empty block', lambda x: listed(x, paddle.ones([0])))
derivative_calls('pad', lambda x: F.pad(x.reshape([1, 1, 1, 2]), [1, 0, 0, 1]))
for shape in ((0, 2), (3, 1), (2,)):
    for join in (weight_first, weight_last):
        served_call(join.__name__, join, shape)
served_call('pad', padded, (1, 2, 3, 2))
for seed in range(CALLS):
    for call in (block_diag_call, pad_call):
        call(np.random.default_rng(seed), DTYPES[seed % len(DTYPES)])
for case in itertools.product(
    UNDER_AUTO_CAST,
    ['float32', 'bfloat16'],
    ['O1', 'O2'],
    [True, False],
    ['', 'pad3d', 'pad', 'concat'],
):
    auto_cast_call(*case)
for name, function in UNDER_AUTO_CAST.items():
    with contextlib.suppress(Exception):
        out = function(sharded(np.ones([2] * 4), 'float32', dist.Shard(0)))
        results[f'{name}, sharded'] = digest(out.numpy())
        results[f'{name}, placements'] = str(out.placements)
Path(sys.argv[1]).write_text(json.dumps(results))
