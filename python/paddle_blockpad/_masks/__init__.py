"""block_diag_mask and block_diag_indices."""
