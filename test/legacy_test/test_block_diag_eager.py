import itertools
import unittest

import numpy as np
import scipy.linalg
from block_diag_test_utils import (
    DTYPES,
    FLOATING,
    BlockDiagCase,
    dtype_of,
    reference,
    sample,
    to_numpy,
    to_paddle,
)

import paddle

RAGGED = [(2, 3), (), (4,), (0, 2), (3, 1), (2, 0), (1, 1)]
FILLED = [shape for shape in RAGGED if 0 not in shape]
EQUAL = [(2, 3)] * 25


class TestCallForms(BlockDiagCase):
    def setUp(self):
        super().setUp()
        self.arrays = [sample((2, 3)), sample((1, 2)), sample((3, 3))]
        self.blocks = [paddle.to_tensor(a) for a in self.arrays]
        self.expected = scipy.linalg.block_diag(*self.arrays)

    def test_every_form_agrees(self):
        blocks = self.blocks
        parameters = paddle.nn.ParameterList()
        for block in blocks:
            parameters.append(paddle.create_parameter(block.shape, 'float32'))
            parameters[len(parameters) - 1].set_value(block)
        for out in (
            paddle.block_diag(blocks),
            paddle.block_diag(tuple(blocks)),
            paddle.block_diag(block for block in blocks),
            paddle.block_diag(parameters),
            paddle.block_diag(inputs=blocks),
            paddle.block_diag(blocks, name='joined'),
            paddle.block_diag(blocks, 'joined'),
            paddle.block_diag(blocks, None),
            paddle.block_diag(*blocks),
            paddle.block_diag(*blocks, name='joined'),
            blocks[0].block_diag(*blocks[1:]),
            paddle.tensor.block_diag(blocks),
            paddle.tensor.manipulation.block_diag(blocks),
        ):
            self.assert_same(out, self.expected)
        self.assertIn('block_diag', paddle.__all__)

    def test_lone_tensor_is_one_block(self):
        for shape in [(), (3,), (2, 3)]:
            array = sample(shape)
            out = paddle.block_diag(paddle.to_tensor(array))
            self.assert_same(out, np.atleast_2d(array))

    def test_lone_stack_is_n_blocks(self):
        for shape in [(3, 2, 4), (1, 2, 2), (2, 0, 3), (2, 3, 0), (0, 2, 2)]:
            array = sample(shape)
            out = paddle.block_diag(paddle.to_tensor(array), 'joined')
            self.assert_same(out, reference(list(array), 'float32'))

    def test_no_blocks(self):
        self.addCleanup(paddle.set_default_dtype, paddle.get_default_dtype())
        paddle.set_default_dtype('float64')
        self.assert_same(paddle.block_diag([]), np.zeros((1, 0)))
        self.assert_same(paddle.block_diag(), np.zeros((1, 0)))

    def test_empty_blocks_take_up_room(self):
        gap, one = paddle.zeros([2, 0]), paddle.ones([1, 1])
        out = paddle.block_diag(gap, one, gap)
        self.assertEqual(out.tolist(), [[0], [0], [1], [0], [0]])
        for count in (1, 2, 20):
            out = paddle.block_diag([gap] * count)
            self.assert_same(out, np.zeros((2 * count, 0), 'float32'))

    def test_batched_broadcasts(self):
        for shapes, dtype in itertools.product(
            (
                [(2, 2, 2), (1, 1)],
                [(3, 2, 2)],
                [(2, 1, 2, 3), (4, 1, 2), (3,), ()],
                [(0, 2, 2), (1, 1)],
                [(2, 0, 2), (1, 1, 3)],
                [(2, 1, 1, 2, 1, 2, 2), (3, 1, 1)],
            ),
            ('float32', 'uint8'),
        ):
            arrays = [sample(shape, dtype) for shape in shapes]
            out = paddle.block_diag(*map(to_paddle, arrays), batched=True)
            self.assert_same(out, reference(arrays))


