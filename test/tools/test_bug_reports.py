"""Check that each bug report's script fails on stock Paddle as it describes."""

import re

import pytest
from support import ROOT, paddle_fault

REPORTS = ROOT / 'docs' / 'upstream' / 'bugs'


class Reproduced(Exception):
    """The script failed in the way that its report describes."""


def report(name):
    """Return a test case that is expected to fail on the report's releases."""
    text = (REPORTS / f'{name}.md').read_text('utf-8')
    releases = re.search(r'Releases:\*\* (.*)', text)[1].split(', ')
    script = re.search(r'```python\n(.*?)```', text, re.S)[1]
    quoted = re.findall('`(.*?)`', re.search(r'Got:\*\* (.*)', text)[1])
    mark = paddle_fault(*releases, raises=Reproduced, reason='see the report')
    return pytest.param(script, quoted, marks=mark, id=name)


# These reports are not run. The first two faults occur only in some runs or on
# some processors, and the third script needs paddle2onnx. Whether the fourth
# fault occurs may depend on the processor too.
NOT_RUN = {
    'freed-values',
    'onednn-matmul-transpose',
    'paddle2onnx-double-attribute',
    'onednn-divide',
}
NAMES = sorted({path.stem for path in REPORTS.glob('*.md')} - NOT_RUN)


@pytest.mark.parametrize(('script', 'quoted'), list(map(report, NAMES)))
def test_report(script, quoted, tmp_path, users):
    (tmp_path / 'report.py').write_text(script)
    # The result is a traceback, None after a crash, or [] after a success.
    result = users.call('stock', False, 'script', tmp_path / 'report.py')
    if result != []:
        assert result is None or quoted[-1] in result, result
        raise Reproduced
