"""Run a saved Paddle model in Paddle's predictor or in ONNX Runtime.

    python docs/examples/serve.py (paddle | onnx) MODEL IN.npz OUT.npz

This script does not need paddle-blockpad. MODEL is the path that was given to
paddle.jit.save. The model runs once for each array in IN.npz, and the result is
stored in OUT.npz under the same name.

On the CPU, the predictor uses the oneDNN library by default, which can permute
the axes after a channels-last convolution. For a model that has one, turn
oneDNN off by calling `paddle_server(path, onednn=False)`.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

Server = Callable[..., np.ndarray]


def paddle_server(path: str, onednn: bool = True) -> Server:
    """Return a function that runs the model on one array in the predictor."""
    from paddle import inference

    # Paddle 3 saves the graph as a .json file, and Paddle 2.6 as a .pdmodel
    # file.
    suffix = 'json' if os.path.exists(f'{path}.json') else 'pdmodel'
    config = inference.Config(f'{path}.{suffix}', f'{path}.pdiparams')
    if not onednn:
        config.disable_mkldnn()
    predictor = inference.create_predictor(config)
    source = predictor.get_input_handle(predictor.get_input_names()[0])
    result = predictor.get_output_handle(predictor.get_output_names()[0])

    def run(x: np.ndarray) -> np.ndarray:
        source.copy_from_cpu(x)
        predictor.run()
        return result.copy_to_cpu()

    return run


def onnx_session(path: str) -> Any:
    """Export the model to ONNX, and return an ONNX Runtime session for it."""
    os.environ['ORT_DISABLE_TELEMETRY'] = '1'
    import onnxruntime
    import paddle2onnx

    # Pass optimize_tool=None, or paddle2onnx runs pip to install an optimizer.
    paddle2onnx.export(
        f'{path}.json',
        f'{path}.pdiparams',
        f'{path}.onnx',
        optimize_tool=None,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get('OMP_NUM_THREADS', 0))
    return onnxruntime.InferenceSession(f'{path}.onnx', options)


def onnx_server(path: str) -> Server:
    """Return a function that runs the model on arrays in ONNX Runtime."""
    session = onnx_session(path)
    names = [source.name for source in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays)))[0]


if __name__ == '__main__':
    runtime, model, inputs, outputs = sys.argv[1:]
    server = {'paddle': paddle_server, 'onnx': onnx_server}[runtime](model)
    np.savez(outputs, **{k: server(x) for k, x in np.load(inputs).items()})
