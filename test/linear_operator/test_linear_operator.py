"""BlockDiag against NumPy on the dense matrix."""

import copy
import doctest
import itertools
import pickle
from unittest import mock

import numpy as np
import pytest
from block_diag_test_utils import reference
from products_net import Products
from support import python_events
from tensor_test_utils import (
    DTYPES,
    dtype_of,
    predict,
    sample,
    to_numpy,
    to_paddle,
)

import paddle
from paddle.jit import to_static
from paddle.jit.sot import psdb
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


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize('form', ['cut', 'stack', 'list'])
def test_a_held_operator_trains(form, compiled):
    net, b = Solver(form), paddle.ones([4])
    optimizer = paddle.optimizer.SGD(0.5, parameters=net.parameters())
    run = to_static(net, full_graph=True) if compiled else net
    value = 2.0
    for _ in range(3):
        out = run(b)
        np.testing.assert_allclose(out.numpy(), 1 / value, 1e-6)
        out.sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        value += 0.5 / value**2


class Solver(paddle.nn.Layer):
    """Four blocks of [[2]], in an operator that is made once."""

    def __init__(self, form):
        super().__init__()
        two = paddle.nn.initializer.Constant(2)
        shapes = {'cut': [[4, 4]], 'stack': [[4, 1, 1]], 'list': [[1, 1]] * 4}
        self.parts = paddle.nn.ParameterList(
            self.create_parameter(shape, default_initializer=two)
            for shape in shapes[form]
        )
        if form == 'cut':
            self.op = BlockDiag.from_dense(self.parts[0], [1] * 4)
        else:
            self.op = BlockDiag(*self.parts)

    def forward(self, b):
        return self.op.solve(b)


class Algebra(Solver):
    def forward(self, b):
        op = (0.1 * self.op @ self.op.inverse() + self.op).cholesky()
        return op.solve(b) * op.slogdet()[1] + op.diagonal()[:, None]


@pytest.mark.parametrize('form', ['cut', 'stack', 'list'])
def test_the_algebra_is_saved_and_served(case, form):
    path = case.save(Algebra(form), [[-1, 4, -1]])
    b, root = sample((3, 4, 2)), np.sqrt(2.1)
    expected = b / root * 4 * np.log(root) + root
    np.testing.assert_allclose(predict(path, [b]), expected, 1e-5)


class Batched(paddle.nn.PReLU):
    def forward(self, blocks, x):
        shared = self._weight[None] * 8
        op = BlockDiag(blocks, shared, *[blocks] * 3, batched=True)
        return op.solve((op + op) @ x) + op.trace()[:, None, None]


def test_an_unknown_batch_is_served(case):
    path = case.save(Batched(), [[-1, 2, 2], [9, 1]])
    for batch in (1, 3):
        blocks = sample((batch, 2, 2)) + 20 * np.eye(2, dtype='float32')
        x, trace = sample((9, 1)), 4 * np.einsum('bii->b', blocks) + 2
        expected = 2 * x + trace[:, None, None]
        np.testing.assert_allclose(predict(path, [blocks, x]), expected, 1e-5)


def test_paddle_grad_may_ask_for_one_side():
    a = paddle.to_tensor([[2.0]], stop_gradient=False)
    b = paddle.to_tensor([1.0], stop_gradient=False)
    coo = a.to_sparse_coo(2)
    assert paddle.grad(BlockDiag(a).solve(b), a)[0].item() == -0.25
    assert paddle.grad(BlockDiag(a).solve(b), b)[0].item() == 0.5
    assert paddle.grad(BlockDiag(coo) @ b, b)[0].item() == 2


def test_batches_broadcast_between_operators():
    a, b = sample((4, 2, 2), 'float64'), sample((3, 2, 2), 'float64')
    stack = to_paddle(a, stop_gradient=False)
    batched = BlockDiag([to_paddle(b)] * 4, batched=True)
    assert batched.shape == [3, 8, 8]
    out = (batched @ BlockDiag(stack) + BlockDiag(stack)).to_dense()
    assert_equal(out, (reference([b] * 4) + np.eye(8)) @ reference(list(a)))
    out.sum().backward()
    assert stack.grad[0, 0, 0] == b[:, :, 0].sum() + 3


@pytest.mark.parametrize('dtype', DTYPES)
def test_the_algebra_keeps_each_dtype(dtype):
    arrays = [sample((2, 2), dtype), *[sample((1, 1), dtype)] * 4]
    op = BlockDiag(map(to_paddle, arrays))
    dense = reference(list(map(to_numpy, arrays)))
    for out, expected in (
        ((op + op).to_dense(), dense + dense),
        ((op @ op.H).to_dense(), dense @ dense.conj().T),
        (op.diagonal(), dense.diagonal()),
    ):
        assert dtype_of(out) == dtype
        np.testing.assert_array_equal(to_numpy(out), expected)
    assert to_numpy(op.trace()) == dense.trace()


