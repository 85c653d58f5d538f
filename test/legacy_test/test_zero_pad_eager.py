import copy
import itertools
import pickle
import unittest

import numpy as np
from zero_pad_test_utils import (
    CASES,
    DTYPES,
    FLOATING,
    FORMATS,
    TensorCase,
    reference,
    reference_gradient,
    sample,
    to_paddle,
    zero_pad,
)

import paddle
from paddle import nn


class TestValues(TensorCase):
    def test_dtypes_on_each_place(self):
        for place, dtype, (shape, *args) in itertools.product(
            self.places(), DTYPES, CASES
        ):
            with self.subTest(shape=shape, args=args, dtype=dtype):
                array = sample(shape, dtype)
                out = zero_pad(*args)(to_paddle(array, place))
                self.assert_same(out, reference(array, *args))
                self.assertTrue(out.place._equals(place))

    def test_pairs_run_from_the_last_axis_at_any_rank(self):
        for layer, shape, expected in (
            (nn.ZeroPad1D((1, 1, 1, 0)), [1, 2, 3], [1, 3, 5]),
            (nn.ZeroPad3D([1, 0, 0, 0, 0, 2]), [1, 1, 1], [3, 1, 2]),
            (nn.ZeroPad3D([1, 0]), [1, 1, 1, 1, 1], [1, 1, 1, 1, 2]),
            (nn.ZeroPad1D([1, 2], 'NLC'), [5, 3], [8, 3]),
        ):
            self.assertEqual(list(layer(paddle.ones(shape)).shape), expected)

    def test_one_amount_pads_every_side(self):
        amounts = (2, np.int16(2), np.array(2), paddle.to_tensor(2))
        for data_format, amount in itertools.product(FORMATS, amounts):
            rank = len(data_format)
            array = sample([2] * rank)
            expected = reference(array, [2] * (2 * rank - 4), data_format)
            out = zero_pad(amount, data_format)(to_paddle(array))
            self.assert_same(out, expected)

    def test_forms_of_pairs(self):
        array, pairs = sample((2, 3, 4)), [1, -1, 0, 2]
        for padding in (
            tuple(pairs),
            np.array(pairs, 'int8'),
            list(np.array(pairs)),
            paddle.to_tensor(pairs, 'int32'),
            paddle.to_tensor(pairs, 'int64'),
            [paddle.ones([1], 'int64').sum(), -1, 0, paddle.to_tensor(2)],
        ):
            out = nn.ZeroPad2D(padding)(to_paddle(array))
            self.assert_same(out, reference(array, pairs))

    def test_bits_are_kept(self):
        odd = np.array([1, np.nan, -0.0, np.inf, 5e-324])
        for array in (odd, odd.astype('float16'), np.array([1, 2**53 + 1])):
            out = nn.ZeroPad1D([-1, 2])(to_paddle(array))
            self.assert_same(out, reference(array, [-1, 2]))

    def test_views_go_in_and_a_new_tensor_comes_out(self):
        for dtype, padding in itertools.product(
            ('float32', 'uint8'), ([0, 0], [1, 2], [-1, 0], [0, 0, -1, 0])
        ):
            array = sample((6, 8), dtype)
            x = to_paddle(array)
            for view, expected in (
                (x, array),
                (paddle.transpose(x, [1, 0]), array.T),
                (x[2:, 1:5], array[2:, 1:5]),
                (x[3:5], array[3:5]),
                (x[::2, ::-3], array[::2, ::-3]),
            ):
                out = nn.ZeroPad1D(padding)(view)
                self.assert_same(out, reference(expected, padding))
                self.assertTrue(out.is_contiguous())
                out.zero_()
                self.assert_same(x, array)


