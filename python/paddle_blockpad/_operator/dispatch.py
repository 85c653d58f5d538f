"""Choose the backend for one call: the C++ extension, or Paddle's ops.

A backend is one of the modules on_extension and on_paddle. Both have the
functions below, and trust that the caller has checked the sizes. A `storage`
holds the blocks of one BlockDiag, and M is the matrix that those blocks form.

times(storage, x, on_rows)
    Return M @ x, or x @ M.T if `on_rows`.
solve(storage, b, upper)
    Return the x with M @ x == b. If `upper` is True or False, treat M as upper
    or lower triangular.
blockwise(method, storages, *options)
    Apply a method of rules.Matrices, such as 'inverse', to every block. A
    method with two operands takes two storages, whose blocks must be grouped in
    the same way (see grouping.py). Return one tensor for each group of blocks.
slogdet(storage), diagonal(storage)
    Return what the methods of BlockDiag with these names return.
group_tensors(storage, dtype, are_read)
    Return the blocks' current values, as one tensor for each group. Pass
    `are_read=True` if a backward pass will read these tensors. They then share
    no memory with the user's tensors.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from .._paddle import eager
from .._paddle.tensors import is_eager
from .._paddle.to_static import as_paddle_function
from ..native import chosen_arithmetic as chosen
from . import arguments, on_extension, on_paddle
from .storage import Listed

if TYPE_CHECKING:
    from paddle import Tensor

    from .storage import Storage

# If one block needs more multiplications than this, use Paddle's ops instead of
# our C++ extension, because Paddle's BLAS and LAPACK are better tuned for large
# matrices. Solving with a 1024 x 1024 block is exactly at this limit.
MOST_MULTIPLICATIONS = 2**30
# One block above MOST_MULTIPLICATIONS sends all blocks of the call to Paddle's
# ops, which cost Python time for each tensor. So the limit is raised for a
# BlockDiag with more than 1024 tensors. For example, 2048 tensors double the
# limit.
_MANY_TENSORS = 1024


def choose(
    storages: list[Storage], *operands: Tensor, columns: int | None = None
) -> Any:
    """Return the module that should compute a call: on_extension or on_paddle.

    The C++ extension is chosen if the tensors are eager CPU tensors, all
    float32 or all float64, and no block needs too many multiplications.

    `columns` is the number of vectors that each block is multiplied by, so an
    h x w block needs h * w * columns multiplications. Pass None if the blocks
    will be factored instead, which takes about n**3 for an n x n block.
    """
    if on_extension.is_usable():
        if largest := chosen.extension.largest_block(storages, operands):
            work = largest**1.5 if columns is None else largest * columns
            share = len(storages[0].tensors) / _MANY_TENSORS
            if work <= MOST_MULTIPLICATIONS * max(1, share):
                return on_extension
    return on_paddle


def sizes_of_plain_list(blocks: object) -> list[tuple[int, ...]] | None:
    """Check the blocks in C++, and return each block's (height, width).

    This is much faster than checking in Python, but handles only a list or
    tuple of float32 or float64 CPU matrices. For any other input, or without
    the C++ extension, return None. The caller must then check the blocks
    itself.
    """
    return (
        chosen.extension.sizes_of(blocks) if on_extension.is_usable() else None
    )


def group_tensors(
    storage: Storage, dtype: str, are_read: bool = False
) -> list[Tensor]:
    """Return one tensor for each group of blocks, using the faster backend.

    Pass `are_read=True` if a backward pass will read the returned tensors. They
    then share no memory with the user's tensors, which may change before then.
    """
    storage.check_fits_in_memory()
    # Try the C++ extension only for blocks that were given as a list. They must
    # be copied into stacks, and the extension copies faster than Paddle's ops.
    is_list = isinstance(storage, Listed)
    backend = choose([storage], columns=0) if is_list else on_paddle
    return backend.group_tensors(storage, dtype, are_read)


@as_paddle_function
def product(
    storage: Storage, tensors: list[Tensor], x: Tensor, on_rows: bool
) -> Tensor:
    """Return x @ M if `on_rows`, and M @ x otherwise.

    M is the matrix that `storage` holds. Pass `storage.tensors` as `tensors`.
    They are a separate argument so that SOT, Paddle's bytecode tracer, sees
    them and replaces them with the inputs of its graph.
    """
    if tensors is not storage.tensors:
        storage = storage.with_tensors(tensors)
    shape = arguments.check_operand(x, 'x', storage.shape, on_rows)
    storage = storage.T if on_rows else storage
    height, width = storage.shape[-2:]
    columns = math.prod(shape) // width if width else 0
    if height > width and is_eager(x):
        eager.check_fits_in_memory(columns * height, x)
    return choose([storage], x, columns=columns).times(storage, x, on_rows)
