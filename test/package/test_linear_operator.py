"""BlockDiag against NumPy on the dense matrix."""

import itertools
import pickle

import numpy as np
import pytest
from block_diag_test_utils import reference
from products_net import Products
from tensor_test_utils import (
    DTYPES,
    dtype_of,
    predict,
    sample,
    to_numpy,
    to_paddle,
    to_static,
)

import paddle
from paddle_blockpad import BlockDiag

SHAPES = {
    'ragged': [
        (2, 3),
        (),
        (4,),
        (0, 2),
        (3, 1),
        (2, 0),
        (2, 3),
        (1, 1),
        (2, 3),
    ],
    'interleaved': [(2, 3), (1, 2), (2, 0)] * 4 + [(3, 3)],
    'equal': [(2, 3)] * 4,
    'stack': [(4, 2, 3)],
    'one': [(3, 2)],
    'empty': [(2, 0), (0, 3)],
    'empty stack': [(0, 2, 2)],
    'none': [],
}
SQUARE = {
    'ragged': [(2, 2), (), (3, 3), (0, 0), (2, 2), (1,)],
    'interleaved': [(2, 2), (1, 1)] * 4 + [(3, 3)],
    'stack': [(4, 3, 3)],
}


def build(shapes, make=sample, dtype='float64', trainable=False):
    """The tensors, their operator, and the dense matrix."""
    arrays = [make(shape, dtype) for shape in shapes]
    tensors = [to_paddle(a, stop_gradient=not trainable) for a in arrays]
    if shapes and len(shapes[0]) == 3:
        return tensors, BlockDiag(tensors[0]), reference(list(arrays[0]), dtype)
    return tensors, BlockDiag(tensors), reference(arrays, dtype)


def invertible(shape, dtype, random=np.random.default_rng(0)):  # noqa: B008
    array = random.normal(size=shape) + 1j * random.normal(size=shape)
    return np.asarray(array if 'complex' in dtype else np.real(array), dtype)


def operands(size, dtype='float64'):
    """Those for M @ x. Swapping their last axes gives those for x @ M."""
    shapes = (size,), (size, 2), (3, size, 1), (2, 1, size, 2), (size, 0)
    return [sample(shape, dtype) for shape in shapes]


def swapped(x):
    return x.swapaxes(-1, -2) if x.ndim > 1 else x


def assert_equal(actual, expected):
    assert list(actual.shape) == list(expected.shape)
    np.testing.assert_array_equal(actual.numpy(), expected)


@pytest.mark.parametrize('transposed', [False, True])
@pytest.mark.parametrize('kind', SHAPES)
def test_members_and_products(kind, transposed):
    _, op, dense = build(SHAPES[kind])
    if transposed:
        op, dense = op.T, dense.T
    assert op.shape == op.T.T.shape == list(dense.shape)
    assert_equal(op.to_dense(), dense)
    if kind != 'empty stack':
        assert_equal(paddle.block_diag(op.blocks), dense)
    for x in operands(dense.shape[1]):
        assert_equal(op @ to_paddle(x), dense @ x)
    for x in map(swapped, operands(dense.shape[0])):
        assert_equal(op.rmatmul(to_paddle(x)), x @ dense)


def test_call_forms():
    a, b = paddle.ones([1, 2]), paddle.ones([3], 'float64')
    for op in (
        BlockDiag(a, b),
        BlockDiag(iter([a, b])),
        BlockDiag(blocks=[a, b]),
    ):
        assert (op.shape, op.dtype) == ([2, 5], paddle.float64)
        assert op.blocks[0] is a
    assert repr(op) == 'BlockDiag(shape=[2, 5], blocks=2, dtype=float64)'
    assert BlockDiag(a).shape == [1, 2]
    assert pickle.loads(pickle.dumps(BlockDiag)) is BlockDiag


@pytest.mark.parametrize('dtype', DTYPES)
def test_dtypes(dtype):
    tensors, op, _ = build([(2, 1), (1, 1), *[(2, 1)] * 3], dtype=dtype)
    x = to_paddle(sample((5, 2), dtype))
    out = op @ x
    assert dtype_of(out) == dtype
    expected = reference(list(map(to_numpy, tensors))) @ to_numpy(x)
    np.testing.assert_array_equal(to_numpy(out), expected)


def test_promotion():
    op = BlockDiag(to_paddle([[3]]), paddle.to_tensor([[0.5]]))
    out = op @ to_paddle(np.array([1j, 2], 'complex64'))
    assert (dtype_of(out), out.tolist()) == ('complex64', [3j, 1])


def assert_same_gradients(inputs, ours, theirs):
    weights = to_paddle(invertible(ours.shape, dtype_of(ours)))
    inputs = [x for x in inputs if 0 not in x.shape]
    grads = [paddle.grad(out, inputs, weights) for out in (ours, theirs)]
    for a, b in zip(*grads):
        np.testing.assert_allclose(a.numpy(), b.numpy(), 1e-7, 1e-9)


