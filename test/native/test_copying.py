"""The extension against the Python path, bit for bit, and its own guards."""

import itertools
from unittest import mock

import numpy as np
import pytest
import zero_pad_test_utils as pads
from hypothesis import given, strategies as st
from strategies import block_shapes, pad_calls, random_bits, views
from support import command
from tensor_test_utils import DTYPES, FLOATING, TensorCase, to_paddle
from zero_pad_test_utils import zero_pad

import paddle
from paddle_blockpad._pad import f_pad
from paddle_blockpad.native import chosen


def taking(extension):
    return mock.patch.object(chosen, 'extension', extension)


def compare(extension, data, function, inputs, dtype, small=False):
    """Outputs with and without autograd, and gradients, on both paths."""
    results, grad = [], None
    for path in (None, extension):
        with taking(path):
            outs = [function(inputs)]
            if dtype in FLOATING:
                leaves = [x.detach() for x in inputs]
                for leaf in leaves:
                    leaf.stop_gradient = False
                outs.append(function(leaves))
                if grad is None:
                    _, grad = data.draw(
                        views(list(outs[0].shape), dtype, small)
                    )
                outs[1].backward(grad)
                outs += [leaf.grad for leaf in leaves]
        arrays = [out.numpy() for out in outs]
        if dtype == 'bfloat16':
            # The Python path moves trainable bfloat16 in float32. As the manual
            # says, a NaN then stays a NaN, but its payload bits may change.
            is_nan = arrays[1] & 0x7FFF > 0x7F80
            arrays[1] = np.where(is_nan, np.uint16(0x7FFF), arrays[1])
        results.append([(a.shape, a.dtype, a.tobytes()) for a in arrays])
    assert results[0] == results[1]


@given(st.data(), block_shapes(), st.sampled_from(DTYPES))
def test_block_diag(extension, data, call, dtype):
    shapes, batched = call
    blocks = [data.draw(views(shape, dtype))[1] for shape in shapes]

    def join(blocks):
        return paddle.block_diag(blocks, batched=batched)

    # The Python path widens a bfloat16 gradient, which changes a NaN's bits.
    small = batched or dtype == 'bfloat16'
    compare(extension, data, join, blocks, dtype, small)


@given(st.data(), pad_calls(), st.sampled_from(DTYPES))
def test_padding(extension, data, call, dtype):
    shape, *args = call
    _, x = data.draw(views(shape, dtype))
    layer, small = zero_pad(*args), dtype == 'bfloat16'
    compare(extension, data, lambda xs: layer(xs[0]), [x], dtype, small)


# Around each size at which the extension takes other moves, in bytes.
ROW_BYTES = [*range(1, 70), 95, 96, 97, 128, *range(224, 290)]
WIDTHS = ['uint8', 'float16', 'float32', 'float64', 'complex128']


def layouts(array):
    """The array as a tensor, as a window of a larger one, and transposed."""
    yield to_paddle(array)
    yield to_paddle(np.pad(array, 1))[1:-1, 1:-1, 1:-1]
    yield to_paddle(array.swapaxes(1, 2).copy()).transpose([0, 2, 1])


