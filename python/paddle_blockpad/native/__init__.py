"""The two C++ extensions: their build, loading and use."""

LINUX_ONLY = 'the kernel is for Linux only, and all else works without it'