@pytest.mark.parametrize('kind', ['ragged', 'interleaved', 'equal', 'stack'])
def test_gradients_of_products(kind):
    tensors, op, dense = build(SHAPES[kind], trainable=True)
    x = to_paddle(sample((2, dense.shape[1], 3), 'f8'), stop_gradient=False)
    assert_same_gradients([*tensors, x], op @ x, op.to_dense() @ x)
    x = to_paddle(sample((3, dense.shape[0]), 'f8'), stop_gradient=False)
    assert_same_gradients([*tensors, x], op.rmatmul(x), x @ op.to_dense())


def test_it_sees_an_optimizers_step():
    block = paddle.create_parameter([2, 1], 'float32')
    block.set_value(np.ones((2, 1), 'float32'))
    op = BlockDiag([block, block]).T
    optimizer = paddle.optimizer.SGD(1.0, parameters=[block])
    (op @ paddle.ones([4])).sum().backward()
    optimizer.step()
    assert (op @ paddle.ones([4])).tolist() == [-2, -2]


def test_a_nan_stays_in_its_block():
    out = BlockDiag(paddle.ones([2, 1, 1])) @ paddle.to_tensor([np.nan, 2.0])
    np.testing.assert_array_equal(out.numpy(), [np.nan, 2])


@pytest.mark.parametrize('dtype', ['float64', 'complex128'])
@pytest.mark.parametrize('transposed', [False, True])
@pytest.mark.parametrize('kind', SQUARE)
def test_solve_inverse_and_slogdet(kind, transposed, dtype):
    _, op, dense = build(SQUARE[kind], invertible, dtype)
    if transposed:
        op, dense = op.T, dense.T
    inverse = np.linalg.inv(dense)
    for b in operands(len(dense), dtype):
        np.testing.assert_allclose(op.solve(to_paddle(b)).numpy(), inverse @ b)
    np.testing.assert_allclose(op.inverse().to_dense(), inverse, atol=1e-12)
    results = [result.numpy() for result in op.slogdet()]
    np.testing.assert_allclose(results, np.linalg.slogdet(dense))


@pytest.mark.parametrize('kind', SQUARE)
def test_gradients_of_solve_inverse_and_slogdet(kind):
    tensors, op, dense = build(SQUARE[kind], invertible, trainable=True)
    b = to_paddle(sample((len(dense), 2), 'f8'), stop_gradient=False)
    theirs = paddle.linalg.solve(op.to_dense(), b)
    assert_same_gradients([*tensors, b], op.solve(b), theirs)
    theirs = paddle.linalg.inv(op.to_dense())
    assert_same_gradients(tensors, op.inverse().to_dense(), theirs)
    gradient = to_paddle(np.linalg.inv(dense).T)
    theirs = (op.to_dense() * gradient).sum()
    assert_same_gradients(tensors, op.slogdet()[1], theirs)


def test_slogdet_at_the_extremes():
    sign, log = BlockDiag(-1e3 * paddle.eye(101)).slogdet()
    assert (sign.item(), log.item()) == (-1, pytest.approx(101 * np.log(1e3)))
    sign, log = BlockDiag(paddle.eye(2), paddle.ones([2, 2])).slogdet()
    assert (sign.item(), log.item()) == (0, -np.inf)


def test_integers_are_solved_in_float64():
    out = BlockDiag(to_paddle([[4]])).solve(to_paddle([1]))
    assert (dtype_of(out), out.tolist()) == ('float64', [0.25])


def test_from_dense():
    array = sample((6, 7), 'float64')
    whole = to_paddle(array, stop_gradient=False)
    sizes = [2, (0, 1), [3, 1], (1, 0), 0, np.array([0, 3])]
    op = BlockDiag.from_dense(whole, sizes)
    mask = reference([np.ones(block.shape) for block in op.blocks])
    assert [list(b.shape) for b in op.blocks[:3]] == [[2, 2], [0, 1], [3, 1]]
    assert_equal(op.to_dense(), array * mask)
    (op @ paddle.ones([7], 'float64')).sum().backward()
    assert_equal(whole.grad, mask)
    op = BlockDiag.from_dense(paddle.eye(3), paddle.to_tensor([1, 2]))
    assert_equal(op.to_dense(), np.eye(3))


def sparse_mix():
    arrays = [
        sample(s) * (sample(s) > 4) for s in ((3, 4), (2, 2), (5, 3), (4,))
    ]
    arrays.append(np.zeros((2, 3), 'float32'))
    a, b, c, d, e = map(to_paddle, arrays)
    blocks = [a.to_sparse_coo(2), b, c.to_sparse_csr(), d.to_sparse_coo(1)]
    return BlockDiag([*blocks, e.to_sparse_coo(2)]), reference(arrays)