class TestGradients(TensorCase):
    def check_cases(self, empty):
        for dtype, (shape, *args) in itertools.product(FLOATING, CASES):
            x = to_paddle(sample(shape, dtype), stop_gradient=False)
            out = zero_pad(*args)(x)
            if empty != (0 in (*shape, *out.shape)):
                continue
            with self.subTest(shape=shape, args=args, dtype=dtype):
                grad = sample(out.shape, dtype)
                out.backward(to_paddle(grad))
                self.assert_same(x.grad, reference_gradient(shape, grad, *args))

    def test_dtypes(self):
        self.check_cases(empty=False)

    def test_gradients_of_empty_tensors(self):
        self.check_cases(empty=True)

    def test_backward_twice_with_retain_graph(self):
        x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
        out = nn.ZeroPad1D([-1, 2])(x)
        out.retain_grads()
        loss = (out * 3).sum()
        loss.backward(retain_graph=True)
        self.assertEqual(out.grad.tolist(), [3, 3, 3])
        loss.backward()
        self.assertEqual((x.tolist(), x.grad.tolist()), ([1, 2], [0, 6]))

    def test_gradient_has_a_history_only_with_create_graph(self):
        x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
        for create_graph in (False, True):
            y = nn.ZeroPad1D(1)(x) ** 2
            (grad,) = paddle.grad(y, x, create_graph=create_graph)
            self.assertEqual(grad.is_leaf, not create_graph)

    def test_gradient_is_differentiable_in_its_seed(self):
        x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
        seed = paddle.to_tensor([1.0] * 4, stop_gradient=False)
        (grad,) = paddle.grad(nn.ZeroPad1D(1)(x), x, seed, create_graph=True)
        (tangent,) = paddle.grad(grad, seed, paddle.to_tensor([3.0, 4.0]))
        self.assertEqual(tangent.tolist(), [0, 3, 4, 0])

    def test_no_grad(self):
        x = paddle.to_tensor([1.0], stop_gradient=False)
        with paddle.no_grad():
            self.assertTrue(nn.ZeroPad1D(1)(x).stop_gradient)

    def test_second_derivative(self):
        self.check_derivatives([5, 4])

    def test_third_derivative(self):
        self.check_derivatives([5, 4, 3])

    def check_derivatives(self, powers):
        array = sample((2, 4), 'float64')
        x = to_paddle(array, stop_gradient=False)
        y, factor = nn.ZeroPad2D([-1, 2, 1, 0])(x) ** 5, np.array([0, 1, 1, 1])
        for power in powers:
            (y,) = paddle.grad(y, x, create_graph=power > powers[-1])
            factor = factor * power
            self.assert_same(y, factor * array ** (power - 1))


class TestLayer(TensorCase):
    def test_names_and_defaults(self):
        for n_dim, data_format in enumerate(FORMATS[::2], 1):
            name = f'ZeroPad{n_dim}D'
            layer = getattr(nn, name)
            self.assertIn(name, nn.__all__)
            self.assertIs(getattr(nn, f'ZeroPad{n_dim}d'), layer)
            self.assertIs(getattr(nn.layer.common, name), layer)
            self.assertEqual(layer.__module__, 'paddle.nn.layer.common')
            self.assertEqual(layer(1)._data_format, data_format)

    def test_state_and_repr_match_the_pad_layers(self):
        for n_dim, data_format in enumerate(FORMATS[1::2], 1):
            pad = getattr(nn, f'Pad{n_dim}D')(1, 'constant', 0.0, data_format)
            layer = getattr(nn, f'ZeroPad{n_dim}D')(1, data_format, 'edge')
            self.assertEqual(vars(layer).keys(), vars(pad).keys())
            extends_pad = hasattr(pad, 'padding')
            self.assertEqual(isinstance(layer, type(pad)), extends_pad)
            mode = 'mode=constant, value=0.0, ' if extends_pad else ''
            self.assertEqual(
                repr(layer),
                f'ZeroPad{n_dim}D(padding={[1, 1] * n_dim}, {mode}'
                f'data_format={data_format}, name=edge)',
            )
        self.assertRegex(repr(nn.ZeroPad1D((1, 2))), r'=\(1, 2\),.*=NCL\)$')

    def test_input_alias(self):
        array = sample((2, 2, 2))
        for data_format in FORMATS[::2]:
            layer, x = zero_pad([1, 0], data_format), to_paddle(array)
            self.assert_same(layer(x=x), reference(array, [1, 0]))
            self.assert_same(layer(input=x), reference(array, [1, 0]))
            with self.assertRaisesRegex(ValueError, 'not both'):
                layer(x, input=x)

    def test_reassigned_padding_takes_effect(self):
        layer, x = nn.ZeroPad1D([1, 1]), paddle.ones([1])
        attribute = 'padding' if hasattr(layer, 'padding') else '_pad'
        self.assertEqual(layer(x).tolist(), [0, 1, 0])
        getattr(layer, attribute)[0] = 0
        self.assertEqual(layer(x).tolist(), [1, 0])
        setattr(layer, attribute, 2)
        self.assertEqual(layer(x).tolist(), [0, 0, 1, 0, 0])
        setattr(layer, attribute, [1.0, 1.0])
        with self.assertRaises(TypeError):
            layer(x)

    def test_pickle_and_deepcopy(self):
        array = sample((2, 3, 2))
        for data_format in FORMATS:
            layer = zero_pad([1, 2], data_format)
            expected = reference(array, [1, 2], data_format)
            for twin in pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer):
                self.assertIs(type(twin), type(layer))
                self.assert_same(twin(to_paddle(array)), expected)


