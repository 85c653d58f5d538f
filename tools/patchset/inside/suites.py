"""Run unittest modules, and write each failed test's traceback to a JSON file.

verify_patches.py runs this script on the patched copy of Paddle in COPY.

Usage: suites.py COPY OUTCOME.json MODULE...
"""

import importlib.util
import json
import sys
import unittest
import zlib  # noqa: F401  # Importing zlib after Paddle 2.6 can crash.
from pathlib import Path

import paddle

copy, outcome, *modules = sys.argv[1:]
if Path(copy).resolve() not in Path(paddle.__file__).resolve().parents:
    raise SystemExit(f'paddle is not the copy, but {paddle.__file__}')
if importlib.util.find_spec('paddle_blockpad') is not None:
    raise SystemExit('paddle_blockpad is importable, and could hide a fault')

# Import the modules ourselves, so that a broken import stops the script.
# unittest's loader would report it as a failing test instead, which could go
# unnoticed, because some tests are expected to fail.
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
