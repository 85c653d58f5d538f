"""The algorithms, on arguments that are checked already."""
