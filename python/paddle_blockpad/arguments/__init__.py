"""The call forms of the public names, and the checks on them."""