class TestValues(BlockDiagCase):
    def test_dtypes_on_each_place(self):
        for place, dtype in itertools.product(self.places(), DTYPES):
            for shapes in (RAGGED, EQUAL):
                arrays = [sample(shape, dtype) for shape in shapes]
                out = paddle.block_diag([to_paddle(a, place) for a in arrays])
                self.assert_same(out, reference(arrays))
                self.assertTrue(out.place._equals(place))
            stack = to_paddle(np.stack(arrays), place)
            self.assert_same(paddle.block_diag(stack), reference(arrays))

    def test_bits_are_kept(self):
        odd = np.array([[np.nan, -0.0], [np.inf, 5e-324]])
        for array in (odd, odd.astype('float16'), np.array([[2**53 + 1]])):
            for count in (2, 25):
                out = paddle.block_diag([to_paddle(array)] * count)
                self.assert_same(out, reference([array] * count))

    def test_views_go_in_and_a_new_tensor_comes_out(self):
        array = sample((6, 8))
        x = paddle.to_tensor(array)
        for view, expected in (
            (x, array),
            (x.t(), array.T),
            (x[2:, 1:5], array[2:, 1:5]),
            (x[3:5], array[3:5]),
            (x[::2, ::3], array[::2, ::3]),
            (x[::-1], array[::-1]),
            (x[:, 3], array[:, 3]),
            (x[4, 5], array[4, 5]),
        ):
            for count in (1, 2, 25):
                out = paddle.block_diag([view] * count)
                self.assert_same(out, reference([expected] * count))
                self.assertTrue(out.is_contiguous())
                out.zero_()
                self.assert_same(x, array)

    def test_promotion(self):
        # Rows and columns follow DTYPES, and so do the hexadecimal entries.
        table = (
            '0123456789ab',
            '1133456789ab',
            '2323456789ab',
            '3333456789ab',
            '4444456789ab',
            '5555556789ab',
            '6666666889ab',
            '7777778789ab',
            '8888888889ab',
            '9999999999bb',
            'aaaaaaaaabab',
            'bbbbbbbbbbbb',
        )
        ones = [paddle.ones([1, 1]).astype(dtype) for dtype in DTYPES]
        for i, j in itertools.product(range(12), repeat=2):
            out = paddle.block_diag(ones[i], ones[j])
            self.assertEqual(dtype_of(out), DTYPES[int(table[i][j], 16)])
            np.testing.assert_array_equal(to_numpy(out), np.eye(2))
        out = paddle.block_diag(to_paddle([[1]]), to_paddle([[0.5]]))
        self.assertEqual(out.tolist(), [[1, 0], [0, 0.5]])


class TestGradients(BlockDiagCase):
    def check_gradients(self, shapes, dtypes, **options):
        arrays = list(map(sample, shapes, itertools.cycle(dtypes)))
        blocks = [to_paddle(a, stop_gradient=False) for a in arrays]
        out = paddle.block_diag(blocks, **options)
        grad = to_paddle(sample(out.shape, dtype_of(out)))
        out.backward(grad)
        self.assert_block_gradients(blocks, grad)

    def test_dtypes(self):
        for dtype, shapes in itertools.product(FLOATING, (FILLED, EQUAL)):
            with self.subTest(dtype=dtype, blocks=len(shapes)):
                self.check_gradients(shapes, [dtype])

    def test_each_gradient_has_the_dtype_of_its_block(self):
        self.check_gradients([(2, 2)] * 6, FLOATING)
        self.check_gradients([(2, 2)] * 2, ['float16', 'bfloat16'])

    def test_batched(self):
        for dtype in FLOATING:
            shapes = [(2, 1, 2, 3), (3, 1, 2), (2,), ()]
            self.check_gradients(shapes, [dtype], batched=True)
        shapes = [(2, 1, 1, 2, 1, 2, 2), (3, 1, 1)]
        self.check_gradients(shapes, ['float32'], batched=True)

    def check_stack(self, height, dtype):
        stack = to_paddle(sample((3, height, 4), dtype), stop_gradient=False)
        out = paddle.block_diag(stack)
        grad = sample(out.shape, dtype)
        out.backward(to_paddle(grad))
        grid = grad.reshape(3, height, 3, 4)
        self.assert_same(stack.grad, grid[range(3), :, range(3)])

    def test_stack(self):
        for dtype in FLOATING:
            self.check_stack(2, dtype)

    def test_gradients_of_empty_tensors(self):
        for dtype in FLOATING:
            self.check_gradients(RAGGED, [dtype])
            shapes = [(2, 1, 2, 3), (3, 1, 2), (2,), (), (1, 0, 2)]
            self.check_gradients(shapes, [dtype], batched=True)
            self.check_stack(0, dtype)
        self.check_gradients([(0, 2, 2), (1, 1)], ['float32'], batched=True)

    def test_gradients_beside_empty_blocks(self):
        blocks = [to_paddle(sample(s), stop_gradient=False) for s in RAGGED]
        out = paddle.block_diag(blocks)
        grad = sample(out.shape)
        out.backward(to_paddle(grad))
        self.assert_same(blocks[4].grad, grad[4:7, 10:11])
        self.assert_same(blocks[6].grad, grad[9:, 11:])

    def test_repeated_block_sums_and_constant_block_gets_none(self):
        for dtype in FLOATING:
            a = to_paddle(sample((2, 2), dtype), stop_gradient=False)
            constant = paddle.ones([1], 'int64')
            out = paddle.block_diag(a, constant, a)
            out.backward(paddle.ones([5, 5]).astype(dtype))
            np.testing.assert_array_equal(to_numpy(a.grad), np.full((2, 2), 2))
            self.assertIsNone(constant.grad)

    def test_backward_twice_with_retain_graph(self):
        a, b = (to_paddle(sample((n,)), stop_gradient=False) for n in (1, 2))
        loss = paddle.block_diag(a, b).sum()
        loss.backward(retain_graph=True)
        loss.backward()
        self.assertEqual((a.grad.tolist(), b.grad.tolist()), ([2], [2, 2]))

    def test_second_derivative_for_some_of_the_trainable_blocks(self):
        self.check_some_of_the_trainable_blocks([108, 108])

    def test_third_derivative_for_some_of_the_trainable_blocks(self):
        self.check_some_of_the_trainable_blocks([108, 108, 72])

    def check_some_of_the_trainable_blocks(self, derivatives):
        for shape, dtype in itertools.product(
            [(1,), (2, 2), (0, 2)], ['float32', 'float64']
        ):
            other = to_paddle(sample(shape, dtype), stop_gradient=False)
            x = paddle.to_tensor([3.0], stop_gradient=False)
            y = paddle.block_diag(other, x) ** 4
            for order, expected in enumerate(derivatives, 1):
                (y,) = paddle.grad(y, x, create_graph=order < len(derivatives))
                self.assertEqual(y.tolist(), [expected])
            self.assertIsNone(other.grad)

    def test_gradient_of_the_output_itself(self):
        a, seen = paddle.to_tensor([3.0], stop_gradient=False), []
        out = paddle.block_diag(a, a)
        out.register_hook(lambda grad: seen.append(grad.tolist()))
        grads = paddle.grad(out * out, [out, a])
        self.assertEqual([g.tolist() for g in grads], [[[6, 0], [0, 6]], [12]])
        self.assertEqual(seen, [[[6, 0], [0, 6]]])

    def test_output_may_be_changed_in_place(self):
        a = paddle.to_tensor([3.0], stop_gradient=False)
        paddle.block_diag(a, a).scale_(5.0).backward()
        self.assertEqual((a.tolist(), a.grad.tolist()), ([3], [10]))

    def test_no_grad(self):
        a = paddle.to_tensor([1.0], stop_gradient=False)
        with paddle.no_grad():
            self.assertTrue(paddle.block_diag(a, a).stop_gradient)

    def test_second_derivative(self):
        self.check_derivatives([5, 4])

    def test_third_derivative(self):
        self.check_derivatives([5, 4, 3])

    def check_derivatives(self, powers):
        constant = paddle.ones([2, 1], 'float32')
        for shape, join, copies in (
            ((2, 2), lambda x: paddle.block_diag(x, constant, x), 2),
            ((), lambda x: paddle.block_diag(constant, x), 1),
            ((3,), lambda x: paddle.block_diag([x] * 25), 25),
            ((3, 2, 2), paddle.block_diag, 1),
            (
                (2,),
                lambda x: x.block_diag(paddle.ones([3, 1, 1]), batched=True),
                3,
            ),
        ):
            array = sample(shape, 'float64')
            x = paddle.to_tensor(array, stop_gradient=False)
            y, factor = join(x) ** 5, copies
            for power in powers:
                (y,) = paddle.grad(y, x, create_graph=power > powers[-1])
                factor *= power
                self.assert_same(y, factor * array ** (power - 1))


