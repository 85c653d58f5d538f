"""Which calls of BlockDiag the extension takes, and how its calls may fail."""

import ctypes
import sys
import threading
from unittest import mock

import numpy as np
import pytest
from support import python_events
from tensor_test_utils import to_paddle

import paddle
from paddle_blockpad import BlockDiag
from paddle_blockpad._operator.on_extension import ArrangedMatrices
from paddle_blockpad._paddle import autocast
from paddle_blockpad.native import chosen_arithmetic as chosen

MEMBERS = {
    'product': lambda op, x: op @ x,
    'rmatmul': lambda op, x: op.rmatmul(x),
    'solve': lambda op, x: op.solve(x),
    'inverse': lambda op, x: op.inverse().blocks[0],
    'cholesky': lambda op, x: op.cholesky().blocks[0],
    'slogdet': lambda op, x: op.slogdet()[1],
}


def parameter(n):
    block = paddle.create_parameter([n, n], 'float32')
    block.set_value(np.eye(n, dtype='float32') + 1)
    return block


def test_a_second_pass_needs_retain_graph():
    out = BlockDiag(parameter(2)).slogdet()[1]
    out.backward()
    with pytest.raises(RuntimeError, match='retain_graph'):
        out.backward()


@pytest.mark.parametrize('error', [KeyboardInterrupt, SystemExit, TimeoutError])
def test_an_interrupt_in_a_rule_arrives_as_what_it_is(arithmetic, error):
    block = parameter(2)
    out = BlockDiag(block, block).slogdet()[1]
    effects = [error(), mock.DEFAULT]
    with mock.patch.object(
        arithmetic, 'inverse', wraps=arithmetic.inverse, side_effect=effects
    ):
        with pytest.raises(error):
            out.backward()
            block.grad.numpy()  # It arrives here at the latest.
    np.testing.assert_allclose(block.grad.numpy() * 3, [[4, -2], [-2, 4]], 1e-6)


def test_an_error_of_the_rule_itself_ends_the_backward_pass(arithmetic):
    block = parameter(2)
    out = BlockDiag(block).slogdet()[1]
    with mock.patch.object(arithmetic, 'inverse', side_effect=KeyError('own')):
        with pytest.raises(ValueError, match='own'):
            out.backward()
    assert block.grad is None


def test_an_interrupt_at_any_line_of_a_rule_leaves_training_as_it_was():
    def backward(at):
        block, x, lines = parameter(2), parameter(2), []

        def trace(frame, event, _):
            if 'paddle_blockpad' in frame.f_code.co_filename or lines:
                lines.append(event)
                if len(lines) == at:
                    raise KeyboardInterrupt
            return trace

        loss = (BlockDiag(block) @ x).sum()
        sys.settrace(trace)
        try:
            loss.backward()
            sys.settrace(None)
            block.grad.numpy()  # It arrives here at the latest.
        except KeyboardInterrupt:
            assert at
        finally:
            sys.settrace(None)
        assert paddle.is_grad_enabled()
        assert block.grad.tolist() == x.grad.tolist() == [[3, 3], [3, 3]]
        return len(lines)

    count = backward(0)
    assert count > 50
    for at in range(1, count):
        backward(at)


def test_an_exception_for_a_worker_stays_in_that_thread(arithmetic):
    out, inverse, seen = (
        BlockDiag(parameter(2)).slogdet()[1],
        arithmetic.inverse,
        [],
    )

    def interrupted(*arguments):
        if not seen:
            seen.append('sent')
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(threading.get_ident()),
                ctypes.py_object(SystemExit),
            )
        return inverse(*arguments)

    def work():
        try:
            out.backward()
            out.numpy()
        except SystemExit:
            seen.append('caught')

    with mock.patch.object(arithmetic, 'inverse', interrupted):
        worker = threading.Thread(target=work)
        worker.start()
        worker.join()
    assert seen == ['sent', 'caught']


