"""Paddle's ops as BlockDiag needs them: for any dtype and mode, and right."""
