import os

import paddle_blockpad

os.environ['MIN_GRAPH_SIZE'] = '0'
paddle_blockpad.install()
