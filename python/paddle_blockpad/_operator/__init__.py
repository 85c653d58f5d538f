"""BlockDiag: how it holds its blocks, and computes on them."""
