"""Test cases for every public name, to be run in each engine of engines.py.

`rows` lists the cases, and `check` compares one of them with NumPy. A row is
(name, kind, dtype, sizes, outputs):

 - `name` is a key of FUNCTIONS, or a member of BlockDiag in operator_cells.py.
 - `kind` is the kind of blocks that a BlockDiag holds, or '' for a function.
 - `sizes` is 'known' or 'unknown', for the input sizes that the graph declares.
 - `outputs` is 'alone' or 'together'. With 'alone', each output gets a graph of
   its own. With 'together', one graph has all the outputs and more ops around
   them: ops compute the inputs, read the inputs again afterwards, and
   concatenate the first output. That finds faults in how an engine fuses ops or
   reuses memory.
"""

import itertools

import masks_net
import numpy as np
import operator_cells
from block_diag_test_utils import reference
from tensor_test_utils import sample

import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle_blockpad import block_diag_indices, block_diag_mask

ROWS, KEYS = [[2, 1], [1, 0]], [[3, 1], [2, 0]]


def padding(pairs, value=0):
    """Return a NumPy function that pads the last axes of x by these pairs."""
    return lambda x: np.pad(
        x, [(0, 0)] * (x.ndim - len(pairs)) + pairs, constant_values=value
    )


def mask(causal):
    """Return the entry of FUNCTIONS for block_diag_mask with this `causal`."""
    return (
        # Cast the mask to int32, because on Paddle 2.6 a model from jit.load
        # returns its outputs in the wrong order if one of them is bool.
        lambda x, y: block_diag_mask(x, causal, key_lengths=y).astype('int32'),
        lambda *_: masks_net.expected(ROWS, KEYS, None, causal).astype('int32'),
        [ROWS, KEYS],
    )


# Each entry is (function, its NumPy reference, inputs). An input is given as a
# tuple, which is the shape of a random array, or as a list of its values.
FUNCTIONS = {
    'block_diag': (
        lambda *blocks: paddle.block_diag(*blocks),
        lambda *blocks: reference(blocks),
        [(2, 3), (2,), (1, 2)],
    ),
    'block_diag, stack': (
        lambda x: paddle.block_diag(x),
        lambda x: reference(list(x)),
        [(3, 2, 1)],
    ),
    'block_diag, batched': (
        lambda a, b, c: paddle.block_diag(
            a, b.transpose([1, 0]), c, batched=True
        ),
        lambda a, b, c: reference([a, b.T, c]),
        [(1, 2, 2), (2, 3), (3, 1, 1)],
    ),
    'ZeroPad1D': (
        lambda x: nn.ZeroPad1D([-1, 2])(x),
        lambda x: padding([(0, 2)])(x[..., 1:]),
        [(2, 3, 4)],
    ),
    'ZeroPad2D': (
        lambda x: nn.ZeroPad2D([1, 0, 0, 2], 'NHWC')(x),
        padding([(0, 2), (1, 0), (0, 0)]),
        [(2, 3, 4, 2)],
    ),
    'ZeroPad3D': (
        lambda x: nn.ZeroPad3D(1)(x),
        padding([(1, 1)] * 3),
        [(2, 1, 2, 3, 2)],
    ),
    'F.pad': (
        lambda x: F.pad(x, [1, 0, 0, 2], value=3),
        padding([(0, 2), (1, 0)], 3),
        [(2, 1, 2, 3)],
    ),
    'mask': mask(False),
    'mask, causal': mask(True),
    'mask, lower right': mask('lower_right'),
    'indices': (
        lambda lengths: block_diag_indices(lengths, True),
        lambda _: np.array([[0, 1, 1, 2], [0, 0, 1, 2]]),
        [[2, 0, 1]],
    ),
}
PRODUCTS = 'vector', 'matrix', 'batch', 'vector from the left', 'rows'
PRODUCTS += 'rows of a matrix', 'H', 'product'
# These BlockDiag operations (keys of operator_cells.MEMBERS) are exact on
# integers, so they are tested with integer dtypes too.
EXACT = *PRODUCTS, 'sum', 'difference', 'to_dense', 'diagonal'
EXACT += 'negative', 'add a number', 'add a diagonal'
DTYPES = 'float32', 'float64', 'complex64', 'int32', 'int64'


