"""The two C++ extensions, and the code that builds and loads them.

The extensions only make the package faster. A process that cannot use them
computes with Paddle's own ops instead, which is called the Python path.
"""

LINUX_ONLY = (
    'The C++ extensions are for Linux only. Everything else works without them.'
)


class ExtensionError(Exception):
    """An extension cannot be built or loaded.

    The message is for users. It says what went wrong, and what to do about it.
    """
