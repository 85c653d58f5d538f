"""BlockDiag's solvers and determinants, at the edges of their values."""

import numpy as np
import pytest
import scipy.linalg
from block_diag_test_utils import reference
from operator_cells import leaf, one_block
from tensor_test_utils import dtype_of, predict, sample, to_paddle

import paddle
from paddle.jit import to_static
from paddle.static import InputSpec
from paddle_blockpad import BlockDiag
from paddle_blockpad._operator.ops import solvers


def test_the_sign_of_a_badly_scaled_complex_block():
    block = np.array([[0, 0, -1], [1e4j, 0, 0], [1e8] * 3], 'complex64')
    assert BlockDiag(to_paddle(block)).slogdet()[0].item() == pytest.approx(-1j)
    random = np.random.default_rng(0)
    for _ in range(50):
        block = random.normal(size=(5, 5, 2)).view('complex128')[..., 0]
        rows, columns = 10.0 ** random.uniform(-6, 6, (2, 5))
        scaled = (rows[:, None] * block * columns).astype('complex64')
        sign = BlockDiag(to_paddle(scaled)).slogdet()[0].item()
        assert sign == pytest.approx(np.linalg.slogdet(block)[0], abs=1e-4)


@pytest.mark.parametrize('compiled', [False, True])
def test_the_gradient_of_a_complex_sign(compiled):
    def loss(block):
        sign, log = BlockDiag(block).slogdet()
        return sign.imag() + log

    function = to_static(loss, full_graph=True) if compiled else loss
    block = to_paddle([[1 + 0j]], stop_gradient=False)
    function(block).backward()
    assert block.grad.item() == pytest.approx(1 + 1j)
    sign, log = BlockDiag(block * 0).slogdet()
    assert (sign.item(), log.item()) == (0, -np.inf)


def test_a_large_stack_is_inverted_in_parts(python_path, monkeypatch):
    """As a GPU needs it."""
    inverse = paddle.linalg.inv

    def at_most_four(x):
        assert np.prod(x.shape[:-2]) <= 4
        return inverse(x)

    monkeypatch.setattr(solvers, '_MOST_MATRICES', 4)
    monkeypatch.setattr(paddle.linalg, 'inv', at_most_four)
    values = 2.0 ** np.arange(9)
    op = BlockDiag(to_paddle(values.reshape(9, 1, 1))).inverse()
    assert op.diagonal().tolist() == (1 / values).tolist()


@pytest.mark.parametrize('scale', [1e-30, 1, 1e30])
def test_small_blocks_need_no_lu(python_path, monkeypatch, scale):
    """On a GPU, lu waits for the device once for each matrix."""
    monkeypatch.delattr(paddle.linalg, 'lu')
    stack = np.random.default_rng(0).normal(0, scale, (50, 8, 8)).astype('f4')
    signs, logs = np.linalg.slogdet(stack.astype('f8'))
    sign, log = BlockDiag(to_paddle(stack)).slogdet()
    assert sign.item() == signs.prod()
    assert log.item() == pytest.approx(logs.sum(), 1e-5)


@pytest.mark.parametrize('upper', [False, True])
def test_a_complex_triangle_with_large_entries(upper):
    phases = np.random.default_rng(0).random((16, 16))
    a = (np.tril(3 * np.exp(2j * np.pi * phases), -1) + np.eye(16)).astype('c8')
    a, b = a.T.copy() if upper else a, np.ones(16, 'c8')
    out = one_block(a, 'c8').triangular_solve(to_paddle(b), upper)
    expected = scipy.linalg.solve_triangular(a, b, lower=not upper)
    np.testing.assert_allclose(out.numpy(), expected, 1e-4)


@pytest.mark.parametrize('dtype', ['float64', 'complex128'])
def test_only_the_lower_triangle_counts(dtype):
    op = one_block([[2, np.nan], [1, 2]], dtype)
    np.testing.assert_allclose(op.eigh()[0].numpy(), [1, 3])
    np.testing.assert_allclose(
        op.cholesky(), np.linalg.cholesky([[2, 1], [1, 2]])
    )
    with pytest.raises(ValueError, match='Block 0 is not positive definite'):
        one_block([[1, np.nan], [2, 1]], dtype).cholesky()


def test_nor_does_an_imaginary_diagonal():
    assert np.asarray(one_block([[1 + 0.5j]], 'c16').cholesky()).tolist() == [
        [1]
    ]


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


@pytest.mark.parametrize('tiny', [1e-9, 1e-16, 1e-100])
def test_a_tiny_diagonal_is_not_singular(python_path, tiny):
    out = one_block(np.diag([tiny, 1])).triangular_solve(
        paddle.ones([2], 'float64')
    )
    np.testing.assert_allclose(out.numpy(), [1 / tiny, 1])
    block = leaf(np.diag([tiny**2, 1]))
    BlockDiag(block).cholesky().trace().backward()
    np.testing.assert_allclose(block.grad.numpy(), np.diag([0.5 / tiny, 0.5]))


