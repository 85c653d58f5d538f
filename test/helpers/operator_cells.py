"""A table of test cases that compare BlockDiag with dense NumPy matrices.

A "member" is an operation on a BlockDiag, such as 'inverse' (see MEMBERS). A
"kind" is a set of blocks to build the BlockDiag from, such as 'ragged' (see
KINDS). A "cell" of the table is one member applied to one kind.

A cell's first derivative is compared with finite differences of the NumPy
function, and each higher derivative with finite differences of the one before.
"""

import functools
import itertools

import numpy as np
from tensor_test_utils import sample, to_numpy, to_paddle

import paddle
from paddle_blockpad import BlockDiag
from paddle_blockpad._operator.paddle_matrices import multiply

# Each entry lists the shapes of the tensors from which a test builds one
# BlockDiag. The three blocks of 'sparse' are COO, dense and CSR.
SQUARE = {
    'ragged': [(2, 2), (), (2, 2), (3, 3), (2, 2), (2, 2), (1,)],
    'stack': [(4, 2, 2)],
    'empty': [(2, 2), (0, 0), (1, 1)],
    'sparse': [(3, 3), (2, 2), (2, 2)],
    'batched': [(2, 1, 2, 2), (1, 1), (3, 2, 2), (2, 2), (2, 2)],
    'batched from 1': [(1, 2, 2), (0, 0), (1, 1, 1)],
    'batched beside 1': [(1, 2, 2), (3, 1, 1)],
    'ordered': [(2, 2)] * 4 + [(1, 1)],
}
KINDS = {
    **SQUARE,
    'oblong': [(2, 3), (2, 0), (2, 3), (0, 1), (2, 3), (2, 3), (2,)],
    'oblong stack': [(3, 1, 2)],
    'cut': [(2, 1)] * 4 + [(1, 0), (1, 2)],
}


def leaf(array, dtype='float64'):
    return to_paddle(np.array(array, dtype), stop_gradient=False)


def one_block(array, dtype='float64'):
    return BlockDiag(to_paddle(np.array(array, dtype)))


def small_operator(dtype):
    """Return a 6x6 BlockDiag, and the same matrix as a NumPy array.

    BlockDiag computes the 2x2 block alone and the four 1x1 blocks as one stack,
    so this matrix exercises both ways.
    """
    arrays = [sample((2, 2), dtype), *[sample((1, 1), dtype)] * 4]
    op = BlockDiag(map(to_paddle, arrays))
    return op, _joined(list(map(to_numpy, arrays)))


def adjoint(m):
    return m.conj().swapaxes(-1, -2)


def log_and_sign(found):
    return found[1], found[0]


def cubed(m):
    return m * m * m


def square_times(values, vectors, x):
    """Return M @ M @ x, given the eigenvalues and eigenvectors of a matrix M.

    Eigenvectors may differ from NumPy's in order and phase. This product
    depends on neither, so it can be compared with NumPy's.
    """
    y = vectors.H @ x
    column = values.unsqueeze(-1).astype(y.dtype)
    return vectors @ multiply(column, multiply(column, y))


