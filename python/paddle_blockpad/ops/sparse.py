"""The old import path of sparse_block_diag, which old pickles still name."""

from ..functions import sparse_block_diag as sparse_block_diag
