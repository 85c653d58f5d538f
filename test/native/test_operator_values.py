"""The extension's results against NumPy, around the edges of its tiles.

A vector has 4 or 8 elements. A tile is 6 rows by 2 vectors, and a panel has 128
terms and 192 rows. Factors are tiny to 8 rows, and in panels of 16 from 49 on.
"""

import numpy as np
import pytest
import scipy.linalg
from block_diag_test_utils import reference
from hypothesis import given, strategies as st
from tensor_test_utils import to_paddle

import paddle
from paddle_blockpad import BlockDiag

pytestmark = pytest.mark.usefixtures('only_the_extension')
DTYPES = 'float32', 'float64'
SMALL = [*range(1, 19), 23, 24, 25, 31, 32, 33]
SIZES = st.sampled_from(SMALL) | st.sampled_from(
    [*SMALL, 47, 48, 49, 63, 64, 65, 127, 128, 129, 191, 192, 193]
)
RANDOM = st.integers(0, 2**32).map(np.random.default_rng)


def strided(array, random):
    """A trainable tensor of the array: plain, transposed, or with gaps."""
    how = random.integers(4) if array.ndim else 0
    if how == 1 and array.ndim > 1:
        axes = list(range(array.ndim))[::-1]
        out = to_paddle(array.T.copy()).transpose(axes)
    elif how == 2:
        wide = np.pad(array, 1, constant_values=np.nan)
        out = to_paddle(wide)[(slice(1, -1),) * array.ndim]
    elif how == 3:
        wide = np.stack([array, array * np.nan], -1)
        out = to_paddle(wide)[..., 0]
    else:
        out = to_paddle(array)
    out.stop_gradient = False
    return out


@st.composite
def operators(draw, square=False, make=lambda a: a):
    """An operator in any storage, its tensors, M in float64, a generator."""
    random, dtype = draw(RANDOM), draw(st.sampled_from(DTYPES))
    size = SIZES.map(lambda n: (n, n)) if square else st.tuples(SIZES, SIZES)
    kind = draw(st.sampled_from(['list', 'stack', 'cut', 'batched']))
    sizes = draw(st.lists(size, min_size=1, max_size=3))
    if kind == 'stack':
        count = draw(st.sampled_from([1, 3, 4, 7, 8, 9, 17]))
        sizes = sizes[:1] * (count if max(sizes[0]) < 34 else 2)
    leads = [(), (9,), (1,), (2, 1)] if kind == 'batched' else [()]
    arrays = [
        make(random.normal(size=(*draw(st.sampled_from(leads)), *s))).astype(
            dtype
        )
        for s in sizes
    ]
    dense = reference(arrays)
    if kind == 'cut':
        tensors = [strided(np.where(dense == 0, np.nan, dense), random)]
        op = BlockDiag.from_dense(tensors[0], sizes)
    elif kind == 'stack':
        tensors = [strided(np.stack(arrays), random)]
        op = BlockDiag(tensors[0])
    else:
        tensors = [strided(array, random) for array in arrays]
        op = BlockDiag(tensors, batched=kind == 'batched')
    dense = dense.astype('float64')
    if draw(st.booleans()):
        op, dense = op.T, adjoint(dense)
    return op, tensors, dense, random


def adjoint(m):
    return m.swapaxes(-1, -2)


def dominant(a):
    """Well-conditioned, and with its largest elements off the diagonal."""
    n = a.shape[-1]
    return a + 3 * n**0.5 * np.roll(np.eye(n), 1, 0)


def definite(a):
    return a @ adjoint(a) + a.shape[-1] * np.eye(a.shape[-1])


def assert_close(out, expected):
    out = out.numpy()
    assert out.shape == expected.shape
    error = 300 * np.finfo(out.dtype).eps * max(np.abs(expected).max(), 1)
    np.testing.assert_allclose(out, expected, 0, error, equal_nan=False)


def drawn(shape, like, random):
    array = random.normal(size=shape).astype(like.numpy().dtype)
    return array.astype('float64'), strided(array, random)


def assert_blocks_gradient(op, tensors, expected, random):
    """Along a random step of the tensors. `expected` is the gradient of M."""
    steps = [random.normal(size=x.shape) for x in tensors]
    along = sum(
        (x.grad.numpy() * step).sum() for x, step in zip(tensors, steps)
    )
    with paddle.no_grad():
        for x, step in zip(tensors, steps):
            x[...] = to_paddle(step.astype(x.numpy().dtype))
    terms = np.asarray(op) * expected
    error = 300 * np.finfo(tensors[0].numpy().dtype).eps
    assert along == pytest.approx(
        terms.sum(), abs=error * (1 + np.linalg.norm(terms))
    )


