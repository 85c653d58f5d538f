"""Pickles of format 1 look for sparse_block_diag here."""

from ..functions import sparse_block_diag as sparse_block_diag
