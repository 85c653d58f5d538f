"""Run inside a patched copy: check whose Paddle this is, then its examples."""

import doctest
import importlib.util
import sys
from pathlib import Path

import paddle

if Path(sys.argv[1]).resolve() not in Path(paddle.__file__).resolve().parents:
    raise SystemExit(f'paddle comes from {paddle.__file__}')
if importlib.util.find_spec('paddle_blockpad') is not None:
    raise SystemExit('paddle_blockpad can be imported')

runner = doctest.DocTestRunner()
layers = (paddle.nn.ZeroPad1D, paddle.nn.ZeroPad2D, paddle.nn.ZeroPad3D)
for api in (paddle.block_diag, paddle.sparse.block_diag, *layers):
    name = f'{api.__module__}.{api.__name__}'
    examples = doctest.DocTestParser().get_doctest(api.__doc__, {}, name, '', 0)
    failed, attempted = runner.run(examples)
    if failed or not attempted:
        raise SystemExit(f'{name}: {failed} of {attempted} examples failed')