# Each entry is (function, NumPy reference, second operand). The function takes
# a BlockDiag m and the second operand. The reference is None if the same
# function works on NumPy arrays. The second operand is one of:
#  - None, if there is none.
#  - 'op', for another BlockDiag.
#  - A tensor's shape, with one character per axis. If m has shape (h, w), then
#    '3w2' means (3, w, 2), 'h' means (h,), and '' means a 0-D tensor.
MEMBERS = {
    'vector': (lambda m, x: m @ x, None, 'w'),
    'matrix': (lambda m, x: m @ x, None, 'w2'),
    'batch': (lambda m, x: m @ x, None, '3w2'),
    'vector from the left': (
        lambda m, x: m.rmatmul(x),
        lambda m, x: x @ m,
        'h',
    ),
    'rows': (lambda m, x: m.rmatmul(x), lambda m, x: x @ m, '32h'),
    'rows of a matrix': (lambda m, x: m.rmatmul(x), lambda m, x: x @ m, '7h'),
    'to_dense': (lambda m, _: m.T, lambda m, _: m.swapaxes(-1, -2), None),
    'H': (lambda m, x: m.H @ x, lambda m, x: adjoint(m) @ x, 'h2'),
    'sum': (lambda m, n: m + n, None, 'op'),
    'difference': (
        lambda m, n: m.T - n.T,
        lambda m, n: (m - n).swapaxes(-1, -2),
        'op',
    ),
    'product': (lambda m, n: m @ n.H, lambda m, n: m @ adjoint(n), 'op'),
    'scaled': (lambda m, c: 0.5 * m * c, None, ''),
    'negative': (lambda m, _: -m, None, None),
    'divided': (lambda m, c: m / 3 / c, None, '1'),
    'map': (lambda m, _: m.map(cubed), lambda m, _: cubed(m), None),
}
SQUARE_MEMBERS = {
    'diagonal': (
        lambda m, _: m.diagonal(),
        lambda m, _: np.einsum('...ii->...i', m),
        None,
    ),
    'trace': (lambda m, _: m.trace(), lambda m, _: np.einsum('...ii', m), None),
    'add a number': (
        lambda m, c: m.add_diagonal(2).add_diagonal(c),
        lambda m, c: m + (2 + c) * np.eye(m.shape[-1], dtype=m.dtype),
        '',
    ),
    'add a diagonal': (
        lambda m, d: m.T.add_diagonal(d),
        lambda m, d: m.swapaxes(-1, -2) + np.diag(d),
        'h',
    ),
    'add diagonals': (
        lambda m, d: m.add_diagonal(d),
        lambda m, d: m + d[..., None] * np.eye(m.shape[-1], dtype=m.dtype),
        '3h',
    ),
    'eigh': (
        lambda m, x: square_times(*(m + m.H).eigh(), x),
        lambda m, x: np.linalg.matrix_power(m + adjoint(m), 2) @ x,
        'h2',
    ),
    'upper triangle': (
        lambda m, b: m.triangular_solve(b),
        lambda m, b: np.linalg.inv(np.triu(m)) @ b,
        '3h2',
    ),
    'lower triangle': (
        lambda m, n: m.T.triangular_solve(n, upper=False),
        lambda m, n: np.linalg.solve(np.tril(m.swapaxes(-1, -2)), n),
        'op',
    ),
    'solve vector': (
        lambda m, b: m.solve(b),
        lambda m, b: np.linalg.inv(m) @ b,
        'h',
    ),
    'solve batch': (
        lambda m, b: m.T.solve(b),
        lambda m, b: np.linalg.inv(m.swapaxes(-1, -2)) @ b,
        '3h2',
    ),
    'solve operator': (lambda m, n: m.solve(n), np.linalg.solve, 'op'),
    'inverse': (lambda m, _: m.inverse(), lambda m, _: np.linalg.inv(m), None),
    'cholesky': (
        lambda m, _: (m @ m.H).cholesky(),
        lambda m, _: np.linalg.cholesky(m @ adjoint(m)),
        None,
    ),
    'determinant': (
        lambda m, _: (lambda sign, log: sign * log.exp())(*m.slogdet()),
        lambda m, _: np.linalg.det(m),
        None,
    ),
    'sign plus log': (
        lambda m, _: (lambda sign, log: sign + log.astype(sign.dtype))(
            *m.slogdet()
        ),
        lambda m, _: sum(np.linalg.slogdet(m)),
        None,
    ),
    'slogdet': (
        lambda m, _: log_and_sign(m.slogdet()),
        lambda m, _: log_and_sign(np.linalg.slogdet(m)),
        None,
    ),
}
CELLS = [
    *itertools.product(KINDS, MEMBERS),
    *itertools.product(SQUARE, SQUARE_MEMBERS),
]
MEMBERS |= SQUARE_MEMBERS


def dense(kind, arrays):
    """Return the NumPy matrix that `operator` represents for these inputs."""
    if kind == 'cut':
        return arrays[0] * _joined([np.ones(s, bool) for s in KINDS[kind]])
    return _joined(arrays[0] if 'stack' in kind else arrays)


def _joined(blocks):
    # This does not call SciPy's block_diag, which is too slow for the tens of
    # thousands of calls that the finite differences need.
    blocks = [np.atleast_2d(block) for block in blocks]
    batch = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    size = [sum(block.shape[axis] for block in blocks) for axis in (-2, -1)]
    out, top, left = np.zeros([*batch, *size], np.result_type(*blocks)), 0, 0
    for block in blocks:
        height, width = block.shape[-2:]
        out[..., top : top + height, left : left + width] = block
        top, left = top + height, left + width
    return out


def operator(kind, tensors):
    if kind == 'cut':
        return BlockDiag.from_dense(tensors[0], KINDS[kind])
    lone = 'stack' in kind
    return BlockDiag(tensors[0] if lone else tensors, batched='batched' in kind)