class Empty(paddle.nn.PReLU):
    def forward(self, x, y):
        op = BlockDiag(x.astype(self.kind), batched=True)
        out = (op.trace(), *op.slogdet())[self.which]
        return out.real() if out.is_complex() else out, y * self._weight


@pytest.mark.parametrize('dtype', ['float32', 'complex64'])
@pytest.mark.parametrize('batch', [[], [-1]])
@pytest.mark.parametrize('which', range(3))
def test_an_empty_operator_in_the_predictor(tmp_path, which, batch, dtype):
    net, path = Empty(), str(tmp_path / 'm')
    net.which, net.kind = which, dtype
    specs = [InputSpec([*batch, 0, 0]), InputSpec([1])]
    paddle.jit.save(net, path, specs)
    arrays = np.zeros([2] * len(batch) + [0, 0], 'f4'), np.ones(1, 'float32')
    expected = np.full([2] * len(batch), which == 1).tolist()
    assert predict(path, arrays).tolist() == expected


@pytest.mark.parametrize(('size', 'gap'), [(8, 2.0**-20), (31, 2.0**-5)])
def test_a_determinant_that_scaling_leaves_out_of_range(python_path, size, gap):
    """Each column's largest element is 1, and the determinant is subnormal."""
    a = np.diag([1, *[gap * 1.3] * (size - 1)]).astype('float32')
    a[0] = 1
    a[1, 1] *= 2.0**-5 if size == 8 else 2.0**-7
    expected = np.log(np.diag(a).astype('float64')).sum()
    assert one_block(a, 'float32').slogdet()[1].item() == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize('dtype', ['float32', 'float64', 'complex128', 'int32'])
def test_eigh_goes_block_after_block_and_reads_the_lower_triangle(dtype):
    arrays = [sample((n, n), dtype) for n in (2, 3, 2, 0, 1, 2, 2)]
    values, vectors = BlockDiag(map(to_paddle, arrays)).eigh()
    expected = np.concatenate(list(map(np.linalg.eigvalsh, arrays)))
    assert values.numpy().dtype == expected.dtype
    np.testing.assert_allclose(values.numpy(), expected, atol=1e-4)
    v = np.asarray(vectors)
    np.testing.assert_allclose(v.conj().T @ v, np.eye(12), atol=1e-5)
    below = np.tril(v * values.numpy() @ v.conj().T, -1)
    np.testing.assert_allclose(below, np.tril(reference(arrays), -1), atol=1e-4)


def test_eigh_of_a_block_whose_sum_overflows():
    values, _ = BlockDiag(3e38 * paddle.eye(2)).eigh()
    assert values.tolist() == pytest.approx([3e38] * 2)


def test_eigh_of_no_rows_and_of_16_bits():
    values, vectors = BlockDiag(to_paddle(np.zeros((0, 0), 'complex64'))).eigh()
    assert (dtype_of(values), values.shape[0]) == ('float32', 0)
    assert vectors.shape == [0, 0]
    values, vectors = BlockDiag(paddle.eye(2).astype('float16')).eigh()
    assert dtype_of(values) == dtype_of(vectors.to_dense()) == 'float16'


def weighted_values(stack, weights):
    return (BlockDiag(stack).eigh()[0] * weights).sum()


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize('dtype', ['float64', 'complex128'])
def test_the_gradient_of_eigenvalues(dtype, compiled):
    """Paddle's own is wrong after a batch's first, and NaN for equal values."""
    stack = to_paddle(np.array([np.eye(2)] * 2, dtype), stop_gradient=False)
    function = weighted_values
    if compiled:
        function = to_static(weighted_values, full_graph=True)
    function(stack, to_paddle([3.0, 3, 5, 5])).backward()
    np.testing.assert_allclose(stack.grad, [3 * np.eye(2), 5 * np.eye(2)])


@pytest.mark.parametrize('bad', [np.nan, np.inf])
def test_eigh_keeps_a_nan_in_its_block(bad):
    stack = np.array([[[2, 0], [bad, 2]], [[1, 0], [0, 3]]])
    values, vectors = BlockDiag(to_paddle(stack)).eigh()
    np.testing.assert_array_equal(values.numpy(), [np.nan, np.nan, 1, 3])
    np.testing.assert_array_equal(vectors.blocks.abs()[1].numpy(), np.eye(2))


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize('dtype', ['float32', 'complex64'])
@pytest.mark.parametrize('upper', [True, False])
def test_the_other_triangle_is_not_read(upper, dtype, compiled):
    def solved(block, b, upper):
        return BlockDiag(block).triangular_solve(b, upper=upper)

    function = to_static(solved, full_graph=True) if compiled else solved
    part = np.array([[2, 1], [0, 4]] if upper else [[2, 0], [1, 4]], dtype)
    block = to_paddle(np.where(part == 0, np.nan, part), stop_gradient=False)
    b = np.array([4, 8], dtype)
    out = function(block, to_paddle(b), upper)
    expected = scipy.linalg.solve_triangular(part, b, lower=not upper)
    np.testing.assert_allclose(out.numpy(), expected)
    out.sum().backward()
    np.testing.assert_array_equal(block.grad.numpy() == 0, part == 0)
