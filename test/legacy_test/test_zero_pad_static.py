import unittest

import numpy as np
from zero_pad_test_utils import (
    CASES,
    DTYPES,
    TensorCase,
    reference,
    sample,
    zero_pad,
)

import paddle


class TestStatic(TensorCase):
    def check(self, shape, args, declared=None, dtype='float32', place=None):
        """Compare the value, and that just the unknown axes stay unknown."""
        with self.subTest(shape=shape, args=args, on=declared, dtype=dtype):
            array, declared = sample(shape, dtype), declared or shape
            expected = reference(array, *args)
            known, out = self.run_static(
                zero_pad(*args), [array], [declared], place
            )
            self.assert_same(out, expected)
            sizes = zip(declared, expected.shape)
            self.assertEqual(known, [-1 if d < 0 else n for d, n in sizes])

    def test_cases_on_each_place(self):
        for place in self.places():
            for shape, *args in CASES:
                self.check(shape, args, place=place)
                self.check(shape, args, [-1, *shape[1:]], place=place)
                self.check(shape, args, [-1] * len(shape), place=place)

    def test_dtypes(self):
        for dtype in DTYPES:
            for declared in (None, (-1, 3, -1)):
                self.check((2, 3, 4), [[-1, 2, 1, 0]], declared, dtype)

    def test_amounts_computed_in_the_graph(self):
        array = sample((2, 3, 4))
        for dtype in ('int32', 'int64'):
            amounts = np.array([-1, 2], dtype)
            for build, declared, expected in (
                (lambda p: p, [2], [-1, 2]),
                (lambda p: 0 - p, [-1], [1, -2]),
                (lambda p: p.sum(), [2], [1, 1]),
                (lambda p: [3, p[0]], [2], [3, -1]),
                (lambda p: [p[1], p[0] + 1], [2], [2, 0]),
            ):
                known, out = self.run_static(
                    lambda x, p, build=build: zero_pad(build(p))(x),
                    [array, amounts],
                    [array.shape, declared],
                )
                self.assert_same(out, reference(array, expected))
                self.assertEqual(known, [2, 3, -1])

    def test_crop_that_exceeds_the_axis(self):
        arrays = [sample((2, 3))]
        with self.assertRaisesRegex(ValueError, 'crops 5'):
            self.run_static(zero_pad([-5, 4]), arrays)
        for padding in ([-5, 4], [-2, -2]):
            with self.assertRaises(ValueError):
                self.run_static(zero_pad(padding), arrays, [(2, -1)])

    def test_second_derivative(self):
        def second(x):
            x.stop_gradient = False
            y = zero_pad([1, 2, 0, 1])(x)
            y = y * y * y
            (first,) = paddle.static.gradients(y, x)
            return paddle.static.gradients(first, x)[0]

        array = sample((2, 3))
        self.assert_same(self.run_static(second, [array])[1], 6 * array)


if __name__ == '__main__':
    unittest.main()
