"""The optional C++ kernel for block_diag: its build, loading and use."""
