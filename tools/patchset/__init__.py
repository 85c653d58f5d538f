"""Code that tools/edit_patches.py and tools/verify_patches.py share."""