class TestErrors(BlockDiagCase):
    def test_bad_types(self):
        a = paddle.ones([2, 2])
        for args, message in (
            (([a, np.eye(2)],), r'inputs\[1\] must be a dense Tensor.*ndarray'),
            ((a, 1.0), r'inputs\[1\].*float'),
            ((a, a, [1]), r'inputs\[2\].*list'),
            (([[1, 2]],), r'inputs\[0\].*list'),
            (([a, a.to_sparse_coo(2)],), r'inputs\[1\].*sparse'),
            ((a.to_sparse_csr(),), r'inputs\[0\].*sparse'),
            ((np.eye(2),), 'sequence of Tensors.*ndarray'),
            ((np.eye(2), a), 'sequence of Tensors.*ndarray'),
            ((3,), 'sequence of Tensors.*int'),
            ((None,), 'sequence of Tensors.*NoneType'),
            (([a], a), 'list as inputs, followed by'),
        ):
            with self.assertRaisesRegex(TypeError, message):
                paddle.block_diag(*args)
        with self.assertRaisesRegex(TypeError, 'batched must be a bool'):
            paddle.block_diag(a, batched='no')

    def test_bad_ranks(self):
        a, stack = paddle.ones([2, 2]), paddle.ones([3, 2, 2])
        for args in (([stack],), (a, stack), (stack, a), (stack[None],)):
            with self.assertRaisesRegex(ValueError, r'3, 2, 2.*batched=True'):
                paddle.block_diag(*args)
        with self.assertRaisesRegex(ValueError, r'inputs\[1\] must broadcast'):
            paddle.block_diag(stack, stack[:2], batched=True)

    def test_different_places(self):
        class Elsewhere(paddle.Tensor):
            # A CPU build cannot allocate on a second device.
            place = paddle.base.core.Place()

        blocks = [paddle.ones([1]), Elsewhere(np.ones(1, 'float64'))]
        with self.assertRaisesRegex(ValueError, r'inputs\[1\] must be on'):
            paddle.block_diag(blocks)


if __name__ == '__main__':
    unittest.main()
