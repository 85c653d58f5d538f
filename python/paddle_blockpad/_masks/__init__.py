"""The implementation of block_diag_mask and block_diag_indices.

Several sequences are packed end to end into each row of a batch. In this
folder, `rows` holds one list of sequence lengths for each such row. Those
lengths count queries, and so are the heights of the mask's blocks. `keys` holds
the widths of the blocks in the same form.

If a row's lengths add up to less than the size of the mask, the positions left
over at the end are called the "filler". They form one more block of the mask.
For example, lengths [2, 1] in a mask of size 5 leave a filler of length 2.
"""
