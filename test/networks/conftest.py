import os

import numpy as np
import pytest
from support import EXAMPLES, python

os.environ['DDE_BACKEND'] = 'paddle'


@pytest.fixture
def serve(tmp_path, without_package):
    """Run a saved model on arrays, in a process without this package."""

    def run(runtime, model, arrays):
        if runtime == 'onnx':
            # If paddle2onnx cannot be imported, raise its own error here. In
            # the subprocess, the error would only show as a bad exit status.
            import paddle2onnx  # noqa: F401
        files = tmp_path / 'in.npz', tmp_path / 'out.npz'
        np.savez(files[0], *arrays)
        script = EXAMPLES / 'serve.py'
        python(script, runtime, model, *files, env=without_package)
        return list(np.load(files[1]).values())

    return run