class TestErrors(TensorCase):
    def test_bad_padding(self):
        one = paddle.to_tensor([1])
        for error, padding, message in (
            (TypeError, 1.0, 'padding must be an integer, but got float'),
            (TypeError, True, 'bool'),
            (TypeError, '12', 'str'),
            (TypeError, None, 'NoneType'),
            (TypeError, [1, 2.0], r'padding\[1\].*float'),
            (TypeError, [np.True_, 1], r'padding\[0\].*bool'),
            (TypeError, [(1, 2)], r'padding\[0\].*tuple'),
            (TypeError, np.ones(2), 'float'),
            (TypeError, paddle.ones([2]), 'integers.*float32'),
            (TypeError, [1, paddle.to_tensor(True)], r'padding\[1\].*bool'),
            (ValueError, [1, 2, 3], 'even number.*3'),
            (ValueError, one, 'even number.*1'),
            (ValueError, [one, 1], r'padding\[0\] must be 0-D.*\[1\]'),
            (ValueError, np.eye(2, dtype=int), r'1-D.*\[2, 2\]'),
            (ValueError, paddle.ones([2, 2], 'int32'), r'1-D.*\[2, 2\]'),
            (ValueError, [0, 2**31], r'padding\[1\].*2147483648'),
            (ValueError, paddle.to_tensor([2**32 + 1, 0]), '4294967297'),
        ):
            with self.assertRaisesRegex(error, message):
                nn.ZeroPad1D(padding)

    def test_bad_format(self):
        for layer, data_format in (
            (nn.ZeroPad1D, 'NCHW'),
            (nn.ZeroPad2D, 'NLC'),
            (nn.ZeroPad3D, 3),
        ):
            with self.assertRaisesRegex(ValueError, f'format.*{data_format}'):
                layer(1, data_format)

    def test_bad_input(self):
        row = paddle.ones([3])
        for error, layer, x, message in (
            (ValueError, zero_pad([-5, 4]), row, 'crops 5 .*axis 0.* 3 '),
            (ValueError, zero_pad([-2, -2]), row, 'crops 2 \\+ 2'),
            (ValueError, zero_pad([1] * 4), row, 'at least 2 axes.*got 1'),
            (ValueError, zero_pad(1, 'NLC'), row, 'at least 2 axes.*got 1'),
            (ValueError, zero_pad([]), row.sum(), 'at least 1 axes.*got 0'),
            (TypeError, zero_pad(1), np.ones(3), 'Tensor.*ndarray'),
            (TypeError, zero_pad(1), row.to_sparse_coo(1), 'sparse'),
        ):
            with self.assertRaisesRegex(error, message):
                layer(x)


if __name__ == '__main__':
    unittest.main()
