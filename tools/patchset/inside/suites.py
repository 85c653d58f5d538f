"""Run inside a patched copy: unittest modules, with the outcome as JSON.

Usage: suites.py COPY OUTCOME.json MODULE...
"""

import importlib.util
import json
import sys
import unittest
import zlib  # noqa: F401  # Loaded after Paddle 2.6, it can crash.
from pathlib import Path

import paddle

copy, outcome, *modules = sys.argv[1:]
if Path(copy).resolve() not in Path(paddle.__file__).resolve().parents:
    raise SystemExit(f'paddle comes from {paddle.__file__}')
if importlib.util.find_spec('paddle_blockpad') is not None:
    raise SystemExit('paddle_blockpad can be imported')

# Imported here, so that a broken import is never taken for a failing test.
load = unittest.defaultTestLoader.loadTestsFromModule
suite = unittest.TestSuite(load(importlib.import_module(m)) for m in modules)
if not suite.countTestCases():
    raise SystemExit(f'there is no test in {modules}')
result = unittest.TestResult()
suite.run(result)
failed = {
    test.id().split(' ')[0]: traceback
    for test, traceback in result.failures + result.errors
}
Path(outcome).write_text(json.dumps(failed))