@pytest.mark.parametrize(
    ('dtype', 'c', 'expected'),
    [
        ('bool', 2, 'int64'),
        ('int8', 2, 'int8'),
        ('int32', 0.5, 'float64'),
        ('int32', 1j, 'complex128'),
        ('float16', 0.5, 'float16'),
        ('float32', np.float64(0.5), 'float32'),
        ('float32', 1j, 'complex64'),
        ('float64', 0.1, 'float64'),
    ],
)
def test_a_number_changes_only_the_kind_of_dtype(dtype, c, expected):
    op = BlockDiag(to_paddle(np.ones((1, 1), dtype)))
    for out in (c * op, op * c):
        assert dtype_of(out.blocks[0]) == expected
        assert out.to_dense().item() == c


def scaled_by_a_tenth(block):
    return (0.1 * BlockDiag(block) * 1j).to_dense()


def test_a_number_keeps_its_digits_in_a_graph():
    compiled = to_static(scaled_by_a_tenth, full_graph=True)
    assert compiled(paddle.ones([1], 'float64')).item() == 0.1j


def test_map():
    op = BlockDiag(paddle.ones([2, 3]), paddle.ones([0, 0]), paddle.ones([1]))
    grams = op.map(lambda x: (x @ x.transpose([0, 2, 1])).astype('float64'))
    assert (grams.shape, grams.dtype) == ([3, 3], paddle.float64)
    assert_equal(grams.to_dense(), reference([np.full((2, 2), 3), 1]))
    stack = BlockDiag(paddle.ones([5, 1, 2])).map(lambda x: x[..., :1])
    assert list(stack.blocks.shape) == [5, 1, 1]


def test_a_stack_costs_no_python_for_each_block():
    def calls(count):
        def use():
            op = BlockDiag(paddle.ones([count, 1, 1]))
            op = (2 * op.T @ op + op.inverse()).cholesky().map(paddle.abs)
            op.solve(op @ op.diagonal()), op.slogdet(), repr(op)

        return python_events(use)

    calls(5)
    assert calls(5000) == calls(5)


def solved(a, b):
    op = BlockDiag(a, paddle.ones([1], a.dtype))
    return op.solve(b), op.inverse().diagonal(), *op.slogdet()


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize('dtype', ['float32', 'complex64'])
def test_a_nan_gives_nan(dtype, compiled):
    a = to_paddle(np.array([[np.nan, 1], [1, 2]], dtype))
    function = to_static(solved, full_graph=True) if compiled else solved
    x, diagonal, sign, log = function(a, to_paddle(np.ones(3, dtype)))
    for out in (x, diagonal):
        np.testing.assert_array_equal(out.numpy(), [np.nan, np.nan, 1])
    assert np.isnan(log.numpy()) and np.isnan(sign.numpy())


@pytest.mark.parametrize('scale', [1e-6, 1, 1e6])
def test_slogdet_of_large_blocks(scale):
    stack = (scale * invertible((3, 100, 100), 'float64')).astype('float32')
    x = to_paddle(stack, stop_gradient=False)
    sign, log = BlockDiag(x).slogdet()
    signs, logs = np.linalg.slogdet(stack.astype('float64'))
    assert (sign.item(), log.item()) == (
        signs.prod(),
        pytest.approx(logs.sum(), 1e-5),
    )
    log.backward()
    product = x.grad.numpy().swapaxes(1, 2) @ stack
    np.testing.assert_allclose(product, [np.eye(100)] * 3, atol=1e-2)
    stack[1, 7] = 0
    sign, log = BlockDiag(to_paddle(stack)).slogdet()
    assert (sign.item(), log.item()) == (0, -np.inf)


def test_constants_are_made_beside_the_blocks(python_path, monkeypatch):
    """Without a second device, this only sees that a place is given."""
    empty, x = paddle.ones([1, 0]), paddle.ones([2])
    op, square = BlockDiag(empty, paddle.eye(2)), BlockDiag(paddle.eye(2))
    to_tensor = paddle.to_tensor
    for name in ('zeros', 'ones', 'full', 'arange', 'eye'):
        monkeypatch.delattr(paddle, name)
    monkeypatch.setattr(
        paddle, 'to_tensor', lambda a, *, place: to_tensor(a, place=place)
    )
    assert (2 * op @ x).tolist() == [0, 2, 2]
    assert square.inverse().slogdet()[0].item() == 1


