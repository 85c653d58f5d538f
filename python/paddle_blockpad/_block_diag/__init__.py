"""The implementation of block_diag and sparse_block_diag.

Start reading at dispatch.py, which chooses among the other modules.
"""