class Cell(paddle.nn.Layer):
    """A test case that applies one BlockDiag operation to random inputs.

    `member` names the operation in MEMBERS, and `kind` names the block shapes
    in KINDS. Each input has a role: the 'first' block, the 'rest' of the
    blocks, or the 'other' operand. The methods' `trainable` argument lists the
    roles whose inputs need gradients.
    """

    def __init__(self, kind, member, dtype):
        super().__init__()
        self.kind, self.member, self.dtype_name = kind, member, dtype
        self.random = np.random.default_rng(0)
        shapes = [np.sum(KINDS[kind], 0)] if kind == 'cut' else KINDS[kind]
        self.count, other = len(shapes), MEMBERS[member][2]
        self.arrays = list(map(self.draw, shapes))
        height, width = dense(kind, self.arrays).shape[-2:]
        if other == 'op':
            # The other operand is a BlockDiag with the same block sizes. Give
            # it a list of blocks even if `kind` is a stack, so that the test
            # mixes the two forms.
            (count, *size), listed = shapes[0], 'stack' in kind
            self.arrays += map(self.draw, [size] * count if listed else shapes)
        elif other is not None:
            sizes = [{'h': height, 'w': width}.get(n) or int(n) for n in other]
            self.arrays.append(self.draw(sizes))
        self.other_kind = 'ragged' if 'stack' in kind else kind
        self.roles = ['first', *['rest'] * (self.count - 1)]
        self.roles += ['other'] * (len(self.arrays) - self.count)

    def draw(self, shape):
        if 'int' in self.dtype_name:
            # Draw from the dtype's whole range, so that products overflow.
            top = np.iinfo(self.dtype_name).max
            return np.asarray(
                self.random.integers(-top, top, shape, self.dtype_name)
            )
        parts = self.random.normal(size=(2, *shape))
        is_complex = 'complex' in self.dtype_name
        array = parts[0] + 1j * parts[1] if is_complex else parts[0]
        return np.asarray(array, self.dtype_name)

    def compute(self, inputs, make, function):
        own, other = inputs[: self.count], inputs[self.count :]
        if MEMBERS[self.member][2] == 'op':
            other = [make(self.other_kind, other)]
        out = function(make(self.kind, own), other[0] if other else None)
        return out if isinstance(out, tuple) else (out,)

    def expected(self, arrays):
        ours, theirs, _ = MEMBERS[self.member]
        return self.compute(arrays, dense, theirs or ours)

    def forward(self, leaves):
        inputs = [self.sparse.get(i, x) for i, x in enumerate(leaves)]
        outs = self.compute(inputs, operator, MEMBERS[self.member][0])
        return [x.to_dense() if isinstance(x, BlockDiag) else x for x in outs]

    def leaves(self, trainable, compiled, arrays=None):
        """Return the inputs as dense tensors, and set `self.sparse`.

        `self.sparse` maps an input's index to the sparse tensor that `forward`
        uses in its place. A CSR block is never trainable, and a COO block is
        not trainable if `compiled` is true.
        """
        leaves = [
            to_paddle(array, stop_gradient=role not in trainable)
            for array, role in zip(arrays or self.arrays, self.roles)
        ]
        self.sparse = {}
        for i in range(0, len(leaves) - 2, 3) if self.kind == 'sparse' else ():
            coo, _, csr = leaves[i : i + 3]
            coo.stop_gradient |= compiled
            csr.stop_gradient = True
            self.sparse[i] = paddle.sparse.sparse_coo_tensor(
                np.indices([3, 3]).reshape(2, 9),
                coo.reshape([9]),
                [3, 3],
                stop_gradient=coo.stop_gradient,
            )
            self.sparse[i + 2] = csr.to_sparse_csr()
        return leaves

    def check(self, trainable, compiled=False, order=1):
        leaves = self.leaves(trainable, compiled)
        outs = self(leaves)
        for out, expected in zip(outs, self.expected(self.arrays)):
            assert list(out.shape) == list(np.shape(expected))
            assert out.numpy().dtype == expected.dtype
            np.testing.assert_allclose(out.numpy(), expected, 1e-8, 1e-9)
        moving = [not x.stop_gradient and 0 not in x.shape for x in leaves]
        if not any(moving):
            return
        weights = self.draw(outs[0].shape).astype(outs[0].numpy().dtype)
        steps = [self.draw(x.shape) * m for x, m in zip(leaves, moving)]

        def derivatives(leaves, out, highest):
            """Return the first `highest` derivatives of a loss, along `steps`.

            The loss is sum(real(out * weights) ** order), where `order` is the
            argument of `check`. The real part is taken before the power,
            because Paddle's complex products have wrong higher derivatives.
            """
            real = (out * to_paddle(weights)).astype('float64')
            y = functools.reduce(paddle.multiply, [real] * order).sum()
            inputs, found = list(itertools.compress(leaves, moving)), []
            for left in range(highest, 0, -1):
                if left == 1:
                    y.backward()
                    grads = [x.grad for x in inputs]
                else:
                    grads = paddle.grad(y, inputs, create_graph=True)
                pairs = zip(grads, itertools.compress(steps, moving))
                terms = ((g * to_paddle(s.conj())).sum() for g, s in pairs)
                y = sum(term.astype('float64') for term in terms)
                found.append(y.item())
            return found

        def lower_ones(t):
            arrays = [a + t * step for a, step in zip(self.arrays, steps)]
            loss = ((self.expected(arrays)[0] * weights).real ** order).sum()
            if order == 1:
                return np.array([loss])
            moved = self.leaves(trainable, compiled, arrays)
            return np.array(
                [loss, *derivatives(moved, self(moved)[0], order - 1)]
            )

        found, h = derivatives(leaves, outs[0], order), 1e-6
        expected = (lower_ones(h) - lower_ones(-h)) / (2 * h)
        np.testing.assert_allclose(found, expected, 1e-4, 1e-6)

    def subsets(self):
        roles = sorted(set(self.roles))
        sizes = range(1, len(roles) + 1)
        return [s for n in sizes for s in itertools.combinations(roles, n)]
