"""The implementation of block_diag_mask and block_diag_indices.

Each item of a batch holds several sequences, packed end to end. The item's mask
has one block for each sequence. In this folder, rows[b][i] is the height of
block i in batch item b, which is its number of queries. keys[b][i] is the width
of that block, which is its number of keys.

If an item's sequences are shorter in total than the mask, the positions left
over at the end are called the "filler". They form one more block of the mask.
For example, lengths [2, 1] in a mask of size 5 leave a filler of length 2.
"""
