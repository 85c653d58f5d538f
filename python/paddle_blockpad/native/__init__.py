"""The optional C++ kernel: its build, loading and use."""
