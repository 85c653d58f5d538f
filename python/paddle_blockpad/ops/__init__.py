"""Pickles of format 1 name a module in this package."""
