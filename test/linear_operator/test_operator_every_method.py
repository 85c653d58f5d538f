"""The values and derivatives of every member of BlockDiag, by operator_cells.

Eager mode runs every cell. Compiling is slow, so it runs pairwise combinations
of some; test_engines.py has the values of all.
"""

import numpy as np
import pytest
from operator_cells import CELLS, KINDS, MEMBERS, Cell, operator
from support import paddle_fault, pairwise
from tensor_test_utils import to_paddle

import paddle
from paddle.jit import to_static
from paddle_blockpad._paddle.releases import TESTED_RELEASES as ALL

pytestmark = pytest.mark.filterwarnings('ignore:Casting complex')
DTYPES = 'float64', 'complex128'


def expect_no_complex_sparse(kind, dtype, request):
    if kind == 'sparse' and dtype == 'complex128':
        reason = 'no complex sparse tensors'
        mark = paddle_fault('2.6.2', raises=RuntimeError, reason=reason)
        request.applymarker(mark)


@pytest.mark.parametrize('dtype', DTYPES)
@pytest.mark.parametrize(('kind', 'member'), CELLS)
def test_values_and_gradients(kind, member, dtype, request):
    expect_no_complex_sparse(kind, dtype, request)
    for trainable in Cell(kind, member, dtype).subsets():
        Cell(kind, member, dtype).check(trainable)


@pytest.mark.parametrize(
    ('kind', 'member', 'dtype', 'subset', 'full_graph'),
    pairwise(
        (*cell, dtype, subset, full_graph)
        for i, cell in enumerate(CELLS)
        if cell[0] in ('ragged', 'sparse') or i % 4 == 0
        for dtype in DTYPES
        for subset in (0, 1, -1)
        for full_graph in (True, False)
        if full_graph or cell[0] in ('ragged', 'sparse')
    ),
)
def test_compiled_gradients(kind, member, dtype, subset, full_graph, request):
    expect_no_complex_sparse(kind, dtype, request)
    cell = Cell(kind, member, dtype)
    subsets = cell.subsets()
    to_static(cell, full_graph=full_graph)
    cell.check(subsets[subset % len(subsets)], compiled=True)


@pytest.mark.parametrize('dtype', DTYPES)
@pytest.mark.parametrize(
    ('kind', 'member'),
    # That one takes Paddle's exp and multiply; 'sign plus log' stands for it.
    [cell for cell in CELLS if cell[1] != 'determinant'],
)
def test_higher_derivatives(kind, member, dtype, request):
    """Every cell has a right second derivative.

    The fourth takes many times as long, and each subset of trainable inputs
    takes another run. So the cells take turns at those, in such a way that each
    member gets them on several kinds, and each kind with several members.
    """
    expect_no_complex_sparse(kind, dtype, request)
    if (member, dtype) == ('map', 'complex128'):
        reason = "the second derivative of f's complex product is wrong"
        request.applymarker(
            paddle_fault(*ALL, raises=AssertionError, reason=reason)
        )
    subsets = Cell(kind, member, dtype).subsets()
    if kind == 'sparse':  # A sparse block has no second derivative.
        subsets = [subset for subset in subsets if 'first' not in subset]
        if MEMBERS[member][2] in ('op', '', '1'):
            subsets = [('rest',)]
    turn = list(KINDS).index(kind) + list(MEMBERS).index(member)
    *fewer, everything = subsets
    Cell(kind, member, dtype).check(everything, order=2 if turn % 4 else 4)
    if fewer:
        Cell(kind, member, dtype).check(fewer[turn % len(fewer)], order=2)


@pytest.mark.parametrize('trainable', [['first'], ['first', 'rest', 'other']])
@pytest.mark.parametrize('member', ['batch', 'rows'])
@pytest.mark.parametrize('kind', ['ragged', 'stack', 'oblong'])
def test_second_derivatives_in_a_graph(case, kind, member, trainable):
    cell = Cell(kind, member, 'float64')

    def second(*leaves):
        for leaf, role in zip(leaves, cell.roles):
            leaf.stop_gradient = role not in trainable
        eager = paddle.in_dynamic_mode()
        y = cell.compute(list(leaves), operator, MEMBERS[member][0])[0]
        for last in (False, True):
            y = (y * y).sum()
            if eager:
                (y,) = paddle.grad(y, leaves[0], create_graph=not last)
            else:
                (y,) = paddle.static.gradients(y, leaves[0])
        return y

    expected = second(*map(to_paddle, cell.arrays)).numpy()
    np.testing.assert_allclose(
        case.run_static(second, cell.arrays)[1], expected
    )
