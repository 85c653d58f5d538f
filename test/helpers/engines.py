"""The ways in which Paddle can run a function: eagerly, compiled or served.

The tests call each such way an "engine". Every engine here has the signature
engine(function, arrays, declared), and returns a list of NumPy arrays.
`function` takes a list of tensors and returns a list of tensors. `arrays` holds
the inputs, and `declared` their shapes for the graph, with -1 for an unknown
size.
"""

import contextlib
import os
import tempfile

from support import example

import paddle
from paddle import inference, static


class Model(paddle.nn.Layer):
    """A layer around a function, so that the function can be compiled or saved.

    The layer returns the function's outputs plus one more, which only serves to
    put the parameter `spare` into the graph. Callers drop that last output.
    """

    def __init__(self, function):
        super().__init__()
        self.function = paddle.jit.not_to_static(function)
        # Add a parameter, because on Paddle 2.6 and 3.0 the predictor cannot
        # load a model that has none.
        self.spare = self.create_parameter([1])

    def forward(self, inputs):
        return [*self.function(inputs), paddle.sin(self.spare)]


def specs(arrays, declared):
    return [
        static.InputSpec(shape, array.dtype.name, f'x{i}')
        for i, (array, shape) in enumerate(zip(arrays, declared))
    ]


def feed(arrays):
    return {f'x{i}': array for i, array in enumerate(arrays)}


def eager(function, arrays, declared=None):
    return [x.numpy() for x in function(list(map(paddle.to_tensor, arrays)))]


def full_graph(function, arrays, declared):
    spec = [specs(arrays, declared)]
    model = paddle.jit.to_static(Model(function), spec, full_graph=True)
    return eager(model, arrays)[:-1]


def traced(function, arrays, declared):
    return eager(paddle.jit.to_static(function, full_graph=False), arrays)


def executor(function, arrays, declared):
    paddle.enable_static()
    try:
        main = static.Program()
        with static.program_guard(main, static.Program()):
            inputs = [
                static.data(spec.name, spec.shape, spec.dtype)
                for spec in specs(arrays, declared)
            ]
            outputs = function(inputs)
        return static.Executor().run(main, feed(arrays), outputs)
    finally:
        paddle.disable_static()


@contextlib.contextmanager
def saved(function, arrays, declared):
    """Save the function as a temporary model, and yield the model's path."""
    with tempfile.TemporaryDirectory() as folder:
        spec = [specs(arrays, declared)]
        paddle.jit.save(Model(function), f'{folder}/m', spec)
        yield f'{folder}/m'


def loaded(function, arrays, declared):
    with saved(function, arrays, declared) as path:
        layer = paddle.jit.load(path)
    fed = feed(arrays)
    used = [fed[spec.name] for spec in layer._input_spec()]
    return eager(lambda inputs: layer(*inputs), used)[:-1]


def predictor(function, arrays, declared):
    with saved(function, arrays, declared) as path:
        suffix = '.json' if os.path.exists(f'{path}.json') else '.pdmodel'
        config = inference.Config(path + suffix, f'{path}.pdiparams')
        config.disable_glog_info()
        server = inference.create_predictor(config)
    for name in server.get_input_names():
        server.get_input_handle(name).copy_from_cpu(feed(arrays)[name])
    server.run()
    names = server.get_output_names()[:-1]
    return [server.get_output_handle(name).copy_to_cpu() for name in names]


def onnx(function, arrays, declared):
    with saved(function, arrays, declared) as path:
        session = example('serve')['onnx_session'](path)
    fed = {x.name: feed(arrays)[x.name] for x in session.get_inputs()}
    return session.run(None, fed)[:-1]


# The engines that need nothing but Paddle itself.
PADDLES = eager, full_graph, traced, executor, loaded, predictor
