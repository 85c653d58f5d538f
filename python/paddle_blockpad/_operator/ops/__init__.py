"""Paddle's ops, wrapped to work for every dtype, in eager mode and in graphs.

Each wrapper works around a gap or a fault in Paddle. When a comment names a .md
file, it refers to a bug report in docs/upstream/bugs.
"""
