"""Helpers that compare Paddle tensors with NumPy arrays exactly, in any dtype.

NumPy has no bfloat16. So, as in Paddle, a uint16 array holds the bits of
bfloat16 values.
"""

import os
import tempfile
import unittest

import numpy as np

import paddle

# to_static runs a function eagerly if it has fewer ops than MIN_GRAPH_SIZE. Set
# that to 0, or the tests of small graphs would compile nothing.
os.environ['MIN_GRAPH_SIZE'] = '0'

FLOATING = (
    'float16',
    'bfloat16',
    'float32',
    'float64',
    'complex64',
    'complex128',
)
DTYPES = ('bool', 'uint8', 'int8', 'int16', 'int32', 'int64', *FLOATING)

_random = np.random.default_rng(0)


def sample(shape, dtype='float32'):
    """Return an array of small random whole numbers.

    Sums of such numbers are exact in every dtype, so tests need no tolerance.
    """
    values = np.asarray(_random.integers(1, 10, tuple(shape)))
    if dtype == 'bfloat16':
        return np.asarray(values.astype('float32').view('uint32') >> 16, 'u2')
    if dtype == 'bool':
        return np.asarray(values > 2)
    if dtype.startswith('complex'):
        values = values + 1j * (10 - values)
    return np.asarray(values, dtype)


def to_paddle(array, place=None, stop_gradient=True):
    array = np.asarray(array)
    return paddle.to_tensor(array, place=place, stop_gradient=stop_gradient)


def dtype_of(x):
    name = paddle.base.data_feeder.convert_dtype(x.dtype)
    return 'bfloat16' if name == 'uint16' else name


def to_numpy(x):
    """Return x as a NumPy array, with bfloat16 widened to float32."""
    array = np.asarray(x.numpy() if isinstance(x, paddle.Tensor) else x)
    if array.dtype == 'uint16':
        return np.asarray(array.astype('u4') << 16, 'u4').view('float32')
    return array


def predict(path, arrays, onednn=False):
    """Run a saved model in the predictor, and return its first output.

    After install(), the predictor turns oneDNN off for some models. Pass
    onednn=True to enable it explicitly, as it would be on a server that does
    not have this package.
    """
    suffix = '.json' if os.path.exists(path + '.json') else '.pdmodel'
    config = paddle.inference.Config(path + suffix, path + '.pdiparams')
    config.disable_glog_info()
    if onednn:
        config.enable_mkldnn()
    predictor = paddle.inference.create_predictor(config)
    for name, array in zip(predictor.get_input_names(), arrays):
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    output = predictor.get_output_handle(predictor.get_output_names()[0])
    return output.copy_to_cpu()


class Net(paddle.nn.Layer):
    def __init__(self, *layers):
        super().__init__()
        self.layers = paddle.nn.Sequential(*layers)

    def forward(self, x):
        return self.layers(x)


class TensorCase(unittest.TestCase):
    def setUp(self):
        paddle.disable_static()
        self.addCleanup(paddle.disable_static)

    def places(self):
        if paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count():
            return [paddle.CPUPlace(), paddle.CUDAPlace(0)]
        return [paddle.CPUPlace()]

    def assert_same(self, actual, expected):
        """Assert that both have the same shape, dtype and bits."""
        if isinstance(actual, paddle.Tensor):
            actual = actual.numpy()
        np.testing.assert_array_equal(actual, expected)
        self.assertEqual(actual.shape, expected.shape)
        self.assertEqual(actual.dtype, expected.dtype)
        self.assertEqual(actual.tobytes(), expected.tobytes())

    def run_static(self, function, arrays, shapes=None, place=None):
        """Run `function` in a static graph, and return (declared shape, value).

        The declared shape is the one that the graph infers for the output.
        `shapes` declares the shapes of the inputs, with -1 for an unknown size.
        """
        shapes = shapes or [array.shape for array in arrays]
        feed = {f'x{i}': array for i, array in enumerate(arrays)}
        paddle.enable_static()
        try:
            main = paddle.static.Program()
            with paddle.static.program_guard(main, paddle.static.Program()):
                inputs = [
                    paddle.static.data(name, list(shape), array.dtype.name)
                    for (name, array), shape in zip(feed.items(), shapes)
                ]
                out = function(*inputs)
                executor = paddle.static.Executor(place or paddle.CPUPlace())
                (value,) = executor.run(main, feed=feed, fetch_list=[out])
            return list(out.shape), value
        finally:
            paddle.disable_static()

    def save(self, layer, shapes):
        """Save a layer that has float32 inputs, and return the model's path."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        path = os.path.join(folder.name, 'model')
        specs = [paddle.static.InputSpec(shape) for shape in shapes]
        static = paddle.jit.to_static(layer, input_spec=specs, full_graph=True)
        paddle.jit.save(static, path)
        return path
