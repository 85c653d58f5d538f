"""Code that uses the package passes a type checker."""

import re

from support import ROOT, python

import paddle


def test_the_manuals_typed_example_checks(tmp_path):
    page = (ROOT / 'docs/api.md').read_text('utf-8')
    (code,) = re.findall(r'## Typed code.*?```python\n(.*?)```', page, re.S)
    wrong = 'block_diag(paddle.ones([1]), batched="yes")\n'
    (tmp_path / 'typed.py').write_text(code + wrong)
    options = {'cwd': tmp_path, 'env': {'MYPYPATH': str(ROOT / 'python')}}
    flags = '--follow-imports=silent', '--ignore-missing-imports'
    # Keep mypy's cache between runs, because mypy takes long to read Paddle.
    flags += (f'--cache-dir={ROOT}/build/typing-{paddle.__version__}',)
    report = python(
        '-m', 'mypy', *flags, 'typed.py', status=1, **options
    ).stdout
    lines = re.findall(r'typed.py:(\d+): error', report)
    assert set(lines) == {str(code.count('\n') + 1)}
