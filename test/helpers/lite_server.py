"""Run a saved model in Paddle Lite.

    python lite_server.py MODEL IN.npy OUT.npy

This is a separate script because Paddle Lite has its own Python environment, in
which Paddle is not installed.
"""

import sys

import numpy as np
from paddlelite import lite

model, source, result = sys.argv[1:]
config = lite.CxxConfig()
config.set_model_file(f'{model}.pdmodel')
config.set_param_file(f'{model}.pdiparams')
targets = lite.TargetType.X86, lite.TargetType.Host
config.set_valid_places(
    [lite.Place(target, lite.PrecisionType.FP32) for target in targets]
)
predictor = lite.create_paddle_predictor(config)
predictor.get_input(0).from_numpy(np.load(source))
predictor.run()
np.save(result, predictor.get_output(0).numpy())
