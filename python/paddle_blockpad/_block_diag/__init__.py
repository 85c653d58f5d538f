"""block_diag, with a dense or a sparse result."""
