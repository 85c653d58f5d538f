"""Seeded properties over shapes, dtypes, views and gradients."""

import numpy as np
from block_diag_test_utils import BlockDiagCase, reference
from hypothesis import given, settings, strategies as st
from strategies import block_shapes, hide_sizes, views
from tensor_test_utils import DTYPES, FLOATING, sample, to_paddle

import paddle

check = BlockDiagCase()


def placed(arrays):
    """The reference, moved as raw bytes, which no NaN can disturb."""
    numbers, start = [], 1
    for array in arrays:
        numbers.append(
            np.arange(start, start + array.size).reshape(array.shape)
        )
        start += array.size
    zero = np.zeros(1, arrays[0].dtype)
    return np.concatenate([zero, *map(np.ravel, arrays)])[reference(numbers)]


@given(st.data(), block_shapes(), st.sampled_from(DTYPES))
def test_block_diag_moves_every_bit(data, call, dtype):
    shapes, batched = call
    arrays, blocks = zip(*(data.draw(views(shape, dtype)) for shape in shapes))
    out = paddle.block_diag(blocks, batched=batched)
    check.assert_same(out, placed(arrays))


@given(st.data(), block_shapes(), st.sampled_from(FLOATING))
def test_block_diag_gradients(data, call, dtype):
    shapes, batched = call
    blocks = [to_paddle(sample(s, dtype), stop_gradient=False) for s in shapes]
    out = paddle.block_diag(blocks, batched=batched)
    array, grad = data.draw(views(list(out.shape), dtype, small=True))
    out.backward(grad)
    check.assert_block_gradients(blocks, array)


@given(st.data(), st.lists(st.integers(1, 4), min_size=3, max_size=3))
def test_stack_equals_its_blocks(data, shape):
    array, stack = data.draw(views(shape, data.draw(st.sampled_from(DTYPES))))
    check.assert_same(paddle.block_diag(stack), placed(list(array)))


@given(st.data(), block_shapes())
def test_sparse_equals_dense(data, call):
    shapes, batched = call
    arrays = [sample(shape) * (sample(shape) > 3) for shape in shapes]
    blocks = list(map(to_paddle, arrays))
    for i, array in enumerate(arrays):
        if array.ndim and array.size and data.draw(st.booleans()):
            axes = data.draw(st.integers(1, array.ndim))
            blocks[i] = blocks[i].to_sparse_coo(axes)
    out = paddle.sparse.block_diag(blocks, batched=batched)
    dense = np.zeros(list(out.shape), 'float32')
    dense[tuple(out.indices().numpy())] = out.values().numpy()
    check.assert_same(dense, reference(arrays))


@settings(max_examples=60)
@given(st.data(), block_shapes(), st.sampled_from(DTYPES))
def test_block_diag_in_a_graph(data, call, dtype):
    shapes, batched = call
    arrays = [sample(shape, dtype) for shape in shapes[:11]]
    declared = [hide_sizes(data, array.shape) for array in arrays]
    if any(0 in array.shape[:-2] for array in arrays):
        declared = None  # See test_unsupported_calls.py.
    _, out = check.run_static(
        lambda *blocks: paddle.block_diag(blocks, batched=batched),
        arrays,
        declared,
    )
    check.assert_same(out, reference(arrays))
