"""Run the docstring examples of the named APIs, and fail if one has none.

verify_patches.py runs this script on a patched copy of Paddle.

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
