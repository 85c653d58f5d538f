"""Old module paths, kept so that pickles from earlier versions still load.

Pickle finds a function by its module and name, and pickles of format 1 name
`paddle_blockpad.ops.sparse`. See "Stored formats" in docs/design.md.
"""