def test_a_gpus_error_names_the_singular_block(python_path, monkeypatch):
    inverse = paddle.linalg.inv

    def as_on_a_gpu(x):
        try:
            return inverse(x)
        except ValueError:
            raise RuntimeError('singular U') from None

    monkeypatch.setattr(paddle.linalg, 'inv', as_on_a_gpu)
    op = BlockDiag(paddle.eye(2), paddle.zeros([1]))
    with pytest.raises(ValueError, match='Block 1 is singular'):
        op.inverse()
    monkeypatch.setattr(
        paddle.linalg, 'inv', mock.Mock(side_effect=RuntimeError)
    )
    with pytest.raises(RuntimeError):  # No block is to blame for this one.
        op.inverse()


def test_errors_of_the_algebra():
    eye, wide = paddle.eye(2), paddle.ones([2, 3])
    op, stack = BlockDiag(eye, wide), BlockDiag(paddle.ones([2, 2, 2]))
    batched = [BlockDiag(paddle.ones([n, 1, 1]), batched=True) for n in (2, 3)]
    signs = BlockDiag(paddle.to_tensor([1.0, 1, -1, 1]).reshape([4, 1, 1]))
    misfit = r'Block 1 has shape \[2, 3\] on the left and '
    for error, message, call in (
        (ValueError, misfit + r'\[2, 2\].*equal shapes', lambda: op + stack),
        (ValueError, misfit + r'\[2, 3\].*inner sizes', lambda: op @ op),
        (ValueError, r'Block 1 .*\[3, 2\].*solve', lambda: stack.solve(op.T)),
        (ValueError, 'has a block 1', lambda: op - BlockDiag(eye)),
        (ValueError, 'must broadcast', lambda: batched[0] + batched[1]),
        (ValueError, 'of x must', lambda: batched[0] @ paddle.ones([3, 1, 1])),
        (ValueError, 'Block 2 is not positive definite', signs.cholesky),
        (ValueError, 'Block 1 must be square', op.trace),
        (ValueError, 'f must keep', lambda: stack.map(lambda x: x[0])),
        (TypeError, 'result of f.*int', lambda: op.map(lambda x: 1)),
        (TypeError, 'unsupported operand', lambda: op + 1),
        (TypeError, 'unsupported operand', lambda: op - 'text'),
        (TypeError, 'number or a Tensor', lambda: op * eye),
        (TypeError, r'^BlockDiag takes.*as blocks', lambda: BlockDiag(3)),
    ):
        with pytest.raises(error, match=message):
            call()


def test_copies_keep_the_operator_tied_to_its_layer():
    for form in ('cut', 'stack', 'list'):
        net = Solver(form)
        net.op = net.op.T
        twin = copy.deepcopy(net)
        for parameter in twin.parameters():
            parameter.set_value(2 * parameter)
        assert twin(paddle.ones([4])).tolist() == [0.25] * 4
        assert net(paddle.ones([4])).tolist() == [0.5] * 4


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


def test_sparse_blocks_stay_current_and_sparse():
    values = paddle.to_tensor([2.0, 3.0])
    block = paddle.sparse.sparse_coo_tensor([[0, 0], [1, 1]], values, [2, 2])
    op, x = BlockDiag(block, block), paddle.ones([4])
    assert (op @ x).tolist() == op.to_dense().sum(1).tolist() == [5, 0, 5, 0]
    block.values().scale_(2.0)
    assert (op @ x).tolist() == [10, 0, 10, 0]
    assert (0.5 * op.T).blocks[0].is_sparse_coo()
    assert (0.5 * op.T @ x).tolist() == [0, 5, 0, 5]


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
        (TypeError, r'blocks\[1\].*float', lambda: BlockDiag([eye, 1.0])),
        (
            ValueError,
            r'blocks\[0\] must have 0, 1',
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


def test_a_held_operators_product_breaks_no_graph():
    @psdb.check_no_breakgraph
    @psdb.check_no_fallback
    def product(op, x):
        return op.matmul(x) + 1, psdb.in_sot()

    _, op, dense = build([(2, 3), (1, 2)] * 4 + [(3, 3)])
    x = sample((dense.shape[1],), 'float64')
    out, traced = to_static(product, full_graph=False)(op, to_paddle(x))
    assert traced
    assert_equal(out, dense @ x + 1)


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


def test_another_type_gets_its_turn_in_a_sum():
    class Other:
        def __radd__(self, op):
            return 'its turn'

    op = BlockDiag(paddle.eye(2))
    assert op + Other() == 'its turn'
    with pytest.raises((TypeError, ValueError)):
        op + paddle.eye(2)


@pytest.mark.parametrize(
    'name',
    [name for name in dir(BlockDiag) if not name.startswith('_')]
    + ['__add__', '__sub__', '__mul__', '__truediv__', '__neg__']
    + ['__matmul__', '__rmatmul__'],
)
def test_every_member_has_an_example_that_runs(name):
    member = getattr(BlockDiag, name)
    test = doctest.DocTestParser().get_doctest(member.__doc__, {}, name, '', 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert (failed, attempted > 0) == (0, True)
