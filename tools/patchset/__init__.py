"""The parts of tools/make_patches.py and tools/verify_patches.py."""
