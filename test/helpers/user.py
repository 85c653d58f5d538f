"""Train, save and serve the networks of programs.py, with default settings.

differential.py starts this script, and sends it pickled calls of the functions
below on stdin. The script makes each call in a forked process, so that it can
report a crash and carry on. It writes the pickled results to stdout.

The script does not import paddle_blockpad. It is started through
`paddle-blockpad run` to test the package, and directly to test stock Paddle.
"""

import gc
import os
import pickle
import runpy
import signal
import sys
import traceback
from pathlib import Path

from programs import declared_shape, example_input, network

import paddle
from paddle import static

SERVE = runpy.run_path(
    str(Path(__file__).parents[2] / 'docs/examples/serve.py')
)


def _step(net, name):
    """Return the network's output and, unless that is integer, x's gradient."""
    x = paddle.to_tensor(example_input(name), stop_gradient=False)
    out = net(x)
    if 'int' in str(out.dtype):
        return [out.numpy()]
    (out * out).backward()
    return [out.numpy(), x.grad.numpy()]


def eager(name, unknown=''):
    return _step(network(name), name)


def traced(name, unknown):
    return _step(paddle.jit.to_static(network(name), full_graph=False), name)


def evaluated(name, unknown):
    net = network(name)
    net.eval()
    return _step(paddle.jit.to_static(net), name)


def compiled(name, unknown):
    spec = [static.InputSpec(declared_shape(name, unknown))]
    net = paddle.jit.to_static(network(name), spec, full_graph=True)
    return _step(net, name)


def static_graph(name, unknown):
    paddle.enable_static()
    x = static.data('x', declared_shape(name, unknown))
    x.stop_gradient = False
    outs = [network(name)(x)]
    if 'int' not in str(outs[0].dtype).lower():
        outs += static.gradients(outs[0] * outs[0], x)
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor.run(feed={'x': example_input(name)}, fetch_list=outs)


def save(name, unknown, path):
    spec = [static.InputSpec(declared_shape(name, unknown))]
    paddle.jit.save(network(name), path, spec)
    return []


def serve(name, runtime, path):
    if runtime == 'jit.load':
        x = paddle.to_tensor(example_input(name))
        return [paddle.jit.load(path)(x).numpy()]
    return [SERVE[f'{runtime}_server'](path)(example_input(name))]


def script(path):
    """Run a Python script in its own folder."""
    os.chdir(path.parent)
    runpy.run_path(str(path), run_name='__main__')
    return []


def _call_in_fork(function, *arguments):
    """Call the function of this name in a fork, and return its pickled result.

    The result is the traceback as a string if the function raises, and None if
    the process crashes.
    """
    source, sink = os.pipe()
    if (child := os.fork()) == 0:
        # Paddle's crash handler can hang when the heap is corrupted.
        paddle.disable_signal_handler()
        signal.alarm(60)
        try:
            result = globals()[function](*arguments)
        except BaseException:
            result = traceback.format_exc()
        with open(sink, 'wb') as pipe:
            pickle.dump(result, pipe)
        os._exit(0)
    os.close(sink)
    with open(source, 'rb') as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return answer or pickle.dumps(None)


def _warm_up():
    """Do Paddle's slow one-time work here, so that no fork has to repeat it.

    This builds a graph but does not run it, because running starts threads, and
    a fork does not inherit threads.
    """
    spec = [static.InputSpec([1] * 4)]
    net = paddle.nn.Sequential(paddle.nn.ZeroPad2D([1] * 4))
    _ = paddle.jit.to_static(net, spec, full_graph=True).forward.main_program
    gc.freeze()


if __name__ == '__main__':
    answers = open(os.dup(1), 'wb')
    # Redirect stdout to stderr, so that Paddle's prints cannot corrupt the
    # results.
    os.dup2(2, 1)
    _warm_up()
    while sys.stdin.buffer.peek(1):
        answers.write(_call_in_fork(*pickle.load(sys.stdin.buffer)))
        answers.flush()