@given(operators(), SIZES, st.booleans())
def test_products(drawn_operator, columns, rows):
    op, tensors, m, random = drawn_operator
    m = adjoint(m) if rows else m
    turn = adjoint if rows else lambda x: x
    shape = (m.shape[-1], columns)
    x, operand = drawn(shape[::-1] if rows else shape, tensors[0], random)
    out = op.rmatmul(operand) if rows else op @ operand
    assert_close(out, turn(m @ turn(x)))
    g, grad = drawn(out.shape, out, random)
    out.backward(grad)
    for_x = (adjoint(m) @ turn(g)).reshape(-1, *shape).sum(0)
    assert_close(operand.grad, turn(for_x))
    expected = turn(turn(g) @ adjoint(turn(x)))
    assert_blocks_gradient(op, tensors, expected, random)


@given(operators())
def test_vectors_and_operators(drawn_operator):
    op, tensors, m, random = drawn_operator
    x, operand = drawn(m.shape[-1:], tensors[0], random)
    assert_close(op @ operand, m @ x)
    assert_close(op.T.rmatmul(operand), m @ x)
    assert_close((op.T @ op).to_dense(), adjoint(m) @ m)


@pytest.mark.parametrize('dtype', DTYPES)
@pytest.mark.parametrize('shape', [(131, 301), (1100, 129)])
def test_a_large_block_and_a_vector(shape, dtype):
    """Long rows have their own loops. The batch makes the gradient a sum."""
    random = np.random.default_rng(0)
    m = random.normal(size=(2, *shape)).astype(dtype)
    op = BlockDiag(to_paddle(m), batched=True)
    x, operand = drawn(shape[1:], op.blocks[0], random)
    out = op @ operand
    assert_close(out, m @ x)
    g, grad = drawn(out.shape, out, random)
    out.backward(grad)
    assert_close(operand.grad, np.einsum('bij,bi->j', m, g))


@given(operators(True, dominant), SIZES)
def test_solve(drawn_operator, columns):
    op, tensors, m, random = drawn_operator
    b, operand = drawn((m.shape[-1], columns), tensors[0], random)
    out, inverse = op.solve(operand), np.linalg.inv(m)
    assert_close(out, inverse @ b)
    assert_close(op.inverse().to_dense(), inverse)
    g, grad = drawn(out.shape, out, random)
    out.backward(grad)
    for_b = adjoint(inverse) @ g
    assert_close(operand.grad, for_b.reshape(-1, *b.shape).sum(0))
    assert_blocks_gradient(op, tensors, -for_b @ adjoint(inverse @ b), random)


@given(operators(True, dominant))
def test_slogdet_and_diagonal(drawn_operator):
    op, tensors, m, random = drawn_operator
    assert_close(op.diagonal(), np.einsum('...ii->...i', m))
    for out, expected in zip(op.slogdet(), np.linalg.slogdet(m)):
        assert_close(out, expected)
    op.slogdet()[1].sum().backward()
    assert_blocks_gradient(op, tensors, adjoint(np.linalg.inv(m)), random)


@given(operators(True, definite), SIZES)
def test_cholesky_and_triangles(drawn_operator, columns):
    op, tensors, m, random = drawn_operator
    assert_close(op.cholesky().to_dense(), np.linalg.cholesky(m))
    b, operand = drawn((m.shape[-1], columns), tensors[0], random)
    for upper, part in ((True, np.triu(m)), (False, np.tril(m))):
        assert_close(
            op.triangular_solve(operand, upper), np.linalg.inv(part) @ b
        )


