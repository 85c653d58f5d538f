"""Paddle's ops, wrapped to work for every dtype, in eager mode and in graphs.

Each wrapper works around a gap or a fault in Paddle. A file name in a comment
is that of a bug report in docs/upstream/bugs.
"""