def rows():
    """Yield every test case, as (name, kind, dtype, sizes, outputs).

    The module's docstring explains these fields.
    """
    cells = [(member, kind) for kind, member in operator_cells.CELLS]
    for name, kind in [*cells, *itertools.product(FUNCTIONS, [''])]:
        for dtype in DTYPES:
            integers = name in EXACT or not kind
            if 'int' in dtype and not integers:
                continue
            if name.startswith(('mask', 'indices')) and 'int' not in dtype:
                continue
            for rest in itertools.product(
                ['known', 'unknown'], ['alone', 'together']
            ):
                yield name, kind, dtype, *rest


def function_case(name, dtype):
    """Return (function, inputs, shapes, expected outputs) for a function's row.

    `shapes` declares the inputs for a graph, with -1 for each size that may be
    left unknown.
    """
    ours, theirs, inputs = FUNCTIONS[name]
    arrays = [
        sample(x, dtype) if isinstance(x, tuple) else np.array(x, dtype)
        for x in inputs
    ]
    unknown = [[-1] * array.ndim for array in arrays]
    return lambda xs: [ours(*xs)], arrays, unknown, [theirs(*arrays)]


def operator_case(member, kind, dtype):
    """Return the same four items as function_case, for a BlockDiag member."""
    cell = operator_cells.Cell(kind, member, dtype)
    cell.leaves([], compiled=True)
    # Empty and sparse blocks become constants in the graph. Leave them out of
    # the graph's inputs, because a saved model must use every input it has.
    fed = [
        i for i, a in enumerate(cell.arrays) if a.size and i not in cell.sparse
    ]

    def function(inputs):
        given = dict(zip(fed, inputs))
        return cell.forward(
            [
                given[i] if i in given else paddle.zeros(a.shape, dtype)
                for i, a in enumerate(cell.arrays)
            ]
        )

    def unknown(i):
        shape = cell.arrays[i].shape
        if i >= cell.count and operator_cells.MEMBERS[member][2] != 'op':
            return [-1] * len(shape)
        lead = len(shape[:-2]) if 'batched' in kind else 0
        return [*[-1] * lead, *shape[lead:]]

    arrays = [cell.arrays[i] for i in fed]
    return function, arrays, list(map(unknown, fed)), cell.expected(cell.arrays)


def as_real(x):
    """Return a complex x as real numbers, with a new last axis of size 2.

    A real x keeps its shape. The conversion is needed because some engines in
    engines.py accept no complex inputs or outputs.
    """
    if isinstance(x, (np.ndarray, np.generic)):
        return (
            np.stack([x.real, x.imag], -1)
            if x.dtype.kind == 'c'
            else np.asarray(x)
        )
    # Avoid paddle.as_real, which is wrong for a strided view on Paddle 2.6.
    return paddle.stack([x.real(), x.imag()], -1) if paddle.is_complex(x) else x


def check(engine, name, kind, dtype, sizes, outputs):
    """Run one test case, and assert that its outputs match NumPy's.

    `engine` is the function of engines.py that runs the case. The other
    arguments are one tuple from `rows()`.
    """
    function, arrays, unknown, expected = (
        operator_case(name, kind, dtype) if kind else function_case(name, dtype)
    )
    declared = unknown if sizes == 'unknown' else [a.shape for a in arrays]
    declared = [[*shape, *[2] * ('complex' in dtype)] for shape in declared]
    arrays, expected = list(map(as_real, arrays)), list(map(as_real, expected))

    def results(inputs):
        if 'complex' in dtype:
            inputs = [paddle.as_complex(x) for x in inputs]
        return [as_real(out) for out in function(inputs)]

    def together(inputs):
        inputs = [x * paddle.ones_like(x) for x in inputs]
        outs = results(inputs)
        first = outs[0] if outs[0].ndim else outs[0].reshape([1])
        later = [x + x for x in inputs]
        return [*outs, paddle.concat([first, first], -1), *later]

    if outputs == 'together':
        found = engine(together, arrays, declared)
        first = np.atleast_1d(expected[0])
        expected += [np.concatenate([first, first], -1)]
        expected += [np.asarray(array + array) for array in arrays]
    else:
        found = [
            engine(lambda xs, i=i: [results(xs)[i]], arrays, declared)[0]
            for i in range(len(expected))
        ]
    assert len(found) == len(expected)
    for out, wanted in zip(found, expected):
        # Some engines return a 0-D result with shape (1,).
        out = out.reshape(()) if wanted.ndim == 0 else out
        assert (out.shape, out.dtype) == (wanted.shape, wanted.dtype)
        if kind and wanted.dtype.kind == 'f':
            error = 2e4 * np.finfo(wanted.dtype).eps * np.abs(wanted).max()
            np.testing.assert_allclose(out, wanted, atol=error)
        else:
            np.testing.assert_array_equal(out, wanted)
