"""Ways to train that work on stock Paddle, and so must work here."""

import numpy as np
import pytest
from block_diag_test_utils import BlockDiagCase, reference
from support import IS_2_6, paddle_fault
from tensor_test_utils import FLOATING, sample, to_paddle

import paddle
import paddle.distributed as dist
import paddle_blockpad
from paddle import nn
from paddle.jit import to_static
from paddle_blockpad.native import chosen


def values_point_into_their_block():
    """Return whether Block.kwargs has the fault of freed-values.md.

    The crash itself depends on memory addresses, so look for its cause. For a
    pointer into the block, pybind11 returns the same Python object each time.
    """
    program = paddle.pir.Program()
    with paddle.pir_utils.IrGuard(), paddle.static.program_guard(program):
        kind = paddle.static.data('x', [1]).type()
    block = program.global_block()
    block.add_kwarg('y', kind)
    return block.kwargs()['y'] is block.kwargs()['y']


@pytest.mark.parametrize('by', [] if IS_2_6 else ['install', 'a first graph'])
def test_compiled_functions_may_be_freed(case, stock, by):
    assert values_point_into_their_block()
    if by == 'install':
        paddle_blockpad.install()
    else:
        case.run_static(paddle_blockpad.ZeroPad1D(1), [sample([1])])
    assert not values_point_into_their_block()


@pytest.mark.parametrize('shapes', [[(2, 3), (4, 2)], [(2, 2)] * 30])
@pytest.mark.parametrize('sharded', ['blocks', 'operand'])
def test_distributed_tensors(shapes, sharded, request):
    if sharded == 'blocks' or chosen.extension is None:
        errors = AttributeError, ValueError
        mark = paddle_fault('2.6.2', raises=errors, reason='stock fails too')
        request.applymarker(mark)

    def shard(x):
        mesh = dist.ProcessMesh([0], dim_names=['x'])
        return dist.shard_tensor(
            x, mesh, [dist.Replicate()], stop_gradient=x.stop_gradient
        )

    arrays = list(map(sample, shapes))
    blocks = [to_paddle(array, stop_gradient=False) for array in arrays]
    weights = sample(np.sum(shapes, 0) + 2)
    operand = to_paddle(weights)
    if sharded == 'blocks':
        blocks = list(map(shard, blocks))
    else:
        operand = shard(operand)
    out = nn.ZeroPad2D(1)(paddle.block_diag(blocks))
    np.testing.assert_array_equal(out.numpy(), np.pad(reference(arrays), 1))
    (out * operand).sum().backward()
    BlockDiagCase().assert_block_gradients(blocks, weights[1:-1, 1:-1])


@pytest.mark.parametrize('others', [[], [(1, 2)], [(3, 3)]])
def test_no_grad_vars_may_name_a_block(others):
    w = paddle.to_tensor([[2.0, 3.0]], stop_gradient=False)
    h = w * 2
    more = [to_paddle(sample(shape), stop_gradient=False) for shape in others]
    out = paddle.block_diag([h, paddle.ones([1, 1]), *more])
    (grad,) = paddle.grad(out.sum() + (w * w).sum(), [w], no_grad_vars=[h])
    assert grad.tolist() == [[4, 6]]


@pytest.mark.parametrize('dtype', FLOATING)
def test_without_stride_kernels(case, dtype):
    flags = paddle.get_flags('FLAGS_use_stride_kernel')
    case.addCleanup(paddle.set_flags, flags)
    paddle.set_flags({'FLAGS_use_stride_kernel': False})
    stack = to_paddle(sample((3, 2, 2), dtype), stop_gradient=False)
    grad = sample((8, 6), dtype)
    nn.ZeroPad2D([0, 0, 1, 1])(paddle.block_diag(stack)).backward(
        to_paddle(grad)
    )
    grid = grad[1:-1].reshape(3, 2, 3, 2)
    case.assert_same(stack.grad, grid[range(3), :, range(3)])


def joined(stack, blocks):
    return paddle.block_diag(stack) + paddle.block_diag(blocks)


def test_many_equal_blocks_compiled():
    array, grad = sample((20, 2, 3)), sample((40, 60))
    inputs = [to_paddle(a, stop_gradient=False) for a in (array, *array)]
    out = to_static(joined, full_graph=True)(inputs[0], inputs[1:])
    np.testing.assert_array_equal(out.numpy(), 2 * reference(list(array)))
    out.backward(to_paddle(grad))
    BlockDiagCase().assert_block_gradients(inputs[1:], grad)
    assert inputs[0].grad.tolist() == [x.grad.tolist() for x in inputs[1:]]


PAD, PAD_LAST = nn.ZeroPad1D(1), nn.ZeroPad1D(1, 'NLC')
UNEQUAL = nn.ZeroPad1D([1, 2])
# A product would not do: 2.6.2 compiles its third derivative wrongly.
T = np.tanh(1)


def second_derivative_of_a_pad(x):
    (first,) = paddle.grad(PAD(x).tanh(), x, create_graph=True)
    return paddle.grad(first, x, create_graph=True)[0]


def differentiate(y, x, order):
    for _ in range(order):
        (y,) = paddle.grad(y, x, create_graph=True)
    return y


def second_derivative_in_a_helper(x):
    return differentiate(PAD(x).tanh(), x, 2)


def second_derivative_channels_last(x):
    return differentiate(PAD_LAST(x).tanh(), x, 2)


def second_derivative_of_unequal_sides(x):
    return differentiate(UNEQUAL(x).tanh(), x, 2)


def derivative_of_a_stack(x):
    return differentiate(paddle.block_diag(x).tanh(), x, 1)


def derivative_of_a_pad(x):
    return differentiate(PAD(x).tanh(), x, 1)


SECOND, THIRD = -2 * T * (1 - T**2), (6 * T**2 - 2) * (1 - T**2)


@pytest.mark.parametrize('declared', [[20, 2, 2], [-1, 2, 2]])
@pytest.mark.parametrize(
    ('function', 'expected'),
    [
        (second_derivative_of_a_pad, THIRD),
        (second_derivative_in_a_helper, THIRD),
        (second_derivative_channels_last, THIRD),
        (second_derivative_of_unequal_sides, THIRD),
        (derivative_of_a_pad, SECOND),
        (derivative_of_a_stack, SECOND),
    ],
)
@pytest.mark.filterwarnings('ignore:paddle.grad has unsupported parameter')
def test_a_compiled_function_that_differentiates(
    function, expected, declared, request
):
    if expected == THIRD:
        releases = ['2.6.2', *['3.0.0'] * (-1 in declared)]
        reason = "pad3d's derivatives stop at the second"
        errors = RuntimeError, ValueError
        request.applymarker(
            paddle_fault(*releases, raises=errors, reason=reason)
        )
    x = to_paddle(np.ones((20, 2, 2), 'float32'), stop_gradient=False)
    spec = [paddle.static.InputSpec(declared, stop_gradient=False)]
    to_static(function, input_spec=spec, full_graph=True)(x).sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize('function', [PAD, paddle.block_diag])
def test_a_gradient_has_the_flag_of_stocks(function):
    x, y = (to_paddle(sample((2, 2)), stop_gradient=False) for _ in range(2))
    (function(x).sum() + paddle.concat([y, y]).sum()).backward()
    assert x.grad.stop_gradient is y.grad.stop_gradient is False