def test_the_backward_of_solve_factors_nothing(arithmetic):
    out = BlockDiag(parameter(20)).solve(parameter(20))
    with mock.patch.multiple(arithmetic, factor=None, solve=None):
        out.backward()


@pytest.mark.parametrize('odd', [(0, 0), (1024, 1024)])
@pytest.mark.parametrize('member', MEMBERS)
def test_one_odd_block_costs_no_python_for_the_others(member, odd):
    def calls(count):
        blocks = [paddle.eye(1 + i % 7) for i in range(count)]
        op = BlockDiag([*blocks[:3], paddle.eye(*odd), *blocks[3:]])
        x, name = paddle.ones(op.shape[:1]), member
        if member in ('inverse', 'cholesky'):
            return getattr(op, name)() and python_events(getattr(op, name))
        MEMBERS[name](op, x)
        return python_events(lambda: MEMBERS[name](op, x))

    calls(28)
    assert calls(280) == calls(28)


@pytest.mark.parametrize('batch', [(), (9,)])
def test_a_singular_block_among_many_tiny_ones_is_named(batch):
    arrays = np.tile(np.eye(2, dtype='float32'), (20, *batch, 1, 1))
    arrays[(13, 5)[: 1 + len(batch)]] = 0
    blocks = list(map(to_paddle, arrays)) if batch else to_paddle(arrays)
    with pytest.raises(ValueError, match='Block 13 is singular'):
        BlockDiag(blocks, batched=bool(batch)).inverse()


def test_a_ragged_list_costs_no_python_for_each_block():
    def calls(count):
        blocks = [parameter(1 + i % 7) for i in range(count)]
        x = paddle.ones([4 * count])

        def train():
            op = BlockDiag(blocks)
            loss = op.rmatmul(op.solve(op @ x)).sum() + op.slogdet()[1]
            (loss + op.trace()).backward()

        return python_events(train)

    calls(7)
    assert calls(700) == calls(7)


def reaches_the_extension(op, member='product', dtype='float32'):
    spy = mock.Mock(wraps=chosen.extension)
    with mock.patch.object(chosen, 'extension', spy):
        MEMBERS[member](op, paddle.ones(op.shape[-1:], dtype))
    return spy.times.called or spy.solve.called


def test_what_is_left_to_paddle(monkeypatch):
    def eye(n, dtype='float32'):
        return BlockDiag(paddle.eye(n).astype(dtype))

    assert reaches_the_extension(eye(1024), 'solve')
    assert not reaches_the_extension(eye(1025), 'solve')
    assert reaches_the_extension(eye(1025), 'product')
    # Beside many small blocks, Paddle's ops would lose more than they gain.
    crowd = BlockDiag([paddle.eye(1025), *[paddle.eye(1)] * 2000])
    assert reaches_the_extension(crowd, 'solve')
    assert not reaches_the_extension(eye(2, 'int32'), dtype='int32')
    assert not reaches_the_extension(eye(2), dtype='float64')
    monkeypatch.setattr(autocast, 'is_on', lambda: True)
    assert not reaches_the_extension(eye(2))


def outcome(member, array, count):
    stack = to_paddle(np.array([np.eye(2)] * (count - 1) + [array], 'float32'))
    try:
        op = BlockDiag(stack)
        if member == 'slogdet':
            return np.array([x.item() for x in op.slogdet()])
        if member == 'solve':
            return op.solve(paddle.ones([2 * count])).numpy()
        return getattr(op, member)().blocks.numpy()
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize('count', [1, 8])
@pytest.mark.parametrize('member', ['solve', 'inverse', 'cholesky', 'slogdet'])
@pytest.mark.parametrize(
    'array',
    [
        [[0, 0], [0, 0]],
        [[3, 3], [1, 1]],
        [[1, 2], [2, 1]],
        [[np.inf, 1], [1, 2]],
        [[2, 1], [-np.inf, 2]],
        [[0, 0], [0, np.inf]],
        [[np.nan, 0], [0, 1]],
        [[1, np.nan], [0, 1]],
        [[0, 0], [np.nan, 1]],
        [[-1, 0], [0, np.nan]],
    ],
    ids=str,
)
def test_singular_nan_and_inf_are_as_on_the_python_path(array, member, count):
    ours = outcome(member, array, count)
    with mock.patch.object(chosen, 'extension', None):
        theirs = outcome(member, array, count)
    if isinstance(theirs, str):
        assert ours == theirs
    else:
        np.testing.assert_allclose(ours, theirs, 1e-6)