@given(
    st.lists(st.tuples(SIZES, SIZES), min_size=1, max_size=3),
    SIZES,
    st.sampled_from(DTYPES),
    st.booleans(),
    RANDOM,
)
def test_sparse_products(sizes, columns, dtype, rows, random):
    """The entries are in no order, and some repeat."""
    blocks, arrays, values, places, corner = (
        [],
        [],
        [],
        [],
        np.zeros((2, 1), int),
    )
    for size in sizes:
        where = random.integers(0, size, (random.integers(1, 60), 2)).T.copy()
        entries = random.normal(size=where.shape[1]).astype(dtype)
        values.append(to_paddle(entries, stop_gradient=False))
        blocks.append(
            paddle._C_ops.sparse_sparse_coo_tensor(
                values[-1], to_paddle(where), size
            )
        )
        arrays.append(np.zeros(size))
        np.add.at(arrays[-1], tuple(where), entries)
        places.append(tuple(where + corner))
        corner = corner + np.array(size)[:, None]
    op, m = BlockDiag(blocks), reference(arrays)
    shape = (columns, len(m)) if rows else (m.shape[1], columns)
    x, operand = drawn(shape, values[0], random)
    out = op.rmatmul(operand) if rows else op @ operand
    assert_close(out, x @ m if rows else m @ x)
    g, grad = drawn(out.shape, out, random)
    out.backward(grad)
    assert_close(operand.grad, g @ m.T if rows else m.T @ g)
    if all(len({*zip(*place)}) == len(place[0]) for place in places):
        for leaf, place in zip(values, places):  # Paddle's backward needs that.
            assert_close(leaf.grad, (x.T @ g if rows else g @ x.T)[place])


def hard_blocks(kind, n, dtype):
    random, digits = np.random.default_rng(n), np.finfo(dtype).precision
    a = random.normal(size=(64, n, n))
    if kind == 'ill-conditioned':
        u, _, v = np.linalg.svd(a)
        a = u * np.logspace(0, 2 - digits, n) @ v
    elif kind == 'small pivots':
        a[:, range(n), range(n)] *= 10.0**-digits
    else:
        scales = 10.0 ** random.uniform(-digits, digits, (2, 64, n))
        a = scales[0, :, :, None] * a * scales[1, :, None]
    return a.astype(dtype)


def errors(x, a, b):
    """The median and the worst of the blocks' backward errors."""
    x, a, b = (np.asarray(m, np.longdouble) for m in (x, a, b))
    largest = [np.abs(m).max((1, 2)) for m in (a @ x - b, a, x)]
    found = largest[0] / (largest[1] * largest[2])
    return np.array([np.median(found), found.max()])


@pytest.mark.parametrize('dtype', DTYPES)
@pytest.mark.parametrize('n', [2, 3, 8, 9, 25, 70])
@pytest.mark.parametrize(
    'kind', ['ill-conditioned', 'small pivots', 'badly scaled']
)
def test_it_is_as_accurate_as_lapack(kind, n, dtype):
    """In the same dtype. np.linalg would work in float64 for float32 too."""
    a = hard_blocks(kind, n, dtype)
    b = np.random.default_rng(0).normal(size=(64, n, 2)).astype(dtype)
    op, eye = BlockDiag(to_paddle(a)), np.eye(n, dtype=dtype)
    factors = list(map(scipy.linalg.lu_factor, a))
    slack = np.finfo(dtype).eps / 2
    for ours, right in (
        (op.solve(to_paddle(b.reshape(-1, 2))).numpy().reshape(b.shape), b),
        (op.inverse().blocks.numpy(), [eye] * 64),
    ):
        theirs = list(map(scipy.linalg.lu_solve, factors, right))
        assert (
            errors(ours, a, right) <= 4 * errors(theirs, a, right) + slack
        ).all()
    if dtype == 'float32':  # Only for this is there a more exact result.
        exact = np.linalg.slogdet(a.astype('float64'))[1]
        ours = BlockDiag(to_paddle(a), batched=True).slogdet()[1].numpy()
        theirs = [np.log(np.abs(lu.diagonal())).sum() for lu, _ in factors]
        ours, theirs = (np.median(np.abs(x - exact)) for x in (ours, theirs))
        assert ours <= 4 * theirs + slack * np.abs(exact).max()


@pytest.mark.parametrize('dtype', DTYPES)
@pytest.mark.parametrize('n', [3, 25, 70])
def test_cholesky_is_as_accurate_as_lapack(n, dtype):
    random, digits = np.random.default_rng(n), np.finfo(dtype).precision
    u = np.linalg.svd(random.normal(size=(64, n, n)))[0]
    scales = 10.0 ** random.uniform(-digits, digits, (64, n))
    a = u * np.logspace(0, 2 - digits, n) @ adjoint(u)
    a = (scales[:, :, None] * a * scales[:, None]).astype(dtype)
    ours = BlockDiag(to_paddle(a)).cholesky().blocks.numpy()
    theirs = np.array([scipy.linalg.cholesky(m, lower=True) for m in a])
    ours, theirs = (
        np.abs(
            (np.tril(x @ adjoint(x) - a)) / scales[:, None] / scales[:, :, None]
        ).max()
        for x in (ours.astype(np.longdouble), theirs.astype(np.longdouble))
    )
    assert ours <= 4 * theirs
