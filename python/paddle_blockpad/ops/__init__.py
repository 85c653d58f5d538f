"""Old module paths, kept so that pickles from earlier versions still load.

Pickle finds a function by its module and name. Pickles from an earlier version
of this package name the module `paddle_blockpad.ops.sparse`. docs/design.md
calls those pickles "format 1", under "Stored formats".
"""
