"""BlockDiag at the edges of its values, and beside Paddle's faults."""

import numpy as np
import pytest
import scipy.linalg
from tensor_test_utils import predict, to_paddle

import paddle
from paddle.static import InputSpec
from paddle_blockpad import BlockDiag
from paddle_blockpad._operator.ops import arithmetic


def leaf(array, dtype='float64'):
    return to_paddle(np.array(array, dtype), stop_gradient=False)


def of(array, dtype='float64'):
    return BlockDiag(to_paddle(np.array(array, dtype)))


@pytest.mark.parametrize('upper', [False, True])
def test_a_complex_triangle_with_large_entries(upper):
    phases = np.random.default_rng(0).random((16, 16))
    a = (np.tril(3 * np.exp(2j * np.pi * phases), -1) + np.eye(16)).astype('c8')
    a, b = a.T.copy() if upper else a, np.ones(16, 'c8')
    out = of(a, 'c8').triangular_solve(to_paddle(b), upper)
    expected = scipy.linalg.solve_triangular(a, b, lower=not upper)
    np.testing.assert_allclose(out.numpy(), expected, 1e-4)


@pytest.mark.parametrize('dtype', ['float64', 'complex128'])
def test_only_the_lower_triangle_counts(dtype):
    op = of([[2, np.nan], [1, 2]], dtype)
    np.testing.assert_allclose(op.eigh()[0].numpy(), [1, 3])
    np.testing.assert_allclose(
        op.cholesky(), np.linalg.cholesky([[2, 1], [1, 2]])
    )
    with pytest.raises(ValueError, match='Block 0 is not positive definite'):
        of([[1, np.nan], [2, 1]], dtype).cholesky()


def test_nor_does_an_imaginary_diagonal():
    assert np.asarray(of([[1 + 0.5j]], 'c16').cholesky()).tolist() == [[1]]


@pytest.mark.parametrize('scale', [2e20, 2e-25])
def test_a_complex_quotient_of_extreme_numbers(scale):
    np.testing.assert_allclose(of([[2 * scale]], 'c8') / scale, [[2]], 1e-6)


def test_equal_eigenvalues_whose_vectors_have_no_gradient():
    block, unused = leaf(np.diag([1, 1, 3])), leaf(np.eye(2))
    vectors = BlockDiag(block, unused).eigh()[1]
    (vectors.to_dense()[:, 2].sum() ** 2).backward()
    np.testing.assert_allclose(block.grad.numpy()[-1], [0.5, 0.5, 0])
    assert unused.grad.tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize('dtype', ['float32', 'float64'])
def test_eigenvalues_that_are_equal_to_rounding(dtype):
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=(500, 3, 3)))[0]
    for middle, check in (2, np.isnan), (2.001, np.isfinite):
        stack = leaf(turns * [2, middle, 5] @ turns.swapaxes(1, 2), dtype)
        values, vectors = BlockDiag(stack).eigh()
        v, roots = vectors.blocks, values.sqrt().reshape([-1, 1, 3])
        paddle.matmul(v * roots, v, transpose_y=True).sum().backward()
        assert check(stack.grad.numpy()).all()


@pytest.mark.parametrize('size', [2, 70])
@pytest.mark.parametrize('count', [1, 3, 4])
def test_map_gets_a_stack_of_all_blocks_of_a_size(count, size):
    blocks = [paddle.full([size, size], i + 1.0) for i in range(count)]
    seen = []

    def f(stack):
        seen.append(list(stack.shape))
        return stack[..., :1] / stack.max()

    out = BlockDiag(blocks[0], paddle.ones([1, 3]), *blocks[1:]).map(f)
    assert seen == [[count, size, size], [1, 1, 3]]
    expected = [1 / count, 1, *((i + 1) / count for i in range(1, count))]
    assert [x[0, 0].item() for x in out.blocks] == pytest.approx(expected)


@pytest.mark.parametrize('tiny', [1e-9, 1e-16, 1e-100])
def test_a_tiny_diagonal_is_not_singular(python_path, tiny):
    out = of(np.diag([tiny, 1])).triangular_solve(paddle.ones([2], 'float64'))
    np.testing.assert_allclose(out.numpy(), [1 / tiny, 1])
    block = leaf(np.diag([tiny**2, 1]))
    BlockDiag(block).cholesky().trace().backward()
    np.testing.assert_allclose(block.grad.numpy(), np.diag([0.5 / tiny, 0.5]))


CALLS = {
    'product': lambda op, x: op @ x,
    'solve': lambda op, x: op.solve(x),
    'negative': lambda op, x: (-op) @ x,
    'difference': lambda op, x: (op - op * 2) @ x,
}


@pytest.mark.parametrize('dtype', ['float64', 'complex128'])
@pytest.mark.parametrize('kind', ['list', 'odd', 'stack', 'cut'])
@pytest.mark.parametrize('name', CALLS)
def test_no_grad_vars_may_name_any_input(name, kind, dtype):
    sizes = [2, 513 if kind == 'odd' else 1]
    blocks = [leaf(np.eye(n), dtype) for n in sizes]
    op = BlockDiag(blocks)
    if kind in ('stack', 'cut'):
        blocks = [leaf([np.eye(3)] if kind == 'stack' else np.eye(3), dtype)]
        op = (
            BlockDiag(*blocks)
            if kind == 'stack'
            else op.from_dense(*blocks, sizes)
        )
    inputs = [*blocks, leaf(np.ones(op.shape[0]), dtype)]
    for named in inputs:
        others = [x for x in inputs if x is not named]
        expected = paddle.grad(CALLS[name](op, inputs[-1]), others)
        out = CALLS[name](op, inputs[-1])
        found = paddle.grad(out, others, no_grad_vars=[named])
        np.testing.assert_equal(
            *([x.numpy() for x in xs] for xs in (found, expected))
        )


