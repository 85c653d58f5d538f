import unittest

import numpy as np
from block_diag_test_utils import DTYPES, BlockDiagCase, reference, sample

import paddle


def batched(*blocks):
    return paddle.block_diag(blocks, batched=True)


class TestStatic(BlockDiagCase):
    def check(self, shapes, declared, known, dtype='float32', join=None):
        arrays = [sample(shape, dtype) for shape in shapes]
        with self.subTest(shapes=shapes, declared=declared, dtype=dtype):
            shape, out = self.run_static(
                join or paddle.block_diag, arrays, declared
            )
            if len(shapes[0]) == 3 and join is None:
                arrays = list(arrays[0])
            self.assert_same(out, reference(arrays))
            self.assertEqual(shape, known)

    def test_dtypes(self):
        for dtype in DTYPES:
            self.check([(2, 3), (), (2,)], None, [4, 6], dtype)
            self.check([(2, 3), (2,)], [(-1, -1), (-1,)], [-1, -1], dtype)
            self.check([(3, 2, 1)], [(-1, 2, 1)], [-1, -1], dtype)
            shapes, declared = [(2, 2, 2), (1, 1)], [(-1, 2, 2), (1, 1)]
            self.check(shapes, declared, [-1, 3, 3], dtype, batched)

    def test_each_place_and_the_method(self):
        arrays = [sample((2, 2)), sample((3,))]
        for place in self.places():
            _, out = self.run_static(
                lambda a, b: a.block_diag(b), arrays, place=place
            )
            self.assert_same(out, reference(arrays))

    def test_known_sizes_stay_known(self):
        shapes = [(2, 3), (4, 5)]
        self.check(shapes, [(-1, 3), (4, 5)], [-1, 8])
        self.check(shapes, [(2, 3), (4, -1)], [6, -1])
        self.check([(3, 2, 4)], None, [6, 12])
        self.check([(1, 2, 4)], None, [2, 4])
        self.check([(3, 2, 4)], [(3, -1, 4)], [-1, 12])
        self.check([(3, 2, 4)], [(3, 2, -1)], [6, -1])

    def test_unknown_batches_broadcast(self):
        declared = [(-1, 2, 2), (-1, 1, 3)]
        for a, b in [(3, 3), (1, 3), (3, 1)]:
            shapes = [(a, 2, 2), (b, 1, 3)]
            self.check(shapes, declared, [-1, 3, 5], join=batched)
        shapes = [(1, 2, 2), (2, 3, 1, 1)]
        declared = [(-1, 2, 2), (-1, 3, 1, 1)]
        self.check(shapes, declared, [-1, 3, 3, 3], join=batched)

    def test_empty_blocks(self):
        for shapes in (
            [(2, 0), (1, 1), (2, 0)],
            [(0, 2), (2, 2)],
            [(0, 0), (0,)],
            [(0, 1)] * 11,
        ):
            known = list(reference([np.zeros(s) for s in shapes]).shape)
            self.check(shapes, None, known)
            unknown = [[-1] * len(shape) for shape in shapes]
            self.check(shapes, unknown, [-1, -1])
        self.check([(2, 0, 3)], None, [0, 6])
        self.check([(2, 3, 0)], None, [6, 0])
        self.check([(2, 0, 3)], [(-1, -1, -1)], [-1, -1])
        self.check([(2, 3, 0)], [(-1, -1, -1)], [-1, -1])

    def test_no_blocks(self):
        empty, stack = np.zeros((1, 0), 'float32'), sample((0, 2, 2))
        self.assert_same(self.run_static(paddle.block_diag, [])[1], empty)
        for declared in (None, [(-1, 2, 2)]):
            _, out = self.run_static(paddle.block_diag, [stack], declared)
            self.assert_same(out, empty)

    def test_promotion(self):
        for first, second, both in (
            ('int64', 'float32', 'float32'),
            ('uint8', 'int8', 'int16'),
            ('float64', 'complex64', 'complex128'),
        ):
            arrays = [sample((1, 2), first), sample((2,), second)]
            _, out = self.run_static(paddle.block_diag, arrays)
            self.assert_same(out, reference(arrays).astype(both))

    def test_second_derivative_beside_a_constant(self):
        def second(x, constant):
            x.stop_gradient = False
            y = paddle.block_diag(x, constant)
            y = y * y * y
            self.assertTrue(constant.stop_gradient)
            (first,) = paddle.static.gradients(y, x)
            return paddle.static.gradients(first, x)[0]

        arrays = [sample((2, 2)), sample((1, 3))]
        self.assert_same(self.run_static(second, arrays)[1], 6 * arrays[0])

    def test_op_count_is_linear(self):
        def count_ops(count):
            main = paddle.static.Program()
            with paddle.static.program_guard(main):
                paddle.block_diag([paddle.static.data('x', [-1, -1])] * count)
            return len(main.global_block().ops)

        paddle.enable_static()
        self.assertLess(count_ops(40), 4.5 * count_ops(10))

    def test_errors(self):
        stack = sample((2, 2, 2))
        for bad in (np.eye(2), 1):
            with self.assertRaisesRegex(TypeError, r'inputs\[1\]'):
                self.run_static(lambda x, b=bad: x.block_diag(b), [stack[0]])
        with self.assertRaisesRegex(TypeError, r'inputs\[0\].*array'):
            self.run_static(
                lambda: paddle.block_diag(paddle.tensor.create_array('int32')),
                [],
            )
        with self.assertRaisesRegex(ValueError, 'batched=True'):
            self.run_static(paddle.block_diag, [stack, stack])


if __name__ == '__main__':
    unittest.main()
