"""Every public name in each of Paddle's engines; see engine_table.py."""

import engine_table
import engines
import numpy as np
import pytest
from support import paddle_fault, pairwise
from tensor_test_utils import sample

import paddle
from paddle_blockpad import BlockDiag

ROWS = pairwise(
    (
        (engine.__name__, *row)
        for engine in engines.PADDLES
        for row in engine_table.rows()
    ),
    # Most faults are the predictor's, in float32.
    prefer=lambda row: (row[0] == 'predictor', row[3] == 'float32'),
)


@pytest.mark.parametrize('row', ROWS, ids='-'.join)
def test_engine(row, request):
    if row[2:4] == ('sparse', 'complex64'):
        reason = 'no complex sparse tensors'
        request.applymarker(
            paddle_fault('2.6.2', raises=RuntimeError, reason=reason)
        )
    engine_table.check(getattr(engines, row[0]), *row[1:])


@pytest.mark.parametrize('count', [1, 4])
@pytest.mark.parametrize('size', [(1, 1), (2, 1), (1, 2)], ids=str)
@pytest.mark.parametrize('columns', [1, 6])
def test_sizes_of_one_in_the_predictor(count, size, columns):
    def products(inputs):
        stack, x, y = inputs
        op = BlockDiag(stack)
        outs = op @ x, op.T @ y, op.rmatmul(y.t()), op.T.rmatmul(x.t())
        return [*outs, (op @ op.T).to_dense(), (op.T @ op).to_dense()]

    shapes = [(count, *size), *((count * n, columns) for n in size[::-1])]
    arrays = list(map(sample, shapes))
    served = engines.predictor(products, arrays, shapes)
    for out, expected in zip(served, engines.eager(products, arrays)):
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize('dtype', ['float32', 'float64'])
@pytest.mark.parametrize('name', engine_table.FUNCTIONS)
def test_inputs_from_a_multiply_in_the_predictor(name, dtype):
    """It fuses that op with an unsqueeze."""
    if name.startswith(('mask', 'indices')):
        dtype = 'int64' if '64' in dtype else 'int32'
    engine_table.check(engines.predictor, name, '', dtype, 'known', 'together')


@pytest.mark.parametrize('member', ['divided', 'upper triangle'])
def test_the_predictor_leaves_the_blocks_alone(member):
    row = member, 'stack', 'float32', 'known', 'together'
    engine_table.check(engines.predictor, *row)


@pytest.mark.parametrize(
    'function',
    [
        lambda a, x: paddle.nn.ZeroPad1D(1)(x + a.sum()),
        lambda a, x: paddle.block_diag(a, x, batched=True),
        lambda a, x: BlockDiag(a, a) @ x,
        lambda a, x: BlockDiag(a + x.sum(), a).T.to_dense(),
    ],
)
def test_a_result_may_be_reshaped_in_the_predictor(function):
    """Each of these may end in a transpose."""

    def reshaped(inputs):
        return [function(*inputs).reshape([-1, 1])]

    arrays = [sample(shape, 'float64') for shape in ((2, 2), (3, 4, 2))]
    served = engines.predictor(reshaped, arrays, [(2, 2), (-1, -1, -1)])
    np.testing.assert_array_equal(served, engines.eager(reshaped, arrays))
