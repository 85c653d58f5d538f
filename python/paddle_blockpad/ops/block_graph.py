"""block_diag in a graph, where any axis may be unknown."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import paddle

from .block_args import _batch_shape, _promoted_dtype
from .primitives import (
    _astype_if_other,
    _axis_sizes,
    _concat_parts,
    _concat_zeros,
    _dtype_name,
    _graph_operand,
    _zeros_beside,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor


def _is_zero(size: Any) -> Any:
    if isinstance(size, int):
        return int(size == 0)
    return (size == 0).astype('int64')


def _lift_rank(block: Tensor, rank: int) -> Tensor:
    axes = list(range(rank - len(block.shape)))
    if not axes:
        return block
    # paddle2onnx exports a full reduction with shape [1], not as 0-D (2.1).
    if len(block.shape) == 0:
        return block.reshape([1] * rank)
    # In a graph, unsqueeze has no float16 kernel on CPU (2.6 to 3.3).
    if _dtype_name(block) == 'float16':
        return block.astype('float32').unsqueeze(axes).astype('float16')
    return block.unsqueeze(axes)


def _expand_batch(block: Tensor, sizes: list[Any], batch: list[Any]) -> Tensor:
    if any(isinstance(size, int) and size == 0 for size in batch):
        return _zeros_beside(block, [*batch, *sizes[-2:]])
    shape = [
        -1 if size is goal or (isinstance(size, int) and size != 1) else goal
        for size, goal in zip(sizes, batch)
    ]
    if all(isinstance(size, int) and size == -1 for size in shape):
        return block
    if not paddle.is_complex(block):
        return paddle.expand(block, [*shape, -1, -1])
    # The static wrapper refuses complex inputs (2.6).
    parts = (paddle.real(block), paddle.imag(block))
    return paddle.complex(*(_expand_batch(p, sizes, batch) for p in parts))


def _block_diag_graph(blocks: Sequence[Tensor], batched: bool) -> Tensor:
    # No pad op here: it corrupts memory in the oneDNN predictor.
    batch: list[Any] = _batch_shape([b.shape for b in blocks], batched)
    rank = len(batch) + 2
    dtype = _promoted_dtype(blocks)
    trainable = not all(block.stop_gradient for block in blocks)
    operands = []
    for block in blocks:
        block = _graph_operand(_astype_if_other(block, dtype), trainable)
        operands.append(_lift_rank(block, rank))
    sizes = [_axis_sizes(block) for block in operands]

    for axis in [i for i, size in enumerate(batch) if size == -1]:
        unknown = [s[axis] for s in sizes if not isinstance(s[axis], int)]
        batch[axis] = unknown[0]
        for size in unknown[1:]:
            batch[axis] = paddle.where(batch[axis] == 1, size, batch[axis])

    # Widths are summed from both ends, so that the known sums stay known.
    widths = [size[-1] for size in sizes]
    lefts = itertools.accumulate([0, *widths[:-1]])
    rights = reversed(list(itertools.accumulate([0, *widths[:0:-1]])))
    strips = []
    for block, size, left, right in zip(operands, sizes, lefts, rights):
        block = _expand_batch(block, size, batch)
        size = [*batch, *size[-2:]]
        strip = _concat_zeros(block, size, rank - 1, left, right)
        # The second derivative of concat crashes on a constant input (3.x).
        strip.stop_gradient = not trainable
        strips.append(strip)
    return _astype_if_other(_concat_parts(strips, rank - 2), dtype)


def _block_diag_stack_graph(stack: Tensor) -> Tensor:
    """The blocks of an (n, h, w) tensor, with the same ops for any n."""
    x = _graph_operand(stack, not stack.stop_gradient)
    sizes = _axis_sizes(x)
    ends = [sizes[0] * sizes[1] + _is_zero(sizes[0]), sizes[0] * sizes[2]]
    # reshape reads a size of 0 as "unchanged", so no axis may stay empty.
    doubtful = [axis for axis, size in enumerate(x.shape) if size < 1]
    for axis in doubtful:
        extra = _is_zero(sizes[axis])
        x = _concat_zeros(x, sizes, axis, 0, extra)
        sizes[axis] = sizes[axis] + extra
    count, height, width = sizes
    rows, columns = count * height, count * width
    # Widen each block to the output's width, and follow it with `width` more
    # zeros. Read as one run, every block then starts that much further right.
    x = _concat_zeros(x, sizes, 2, 0, columns - width)
    sizes = [count, height * columns]
    x = _concat_zeros(x.reshape(sizes), sizes, 1, 0, width).reshape([-1])
    x = paddle.slice(x, [0], [0], [rows * columns]).reshape([rows, columns])
    for axis, end in enumerate(ends):
        if {0, axis + 1}.intersection(doubtful):
            x = paddle.slice(x, [axis], [0], [end])
    return _astype_if_other(x, _promoted_dtype([stack]))
