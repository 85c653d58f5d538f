"""BlockDiag where Paddle's ops round, alias, or give no gradient."""

import numpy as np
import pytest
from tensor_test_utils import to_paddle

import paddle
from paddle.jit import to_static
from paddle_blockpad import BlockDiag
from paddle_blockpad._operator.ops import solvers


@pytest.mark.parametrize('shape', [(2, 2), (3, 1, 1), (1, 2, 2), (1,)])
def test_the_diagonal_is_no_view(shape):
    block = paddle.ones(shape)
    BlockDiag(block).diagonal()[0] = 9
    assert (block == 1).all()


@pytest.mark.parametrize('dtype', ['int8', 'uint8', 'int16', 'int32', 'int64'])
@pytest.mark.parametrize('width', [1, 7, 5000])
def test_integer_products_are_numpys(case, dtype, width):
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    a = random.integers(limits.min, limits.max, (4, width), dtype, True)
    a[0], a[1] = limits.min, limits.max
    op = BlockDiag(to_paddle(a))
    case.assert_same(op @ to_paddle(a.T), a @ a.T)
    case.assert_same((op @ op.T).to_dense(), a @ a.T)


def test_an_integer_product_above_float32():
    op = BlockDiag(paddle.to_tensor([[4097]]))
    assert (op @ paddle.to_tensor([4097])).item() == 16785409


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize(
    ('dtype', 'c'),
    [
        *(('float32', kind(2)) for kind in (np.uint16, np.uint32, np.uint64)),
        ('float32', np.longdouble(2)),
        ('float32', np.True_),
        ('float64', 10**20),
        ('int64', np.uint16(2)),
        ('int64', 2**62 + 1),
    ],
)
def test_any_number_scales(dtype, c, compiled):
    def scaled(block, c):
        return (c * BlockDiag(block)).to_dense()

    function = to_static(scaled, full_graph=True) if compiled else scaled
    out = function(paddle.ones([1], dtype), c)
    assert (out.item(), out.numpy().dtype) == (c, dtype)


@pytest.mark.parametrize(('dtype', 'c'), [('int64', 10**20), ('uint8', -1)])
def test_a_factor_beyond_an_integer_dtype(dtype, c):
    with pytest.raises(ValueError, match=f'fit into {dtype}'):
        c * BlockDiag(paddle.ones([1]).astype(dtype))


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


def trainable_csr():
    return paddle.sparse.sparse_csr_tensor(
        [0, 1, 2], [1, 0], [2.0, 3.0], [2, 2], stop_gradient=False
    )


@pytest.mark.parametrize(
    'loss',
    [
        lambda b: (BlockDiag(b, b) @ paddle.to_tensor([1.0, 2, 0, 3])).sum(),
        lambda b: (
            (BlockDiag(b).T.to_dense()[1] * 5).sum()
            + (BlockDiag(b) @ paddle.to_tensor([1.0, 0])).sum()
        ),
        lambda b: (
            paddle.sparse.block_diag(b, b).values()
            @ paddle.to_tensor([2.0, 1, 3, 0])
        ),
    ],
)
def test_a_csr_block_gets_a_csr_gradient(loss):
    block = trainable_csr()
    y = loss(block)
    for passes in (1, 2, 3):
        (alone,) = paddle.grad(y, block, retain_graph=True)
        assert alone.values().tolist() == [5, 1]
        y.backward(retain_graph=True)
        assert block.grad.is_sparse_csr()
        assert block.grad.to_dense().tolist() == [[0, 5 * passes], [passes, 0]]


def test_the_gradient_of_a_computed_csr_block():
    source = trainable_csr()
    block = paddle.sparse.square(source)
    (BlockDiag(block, block) @ paddle.ones([4])).sum().backward()
    assert source.grad.values().tolist() == [8, 12]


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize(
    'make',
    [
        lambda: [paddle.zeros([2, 3]).to_sparse_coo(2)],
        lambda: [paddle.zeros([2, 0]), paddle.zeros([0, 3])],
    ],
)
def test_the_operands_gradient_if_no_block_stores_a_value(make, compiled):
    op = BlockDiag(make())

    def product(op, x):
        return op @ x

    x = paddle.to_tensor([1, np.nan, 1], 'float32', stop_gradient=False)
    out = (to_static(product, full_graph=True) if compiled else product)(op, x)
    out.sum().backward()
    assert (out.tolist(), x.grad.tolist()) == ([0, 0], [0, 0, 0])


def test_it_follows_a_change_of_dtype():
    first, second = paddle.nn.Linear(2, 2), paddle.nn.Linear(2, 2)
    op, x = BlockDiag(first.weight, second.weight), paddle.ones([4])
    before = (op @ x).numpy()
    first.to(dtype='float64')
    assert op.dtype == op.T.dtype == (op @ x).dtype == paddle.float64
    np.testing.assert_allclose((op @ x).numpy(), before, atol=1e-6)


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