@pytest.mark.parametrize('count', [1, 8])
@pytest.mark.parametrize(
    ('dtype', 'scale'),
    [('f4', 3e38), ('f4', 2.0**-140), ('f8', 1.7e308), ('f8', 2.0**-1070)],
)
def test_slogdet_at_the_ends_of_the_range(dtype, scale, count):
    stack = np.array([[[scale, scale], [-scale, scale]]] * count, dtype)
    sign, log = BlockDiag(to_paddle(stack)).slogdet()
    expected = count * (2 * np.log(scale) + np.log(2))
    assert (sign.item(), log.item()) == (1, pytest.approx(expected))


def large_calls():
    """Each has enough work for three threads."""
    arrays, sample = [], np.random.default_rng(0).standard_normal
    for shape, columns in (((1, 200, 250), 1001), ((61, 70, 70), 99)):
        array = sample(shape, 'f4') + 999 * np.eye(*shape[1:], dtype='float32')
        stack = to_paddle(array, stop_gradient=False)
        op = BlockDiag(stack)
        x = to_paddle(sample((op.shape[1], columns), 'f4'), stop_gradient=False)
        out = op @ x if shape[0] == 1 else op.solve(x)
        out.backward(out.detach())
        arrays += [out.numpy(), x.grad.numpy(), stack.grad.numpy()]
    return arrays


@pytest.mark.parametrize('threads', [2, 3])
def test_threads_give_the_same_values_and_name_the_first_fault(threads):
    expected = large_calls()
    stack = np.array([np.eye(70, dtype='float32')] * 90)
    stack[[40, 80]] = 0
    paddle.base.core.set_num_threads(threads)
    try:
        found = large_calls()
        with pytest.raises(ValueError, match='Block 40 is singular'):
            BlockDiag(to_paddle(stack)).inverse()
    finally:
        paddle.base.core.set_num_threads(1)
    for ours, theirs in zip(found, expected):
        np.testing.assert_allclose(ours, theirs, 0, 1e-6 * np.abs(theirs).max())


def test_sizes_that_do_not_fit_never_reach_the_arithmetic(arithmetic):
    def matrices(*sizes, shapes=None):
        tensors = [paddle.ones(list(shape)) for shape in shapes or sizes]
        return ArrangedMatrices(arithmetic.Arrangement.listed(sizes), tensors)

    square, wide = matrices((2, 2)), matrices((2, 3))
    for message, call in (
        ('sizes of the matrices', lambda: wide.times(wide, wide.as_target())),
        (
            'sizes of the matrices',
            lambda: square.times(wide, square.as_target()),
        ),
        ('sizes of the matrices', lambda: square.moved_to(wide.as_target())),
        ('sizes of the matrices', wide.inverse),
        ('sizes of the matrices', matrices((9, 10)).factored),
        ('sizes of the matrices', wide.slogdet),
        ('numbers of matrices', lambda: square.times(matrices((2, 2), (2, 2)))),
        ('do not fit the blocks', matrices((3, 3), shapes=[(2, 2)]).cholesky),
    ):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize('index', [2, -1])
def test_a_sparse_index_outside_its_matrix(index):
    where = paddle.to_tensor([[0], [index]])
    block = paddle._C_ops.sparse_sparse_coo_tensor(
        paddle.ones([1]), where, [2, 2]
    )
    with pytest.raises(ValueError, match='index outside'):
        BlockDiag(block) @ paddle.ones([2])
