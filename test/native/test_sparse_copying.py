"""COO blocks through the extension, against the Python path and SciPy."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, strategies as st
from strategies import views

import paddle
from paddle_blockpad.native import chosen


def coo(where, values, shape):
    return paddle.sparse.sparse_coo_tensor(where, values, shape)


def parts(out):
    values = out.values().numpy()
    return out.shape, out.indices().tolist(), values.dtype, values.tobytes()


@given(st.data(), st.sampled_from(['uint8', 'int16', 'float32', 'float64']))
def test_both_paths_store_the_same(extension, data, dtype):
    blocks = []
    for _ in range(data.draw(st.integers(1, 4))):
        shape = [data.draw(st.integers(1, 4)) for _ in range(2)]
        cells = st.tuples(*(st.integers(0, size - 1) for size in shape))
        cells = data.draw(st.lists(cells, min_size=1, max_size=5))
        if data.draw(st.integers(0, 5)):
            cells = sorted(set(cells))
        _, values = data.draw(views([len(cells)], dtype, small=True))
        blocks.append(coo(paddle.to_tensor(cells).T, values, shape))
    results = []
    for path in (None, extension):
        with mock.patch.object(chosen, 'extension', path):
            results.append(parts(paddle.sparse.block_diag(blocks)))
    assert results[0] == results[1]


def test_it_takes_sorted_blocks_and_empty_ones(extension):
    arrays = [np.eye(2, 3), np.zeros((2, 1)), np.tri(300) * np.arange(300)]
    blocks = [paddle.to_tensor(a).to_sparse_coo(2) for a in arrays]
    where, values, shape = extension.join_entries(blocks)
    theirs = list(map(scipy.sparse.coo_array, arrays))
    expected = scipy.sparse.block_diag(theirs)
    assert tuple(shape) == expected.shape
    np.testing.assert_array_equal(where, [expected.row, expected.col])
    np.testing.assert_array_equal(values, expected.data)


def trainable():
    block = coo([[0], [0]], [1.0], [2, 2])
    block.stop_gradient = False
    return block


@pytest.mark.parametrize(
    'other',
    [
        trainable,
        lambda: None,
        lambda: paddle.Tensor(),
        lambda: paddle.eye(2),
        lambda: paddle.eye(2).to_sparse_csr(),
        lambda: paddle.eye(2).to_sparse_coo(1),
        lambda: paddle.ones([1, 2, 2]).to_sparse_coo(3),
        lambda: coo([[0], [0]], [1], [2, 2]),
        lambda: coo(np.zeros((2, 1), 'int32'), [1.0], [2, 2]),
        lambda: coo([[1, 0], [0, 0]], [1.0, 2.0], [2, 2]),
        lambda: coo([[1, 1], [0, 0]], [1.0, 2.0], [2, 2]),
        lambda: coo([[0], [0]], [1.0], [2**32, 2**31 - 1]),
    ],
)
def test_it_leaves_the_rest_to_python(extension, other):
    block = paddle.eye(2).to_sparse_coo(2)
    assert extension.join_entries([block, block]) is not None
    assert extension.join_entries([block, other()]) is None
