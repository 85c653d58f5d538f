"""The generator's guards. `make verify` tests what it generates."""

import pytest
from make_patches import stale_files
from patchset.base import PATCHES, SERIES, Failure
from patchset.source import Source

from paddle_blockpad.wiring import TESTED_RELEASES

TEXT = 'import paddle\n\n\n@wrap\ndef max():\n    pass\n'


def test_an_unexpected_shape_names_the_place():
    source = Source('python/paddle/x.py', TEXT)
    assert source.definition('max') == '@wrap\ndef max():\n    pass\n'
    with pytest.raises(Failure, match=r'x\.py: .* definition of block_diag'):
        source.definition('block_diag')
    with pytest.raises(Failure, match=r"x\.py: expected 'pa' once, found 2"):
        source.replace('pa', '')
    with pytest.raises(Failure, match=r'x\.py: already defines max'):
        source.check_room_for(Source('', 'y = max(1, 2)'), set())


def test_changed_missing_and_orphaned_patches_are_stale(tmp_path):
    old, new = tmp_path / 'old', tmp_path / 'new'
    for folder, files in (
        (old, {'same': 'a', 'changed': 'a', 'orphaned': 'a'}),
        (new, {'same': 'a', 'changed': 'b', 'missing': 'a'}),
    ):
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
    assert stale_files(old, new) == ['changed', 'missing', 'orphaned']


def test_three_patches_for_each_tested_release():
    assert tuple(r for rs in SERIES.values() for r in rs) == TESTED_RELEASES
    for series in SERIES:
        texts = [
            p.read_text('utf-8') for p in PATCHES.glob(f'{series}/*.patch')
        ]
        assert len(texts) == 3
        assert not any('blockpad' in text.lower() for text in texts)
