"""Old module paths, kept so that pickles from earlier versions still load.

Pickle finds a function by its module and name, and pickles that an earlier
version of this package wrote refer to `paddle_blockpad.ops.sparse`. They are
"format 1" under "Stored formats" in docs/design.md.
"""
