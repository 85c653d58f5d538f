"""An impossible output is refused at once."""

import pytest

from paddle_blockpad import block_diag_indices
from paddle_blockpad._masks import eager


def test_indices_are_refused_before_any_is_made(monkeypatch):
    monkeypatch.delattr(eager, 'indices_on_host')
    with pytest.raises(MemoryError):
        block_diag_indices([2 * 10**7])
