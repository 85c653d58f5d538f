import itertools
import unittest

from tensor_test_utils import Net
from zero_pad_test_utils import (
    CASES,
    FLOATING,
    TensorCase,
    predict,
    reference,
    reference_gradient,
    sample,
    to_paddle,
    zero_pad,
)

import paddle
from paddle import nn
from paddle.jit import to_static


class Subclass(nn.ZeroPad1D):
    pass


class PadToEight(nn.Layer):
    def forward(self, x):
        return nn.ZeroPad1D([0, 8 - paddle.shape(x)[1]], 'NLC')(x)


class TestToStatic(TensorCase):
    def check(self, static, shape, args, dtype='float32'):
        array = sample(shape, dtype)
        x = to_paddle(array, stop_gradient=False)
        out = static(x)
        self.assert_same(out, reference(array, *args))
        grad = sample(out.shape, dtype)
        out.backward(to_paddle(grad))
        if array.size:
            self.assert_same(x.grad, reference_gradient(shape, grad, *args))

    def test_cases(self):
        for shape, *args in CASES:
            with self.subTest(shape=shape, args=args):
                net = Net(zero_pad(*args))
                static = to_static(net, full_graph=True)
                self.check(static, shape, args)

    def test_gradient_dtypes(self):
        static = to_static(Net(zero_pad([-1, 2])), full_graph=True)
        for dtype in FLOATING:
            with self.subTest(dtype):
                self.check(static, (2, 3), [[-1, 2]], dtype)

    def test_ways_to_reach_the_layer(self):
        def hooked(padding):
            layer = zero_pad(padding)
            layer.register_forward_post_hook(lambda layer, x, out: out)
            return Net(layer)

        builders = {
            'alone': zero_pad,
            'inside': lambda p: Net(zero_pad(p)),
            'subclass': lambda p: Net(Subclass(p)),
            'hooked': hooked,
            'tensor': lambda p: Net(zero_pad(paddle.to_tensor(p))),
        }
        for name, full_graph in itertools.product(builders, (True, False)):
            with self.subTest(name, full_graph=full_graph):
                layer = builders[name]([2, -1])
                static = to_static(layer, full_graph=full_graph)
                for shape in ((2, 3, 4), (3, 3, 5), (4, 3, 6)):
                    self.check(static, shape, [[2, -1]])

    def check_saved(self, layer, declared, shapes, expect):
        """Save `layer` behind a Linear, whose output oneDNN lays out."""
        linear = nn.Linear(declared[-1], declared[-1])
        weight = sample(linear.weight.shape)
        linear.weight.set_value(weight)
        path = self.save(Net(linear, layer), [declared])
        loaded = paddle.jit.load(path)
        for shape in shapes:
            array = sample(shape)
            expected = expect(array @ weight)
            self.assert_same(loaded(to_paddle(array)), expected)
            self.assert_same(predict(path, [array]), expected)

    def test_save_load_and_predict(self):
        for args in (
            ([2, 1], 'NCL'),
            ([2, -1], 'NLC'),
            ([1, 2, -1, 1], 'NCHW'),
            ([1, 0, 2, 1, 0, 3], 'NDHWC'),
        ):
            axes = len(args[1]) - 1
            with self.subTest(args=args):
                self.check_saved(
                    zero_pad(*args),
                    [-1] * axes + [4],
                    [[size] * axes + [4] for size in (2, 3)],
                    lambda array, args=args: reference(array, *args),
                )

    def test_predict_around_a_channels_last_convolution(self):
        pad = zero_pad([2, -1], 'NLC')
        net = Net(pad, nn.Conv1D(3, 4, 2, data_format='NLC'), pad)
        for parameter in net.parameters():
            parameter.set_value(sample(parameter.shape))
        array = sample((2, 6, 3))
        expected = net(to_paddle(array)).numpy()
        path = self.save(net, [[-1, -1, 3]])
        self.assert_same(predict(path, [array]), expected)

    def test_save_the_layer_alone(self):
        array = sample((2, 3))
        loaded = paddle.jit.load(self.save(zero_pad([1, -1]), [[-1, -1]]))
        self.assert_same(loaded(to_paddle(array)), reference(array, [1, -1]))

    def test_saved_amounts_follow_the_input(self):
        self.check_saved(
            PadToEight(),
            [-1, -1, 4],
            [(2, length, 4) for length in (3, 8, 11)],
            lambda array: reference(array, [0, 8 - array.shape[1]], 'NLC'),
        )


if __name__ == '__main__':
    unittest.main()