@pytest.mark.parametrize('dtype', WIDTHS)
def test_every_row_length_and_gap(extension, case, dtype):
    item = np.dtype(dtype).itemsize
    lengths = sorted({-(-size // item) for size in ROW_BYTES})
    for length, gap in zip(lengths * 2, [2] * len(lengths) + lengths[::-1]):
        array = random_bits((2, 3, length + 1), dtype, length)
        for x, padding in itertools.product(
            layouts(array),
            (
                [1, gap - 1, 1, 0],
                [-1, gap],
                [0, -1, -1, 2],
                [gap, 0, 0, 0, 1, 0],
            ),
        ):
            out = extension.pad_last_axes(x, padding, 0, 0.0)
            case.assert_same(out, pads.reference(array, padding))


@pytest.mark.parametrize('dtype', WIDTHS)
def test_every_row_length_of_a_block(extension, case, dtype):
    item = np.dtype(dtype).itemsize
    for length in sorted({-(-size // item) for size in ROW_BYTES}):
        array = random_bits((2, 3, length), dtype, length)
        for stack in layouts(array):
            stack.stop_gradient = dtype == 'uint8'
            out = extension.join_stack(stack)
            expected = np.zeros((6, 2 * length), dtype)
            expected[:3, :length], expected[3:, length:] = array
            case.assert_same(out, expected)
            if not stack.stop_gradient:
                case.assert_same(paddle.grad(out, stack, out)[0], array)


def test_a_layers_unusual_call_is_left_to_python(extension):
    x = paddle.ones([2, 2])
    for padding in (
        [1],
        [1] * 6,
        [1, True],
        [1, 1.0],
        [0, 2**31],
        [0, 2**70],
        1,
    ):
        assert extension.pad_last_axes(x, padding, 0, 0.0) is None
    assert extension.pad_last_axes(x, [1] * 4, 1, 0.0) is None
    assert extension.pad_last_axes(x.sum(), [], 0, 0.0) is None


def test_eager_calls_reach_the_extension_and_graphs_do_not(extension):
    spy, x = mock.Mock(wraps=extension), paddle.ones([2, 2])
    leaf = paddle.to_tensor([1.0], stop_gradient=False)
    with taking(spy):
        TensorCase().run_static(
            lambda y: zero_pad(1)(paddle.block_diag(y, y)), [x.numpy()]
        )
        assert not spy.method_calls
        paddle.block_diag(x[None])
        zero_pad(1)(paddle.block_diag(x, leaf)).backward()
    names = {name for name, _, _ in spy.method_calls}
    assert names == {'join', 'join_stack', 'pad_last_axes'}


def test_a_large_output_is_an_ordinary_tensor(extension):
    array = np.random.default_rng(0).random((600, 600), 'float32')
    out = extension.join([paddle.to_tensor(array)] * 2, False)
    view = out[600:, 600:]
    out.scale_(2.0)
    del out
    extension.join([paddle.zeros([600, 600])] * 2, False)
    np.testing.assert_array_equal(view.numpy(), 2 * array)


def test_offsets_beyond_32_bits(extension):
    tall = paddle.ones([2**16 + 1, 1], 'uint8')
    wide = paddle.full([1, 2**16], 7, 'uint8')
    out = extension.join([tall, wide], False)
    assert list(out.shape) == [2**16 + 2, 2**16 + 1]
    corner = extension.pad(out, [-(2**16), 0, 0, 2 - 2**16], None)
    assert corner.tolist() == [[1, 0, 0], [0, 7, 7]]


def test_overflow_is_caught_before_any_write(extension):
    one = paddle.ones([1, 1, 1])
    with pytest.raises(ValueError, match=r'2\*\*63'):
        extension.pad(one, [2**31 - 1] * 6, None)
    huge = [one.as_strided(shape, [0, 0]) for shape in ([2**31, 1], [1, 2**31])]
    with pytest.raises(ValueError, match=r'2\*\*63'):
        extension.join(huge, False)


def test_it_declines_what_it_cannot_read(extension):
    x = paddle.ones([2, 2])
    for other in (None, x.to_sparse_coo(2), x.astype('int32'), paddle.Tensor()):
        assert extension.join([x, other], False) is None
    assert extension.join([x[None], x], False) is None
    assert (
        extension.join([paddle.ones([n, 1, 1]) for n in (2, 3)], True) is None
    )
    assert extension.pad(x, [1, 1], None) is None
    assert extension.pad(x, [-3, 5, 0, 0], None) is None
    assert extension.pad(x, [1] * 4, paddle.ones([1], 'int8')) is None


def test_a_gradient_of_another_shape_is_refused(extension):
    x = paddle.to_tensor([1.0], stop_gradient=False)
    out = extension.join([x, x], False)
    out.register_hook(lambda grad: grad[:1])
    with pytest.raises(ValueError, match='shape differs'):
        out.backward()


@pytest.mark.parametrize('seed', range(4))
def test_f_pad_is_read_as_in_python(extension, seed):
    random, taken = np.random.default_rng(seed), 0
    values = [
        0,
        -0.0,
        None,
        3,
        -2.5,
        0.1,
        2.0**31,
        2**40,
        -np.inf,
        np.nan,
        True,
    ]
    formats = [None, *pads.FORMATS, 'nlc', 3]
    for _ in range(500):
        rank, dtype = random.integers(1, 7), random.choice(DTYPES[2:10])
        x = to_paddle(random_bits([2] * rank, dtype, seed))
        count = random.choice(
            [2 * rank, 2 * abs(rank - 2), random.integers(14)]
        )
        amounts = random.integers(-(seed % 2), 3, count).tolist()
        value, layout = (v[random.integers(len(v))] for v in (values, formats))
        call = x, amounts, value, layout, bool(random.integers(2))
        if (out := extension.f_pad(*call)) is not None:
            with taking(None):
                expected = f_pad.pad(*call[:2], 'constant', *call[2:]).numpy()
            assert out.numpy().shape == expected.shape
            assert out.numpy().tobytes() == expected.tobytes(), call[1:]
            taken += 1
    assert taken > 50


SUBINTERPRETER = """
import _testcapi, paddle

_testcapi.run_in_subinterp('')
x = paddle.ones([400, 400])
x.stop_gradient = False
paddle.nn.ZeroPad2D(1)(x).sum().backward()
print(x.grad.sum().item())
"""


def test_a_large_backward_after_a_subinterpreter():
    assert command('run', '-c', SUBINTERPRETER).stdout == '160000.0\n'


def large_calls():
    """Outputs and gradients of over 12 MB, which three threads share."""
    random, arrays = np.random.default_rng(0), []
    for function, shapes in (
        (paddle.block_diag, [(1801, 2003), (0, 5), (7,), (333, 50)]),
        (paddle.block_diag, [(3, 1201, 1003)]),
        (
            lambda *blocks: paddle.block_diag(blocks, batched=True),
            [(5, 801, 997), (1, 3)],
        ),
        (zero_pad([2, -1, 1, 3, -1, 1], 'NCDHW'), [(3, 11, 31, 57, 63)]),
        (zero_pad([2, 1], 'NLC'), [(7, 4001, 131)]),
        (paddle.nn.Pad2D([0, 2, 1, 0], value=-1.5), [(3, 7, 403, 401)]),
    ):
        inputs = [random.random(shape, 'float32') for shape in shapes]
        inputs = [paddle.to_tensor(a, stop_gradient=False) for a in inputs]
        out = function(*inputs)
        out.backward(out.detach())
        arrays += [out.numpy(), *(x.grad.numpy() for x in inputs)]
    return [array.tobytes() for array in arrays]


@pytest.mark.parametrize('threads', [2, 3])
def test_threads_write_the_same_bytes(extension, threads):
    with taking(None):
        expected = large_calls()
    paddle.base.core.set_num_threads(threads)
    try:
        with taking(extension):
            assert large_calls() == expected
    finally:
        paddle.base.core.set_num_threads(1)


THREADS = """
import os, time, paddle

def helpers_worked():
    x = paddle.ones([2000, 2000])
    time.sleep(0.5)  # Until OpenMP's idle threads stop spinning.
    others = time.process_time() - time.thread_time()
    own = time.thread_time()
    assert paddle.block_diag(x, x).numpy()[-1, -1] == 1
    others = time.process_time() - time.thread_time() - others
    return others > (time.thread_time() - own) / 50

seen = [helpers_worked()]
paddle.base.core.set_num_threads(2)
seen.append(helpers_worked())
x = paddle.ones([2000, 2000])
if os.fork() == 0:
    os._exit(7 * int(paddle.block_diag(x, x).numpy()[-1, -1]))
print(seen, os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_threads_follow_the_setting_and_survive_a_fork():
    result = command('run', '-c', THREADS, env={'OMP_NUM_THREADS': '1'})
    assert result.stdout == '[False, True] 7\n'
