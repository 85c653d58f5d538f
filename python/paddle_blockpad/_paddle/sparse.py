"""Read and create sparse tensors, even in dtypes that Paddle's ops lack."""

from __future__ import annotations

from typing import TYPE_CHECKING

import paddle

from . import csr_gradient
from .eager import full
from .private import C_ops
from .tensors import as_dtype, dtype_name, needs_gradient

if TYPE_CHECKING:
    from paddle import Tensor


def values_of(block: Tensor) -> Tensor:
    """Return the stored values of a sparse block. Requires block.nnz() > 0.

    If the block needs no gradient, the result shares memory with the block.
    """
    if block.is_sparse_csr() and needs_gradient(block):
        return csr_gradient.values_of(block)
    return C_ops.sparse_values(block)


def entries(block: Tensor) -> tuple[Tensor, Tensor]:
    """Return a sparse block's int64 indices and its values, in COO form."""
    if block.nnz() == 0:
        where = C_ops.full([block.ndim, 0], 0, paddle.int64, block.place)
        return where, full(block, [0])
    values = values_of(block)
    if block.is_sparse_csr():
        block = C_ops.sparse_to_sparse_coo(block.detach(), block.ndim)
    where = block.indices()
    if where.element_size() != 8:
        where = where.astype('int64')
    return where, values


def sum_into(values: Tensor, slots: Tensor, count: int) -> Tensor:
    """Return `count` sums, where values[i] is added to sum number slots[i]."""
    # Convert the values first if necessary, because index_add accepts only real
    # dtypes of at least 32 bits.
    dtype, wide = dtype_name(values), values
    if values.is_complex():
        wide = paddle.as_real(values)
    elif values.element_size() < 4:
        wide = values.astype('float32' if 'float' in dtype else 'int64')
    zeros = full(wide, [count, *list(wide.shape)[1:]])
    # Make the zeros trainable if the values are, because on Paddle 2.6 the
    # backward of index_add fails if only the values are trainable.
    zeros.stop_gradient = wide.stop_gradient
    sums = paddle.index_add(zeros, slots, 0, wide)
    return (
        paddle.as_complex(sums)
        if values.is_complex()
        else as_dtype(sums, dtype)
    )


def coo_tensor(where: Tensor, values: Tensor, shape: list[int]) -> Tensor:
    """Return the COO tensor that has `values` at the indices `where`."""
    dtype = dtype_name(values)
    if dtype in ('bool', 'int8'):
        # Paddle's COO constructor does not accept these dtypes, so build the
        # tensor in int16 and cast it.
        wide = coo_tensor(where, values.astype('int16'), shape)
        return paddle.sparse.cast(wide, value_dtype=dtype)
    try:
        return C_ops.sparse_sparse_coo_tensor(values, where, shape)
    except RuntimeError as error:
        raise TypeError(
            f'inputs promote to {dtype}, for which this build of Paddle has no '
            f'sparse tensors on {values.place}. Cast them to float32.'
        ) from error
