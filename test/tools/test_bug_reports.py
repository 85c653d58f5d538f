"""The reports' scripts on stock Paddle: each fails as its report says."""

import re

import pytest
from support import ROOT, paddle_fault, python


class Reproduced(Exception):
    pass


def report(name):
    text = (ROOT / 'docs/upstream/bugs' / f'{name}.md').read_text('utf-8')
    releases = re.search(r'Releases:\*\* (.*)', text)[1].split(', ')
    script = re.search(r'```python\n(.*?)```', text, re.S)[1]
    quoted = re.findall('`(.*?)`', re.search(r'Got:\*\* (.*)', text)[1])
    mark = paddle_fault(*releases, raises=Reproduced, reason='see the report')
    return pytest.param(script, quoted, marks=mark, id=name)


# The faults of the other reports come and go, or may depend on the processor.
NAMES = 'pad', 'pad3d', 'layout', 'lost-scale', 'empty-concat'
NAMES += ('lost-unsqueeze',)
NAMES = [*(f'onednn-{name}' for name in NAMES), 'distributed-concat']
NAMES += 'pad-second-derivative', 'one-sided-backward', 'eigvals-nan'
NAMES += 'matmul-batch-rank', 'integer-matmul'
NAMES += 'eigh-batch-gradient', 'complex-second-derivative'
NAMES += ('concat-second-derivative',)


@pytest.mark.parametrize(('script', 'quoted'), list(map(report, NAMES)))
def test_report(script, quoted, tmp_path, without_package):
    # Paddle 2.6 can crash for another reason unless zlib is loaded first.
    (tmp_path / 'report.py').write_text(f'import zlib\n{script}')
    result = python('report.py', cwd=tmp_path, env=without_package, status=None)
    if result.returncode:
        crashed, output = result.returncode < 0, result.stdout + result.stderr
        assert crashed or quoted[-1] in output, output
        raise Reproduced
