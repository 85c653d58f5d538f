import itertools
import unittest

import numpy as np
from block_diag_test_utils import (
    FLOATING,
    BlockDiagCase,
    predict,
    reference,
    sample,
    to_paddle,
)

import paddle
from paddle.jit import to_static
from paddle.jit.sot.psdb import check_no_breakgraph, check_no_fallback


def listed(a, b):
    return paddle.block_diag([a, b])


def spread(a, b):
    return paddle.block_diag(a, b)


def method(a, b):
    return a.block_diag(b)


def generated(a, b):
    return paddle.block_diag(block for block in (a, b))


def batched(a, b):
    return paddle.block_diag(a, b, batched=True)


class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = paddle.nn.Linear(3, 2)
        self.blocks = paddle.nn.ParameterList(
            [self.create_parameter(shape) for shape in ([2, 1], [1, 3])]
        )
        for parameter in self.parameters():
            parameter.set_value(sample(parameter.shape))

    def forward(self, x, stack):
        return paddle.block_diag(
            self.linear(x),
            paddle.block_diag(self.blocks),
            paddle.block_diag(self.linear(stack)),
            x.sum(),
        )

    def expected(self, x, stack):
        weight, bias = self.linear.weight.numpy(), self.linear.bias.numpy()
        blocks = [block.numpy() for block in self.blocks]
        stack = stack @ weight + bias
        return reference([x @ weight + bias, *blocks, *stack, x.sum()])


class TestToStatic(BlockDiagCase):
    def check(self, function, shapes, dtype='float32'):
        arrays = [sample(shape, dtype) for shape in shapes]
        blocks = [to_paddle(a, stop_gradient=False) for a in arrays]
        out = function(*blocks)
        self.assert_same(out, reference(arrays))
        grad = to_paddle(sample(out.shape, dtype))
        out.backward(grad)
        self.assert_block_gradients(blocks, grad)

    def test_call_forms(self):
        for function, full_graph in itertools.product(
            (listed, spread, method, generated), (True, False)
        ):
            with self.subTest(function.__name__, full_graph=full_graph):
                static = to_static(function, full_graph=full_graph)
                for shapes in ([(2, 3), (2,)], [(4, 2), (3,)], [(3, 5), ()]):
                    self.check(static, shapes)

    def test_no_graph_break(self):
        @check_no_breakgraph
        @check_no_fallback
        def join(a, b):
            return paddle.block_diag([paddle.block_diag(a, b)])

        static = to_static(join, full_graph=False)
        self.check(static, [(2, 3), (2,)])

    def test_generator_from_outside_is_read_once(self):
        arrays = [sample((2, 3)), sample((1, 2))]

        def join(blocks):
            return paddle.block_diag(blocks)

        static = to_static(join, full_graph=False)
        for _ in range(2):
            out = static(to_paddle(array) for array in arrays)
            self.assert_same(out, reference(arrays))

    def test_gradient_dtypes(self):
        for dtype in FLOATING:
            with self.subTest(dtype):
                static = to_static(listed, full_graph=True)
                self.check(static, [(2, 3), (2,)], dtype)

    def test_batched_and_empty(self):
        static = to_static(batched, full_graph=True)
        self.check(static, [(2, 1, 2, 3), (3, 1, 2)])
        for shape in ((2, 0), (0, 2)):
            arrays = [sample(shape), sample((1, 2))]
            empty, block = (to_paddle(a, stop_gradient=False) for a in arrays)
            out = static(empty, block)
            self.assert_same(out, reference(arrays))
            out.sum().backward()
            self.assert_same(block.grad, np.ones((1, 2), 'float32'))

    def test_parameters(self):
        for full_graph in (True, False):
            net, arrays = Net(), (sample((2, 3)), sample((2, 2, 3)))
            static = to_static(net, full_graph=full_graph)
            out = static(*map(to_paddle, arrays))
            self.assert_same(out, net.expected(*arrays))
            out.sum().backward()
            self.assert_same(net.blocks[0].grad, np.ones((2, 1), 'float32'))

    def test_save_load_and_predict(self):
        net = Net()
        path = self.save(net, [[-1, 3], [-1, -1, 3]])
        loaded = paddle.jit.load(path)
        for shapes in ([(2, 3), (2, 1, 3)], [(5, 3), (3, 4, 3)]):
            arrays = [sample(shape) for shape in shapes]
            expected = net.expected(*arrays)
            self.assert_same(loaded(*map(to_paddle, arrays)), expected)
            self.assert_same(predict(path, arrays), expected)


if __name__ == '__main__':
    unittest.main()
