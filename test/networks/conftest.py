import os

import numpy as np
import pytest
from support import EXAMPLES, python

os.environ['DDE_BACKEND'] = 'paddle'


@pytest.fixture
def serve(tmp_path, without_package):
    """Run a saved model on arrays, in a process without this package."""

    def run(runtime, model, arrays):
        if runtime == 'onnx':  # Where this cannot work, let it say why.
            import paddle2onnx  # noqa: F401
        files = tmp_path / 'in.npz', tmp_path / 'out.npz'
        np.savez(files[0], *arrays)
        script = EXAMPLES / 'serve.py'
        python(script, runtime, model, *files, env=without_package)
        return list(np.load(files[1]).values())

    return run