@pytest.mark.parametrize('dtype', ['float32', 'float64', 'complex64'])
def test_sparse_blocks(dtype):
    op, dense = sparse_mix()
    assert_equal(op.T.to_dense(), dense.T)
    for x in operands(dense.shape[1], dtype):
        assert_equal(op @ to_paddle(x), dense @ x)
    for x in map(swapped, operands(dense.shape[0], dtype)):
        assert_equal(op.rmatmul(to_paddle(x)), x @ dense)


def test_gradients_through_a_coo_block():
    values = paddle.to_tensor([2.0, 3.0], stop_gradient=False)
    block = paddle.sparse.sparse_coo_tensor(
        [[0, 1], [1, 1]], values, [2, 2], stop_gradient=False
    )
    x = paddle.to_tensor([[1.0, 1.0], [5.0, 6.0]], stop_gradient=False)
    (BlockDiag(block) @ x).sum().backward()
    assert values.grad.tolist() == [11, 11]
    assert x.grad.tolist() == [[0, 0], [5, 5]]


@pytest.mark.parametrize('listed', [False, True])
def test_50_000_blocks(listed):
    array, x = (
        sample((50_000, 8, 8)) + 80 * np.eye(8, dtype='f4'),
        sample((400_000,)),
    )
    op = BlockDiag(to_paddle(array).unbind() if listed else to_paddle(array))
    out = op @ to_paddle(x)
    assert_equal(out, (array @ x.reshape(-1, 8, 1)).ravel())
    np.testing.assert_allclose(op.solve(out).numpy(), x, 1e-4)


def test_a_singular_block_in_a_stack_is_named():
    eye = paddle.eye(2)
    op = BlockDiag(eye[0, 0], eye, eye, 0 * eye, eye)
    with pytest.raises(ValueError, match='Block 3 is singular'):
        op.solve(paddle.ones([9]))


def test_errors():
    eye, wide = paddle.eye(2), paddle.ones([2, 3])
    op, singular = BlockDiag(eye, wide), BlockDiag(eye, eye[0, 0], 0 * eye)
    for error, message, call in (
        (
            ValueError,
            r'size 5 on axis 0.*\[4, 5\].*\[2, 3\]',
            lambda: op @ wide,
        ),
        (ValueError, r'size 4 on axis 1', lambda: op.rmatmul(wide)),
        (ValueError, r'got shape \[\]', lambda: op @ eye.sum()),
        (TypeError, 'x must be a dense.*ndarray', lambda: op @ np.ones(5)),
        (TypeError, r'inputs\[1\].*float', lambda: BlockDiag([eye, 1.0])),
        (
            ValueError,
            r'inputs\[0\] must have 0, 1',
            lambda: BlockDiag([eye[None]]),
        ),
        (
            ValueError,
            r'Block 1 must be square.*\[2, 3\]',
            lambda: op.solve(eye),
        ),
        (ValueError, r'Block 1 must be square.*\[3, 2\]', op.T.inverse),
        (ValueError, 'Block 1 must be square', op.slogdet),
        (ValueError, 'b must have size 5', lambda: singular.solve(eye)),
        (
            ValueError,
            'Block 2 is singular',
            lambda: singular.solve(paddle.ones([5])),
        ),
        (ValueError, 'Block 2 is singular', singular.inverse),
        (
            ValueError,
            r'up to \[3, 3\].*\[2, 3\]',
            lambda: op.from_dense(wide, [3]),
        ),
        (ValueError, r'sizes\[1\].*-1', lambda: op.from_dense(eye, [3, -1])),
        (TypeError, r'sizes\[0\].*2\.0', lambda: op.from_dense(eye, [2.0])),
    ):
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize('full_graph', [True, False])
def test_to_static(full_graph):
    net, x, grads = Products(), sample((2, 3, 6)), []
    for compiled in (False, True):
        if compiled:
            net = to_static(net, full_graph=full_graph)
        out = net(to_paddle(x))
        assert_equal(out, net.expected(x))
        out.sum().backward()
        grads.append([p.grad.tolist() for p in net.parameters()])
        net.clear_gradients()
    assert grads[0] == grads[1]


@pytest.mark.parametrize('declared', [[-1, -1, 6], [-1, -1, -1]])
def test_predictor(case, declared):
    net = Products()
    path = case.save(net, [declared])
    for batch, rows in itertools.product((1, 3), (1, 4)):
        x = sample((batch, rows, 6))
        np.testing.assert_array_equal(predict(path, [x]), net.expected(x))
    if declared[-1] == -1:
        with pytest.raises((ValueError, RuntimeError)):
            predict(path, [sample((2, 2, 7))])


@pytest.mark.parametrize('full_graph', [True, False])
def test_constant_sparse_blocks_under_to_static(full_graph):
    op, dense = sparse_mix()

    def product(op, x):
        return op @ x

    x = sample((dense.shape[1], 2))
    out = to_static(product, full_graph=full_graph)(op, to_paddle(x))
    assert_equal(out, dense @ x)
