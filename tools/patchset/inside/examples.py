"""Run inside a patched copy: the examples in the docstrings that it adds.

Usage: examples.py NAME...
"""

import doctest
import pkgutil
import sys

runner = doctest.DocTestRunner()
for name in sys.argv[1:]:
    text = pkgutil.resolve_name(name).__doc__
    examples = doctest.DocTestParser().get_doctest(text, {}, name, '', 0)
    failed, attempted = runner.run(examples)
    if failed or not attempted:
        raise SystemExit(f'{name}: {failed} of {attempted} examples failed')
