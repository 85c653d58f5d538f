"""Serve a saved Paddle model. This does not need paddle-blockpad.

    python docs/examples/serve.py (paddle | onnx) MODEL IN.npz OUT.npz

Each array of IN.npz is one input, and OUT.npz gets its result by the same name.
A model with channels-last convolutions needs `paddle_server(path, False)`.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

Server = Callable[..., np.ndarray]


def paddle_server(path: str, onednn: bool = True) -> Server:
    from paddle import inference

    # Paddle 2.6 saves its programs as .pdmodel.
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
    os.environ['ORT_DISABLE_TELEMETRY'] = '1'
    import onnxruntime
    import paddle2onnx

    # By default paddle2onnx runs pip to fetch an optimiser.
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
    session = onnx_session(path)
    names = [source.name for source in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays)))[0]


if __name__ == '__main__':
    runtime, model, inputs, outputs = sys.argv[1:]
    server = {'paddle': paddle_server, 'onnx': onnx_server}[runtime](model)
    np.savez(outputs, **{k: server(x) for k, x in np.load(inputs).items()})
