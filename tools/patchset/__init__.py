"""The parts of tools/edit_patches.py and tools/verify_patches.py."""