@pytest.fixture(scope='module')
def huge():
    """Operators whose results would take hundreds of GB, or more."""
    tall = [paddle.ones([20_000 + i, 1]) for i in range(50)]
    return BlockDiag([paddle.eye(500, dtype='float64')] * 200_000), BlockDiag(
        tall * 100
    )


@pytest.mark.parametrize(
    'call',
    [
        lambda op, _: -op,
        lambda op, _: op + op,
        lambda op, _: op.inverse(),
        lambda op, _: op.map(paddle.abs),
        lambda _, tall: tall @ tall.T,
        lambda _, tall: (
            tall @ paddle.ones([1]).as_strided([5000, 20_000], [0, 0])
        ),
    ],
)
def test_a_result_that_is_too_large_is_refused_at_once(call, huge):
    with pytest.raises(MemoryError):
        call(*huge)


def test_a_csr_block_stays_usable_in_paddles_sparse_ops():
    block = (paddle.eye(2) * 3).to_sparse_csr()
    block.stop_gradient = False
    BlockDiag(block) @ paddle.ones([2])
    paddle.sparse.square(block).backward()
    assert block.grad.to_dense().tolist() == [[6, 0], [0, 6]]


@pytest.mark.parametrize('size', [1, 2])
def test_the_sixth_derivative_of_a_complex_solve(size):
    """It is holomorphic, so each gradient is the derivative's conjugate."""
    t, c = leaf(0.5 + 0.25j, 'c16'), 0.5 + 0.25j
    op = of(np.eye(size), 'c16') * t
    y, expected = op.solve(to_paddle(np.ones(size, 'c16'))), size / c
    for order in range(1, 7):
        seed = to_paddle(np.ones(y.shape, 'c16'))
        (grad,) = paddle.grad(y, t, seed, create_graph=True)
        y, expected = grad.conj(), expected * -order / c
        assert y.item() == pytest.approx(expected)


class OfNothing(paddle.nn.PReLU):
    def forward(self, x, y):
        op = BlockDiag(x.astype(self.kind), batched=True)
        out = (op.trace(), *op.slogdet())[self.which]
        return out.real() if out.is_complex() else out, y * self._weight


@pytest.mark.parametrize('dtype', ['float32', 'complex64'])
@pytest.mark.parametrize('batch', [[], [-1]])
@pytest.mark.parametrize('which', range(3))
def test_an_operator_of_nothing_in_the_predictor(tmp_path, which, batch, dtype):
    net, path = OfNothing(), str(tmp_path / 'm')
    net.which, net.kind = which, dtype
    specs = [InputSpec([*batch, 0, 0]), InputSpec([1])]
    paddle.jit.save(net, path, specs)
    arrays = np.zeros([2] * len(batch) + [0, 0], 'f4'), np.ones(1, 'float32')
    expected = np.full([2] * len(batch), which == 1).tolist()
    assert predict(path, arrays).tolist() == expected


@pytest.mark.parametrize(
    ('call', 'message'),
    [
        (lambda op: op.from_dense(paddle.eye(32), 32), 'size of each block'),
        (lambda op: op * paddle.ones([2]), r'a Tensor of shape \[2\]'),
        (
            lambda op: op + paddle.eye(2),
            r'other side of \+ must be a BlockDiag',
        ),
        (lambda op: op - paddle.eye(2), 'add_diagonal'),
    ],
)
def test_messages_name_the_cause(call, message):
    with pytest.raises(TypeError, match=message):
        call(of(np.eye(2)))


def test_results_keep_a_subclass():
    class Named(BlockDiag):
        pass

    op = Named(paddle.eye(2))
    op.name = 'mine'
    for out in (op.T, op.inverse(), -op, op @ op, op + op, op.eigh()[1]):
        assert (type(out), out.name) == (Named, 'mine')


def test_a_sampled_product_of_several_chunks(monkeypatch):
    monkeypatch.setattr(arithmetic, '_MOST_GATHERED', 4)
    random = np.random.default_rng(0)
    where, (a, b) = random.integers(0, 3, (2, 7)), random.random((2, 3, 2))
    out = arithmetic.sampled_product(*map(to_paddle, (*where, a, b)))
    np.testing.assert_allclose(out.numpy(), (a @ b.T)[tuple(where)])


@pytest.mark.parametrize(('size', 'gap'), [(8, 2.0**-20), (31, 2.0**-5)])
def test_a_determinant_that_scaling_leaves_out_of_range(python_path, size, gap):
    """Each column's largest element is 1, and the determinant is subnormal."""
    a = np.diag([1, *[gap * 1.3] * (size - 1)]).astype('float32')
    a[0] = 1
    a[1, 1] *= 2.0**-5 if size == 8 else 2.0**-7
    expected = np.log(np.diag(a).astype('float64')).sum()
    assert of(a, 'float32').slogdet()[1].item() == pytest.approx(
        expected, abs=1e-4
    )
