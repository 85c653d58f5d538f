"""The implementation of BlockDiag: how it stores blocks, and computes."""
