"""A layer that multiplies by BlockDiag, for tests that compile or save it."""

from block_diag_test_utils import reference
from tensor_test_utils import sample

from paddle import nn
from paddle_blockpad import BlockDiag


class Products(nn.Layer):
    """A layer that uses BlockDiag in both ways that a model can.

    One BlockDiag is built in __init__ and kept as an attribute. The other is
    built anew in each call of forward.
    """

    def __init__(self):
        super().__init__()
        shapes = [1, 1], [1, 2], [1, 1], [1, 2], [1], [1, 1]
        self.parts = nn.ParameterList(
            self.create_parameter(shape) for shape in shapes
        )
        self.stack = self.create_parameter([4, 2, 3])
        for parameter in self.parameters():
            parameter.set_value(sample(parameter.shape))
        self.kept = BlockDiag(self.parts)

    def forward(self, x):
        y = BlockDiag(self.stack).T @ self.kept.rmatmul(x).transpose([0, 2, 1])
        return y + 1

    def expected(self, x):
        """Return what forward should give, computed with dense NumPy arrays."""
        first = reference([part.numpy() for part in self.parts])
        second = reference(list(self.stack.numpy()))
        return second.T @ (x @ first).swapaxes(1, 2) + 1
