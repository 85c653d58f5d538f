"""The implementation of block_diag_mask and block_diag_indices.

Several sequences are packed end to end into each row of a batch. In this
folder, `rows` holds one list of sequence lengths for each such row. Those
lengths count queries, and so are the heights of the mask's blocks. `keys` holds
the widths of the blocks in the same form.

The "filler" is the positions that remain after a row's last sequence. It forms
one more block of the mask.
"""
