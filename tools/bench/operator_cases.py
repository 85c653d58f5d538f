"""The cases that compare BlockDiag with hand-written Paddle and PyTorch."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

import paddle
from paddle_blockpad import BlockDiag

from .backward import with_backward
from .measure import on_python_path

if TYPE_CHECKING:
    from .measure import Rivals

_random = np.random.default_rng(0)
_SQUARES = _random.integers(1, 26, 150).tolist()
_OBLONGS = _random.integers(1, 26, (150, 2)).tolist()

# Each case is (method of BlockDiag, shapes of the blocks, extra sizes of x).
#  - A 3-D shape is a stack: (6000, 3, 3) means 6,000 blocks of 3x3.
#  - x has the shape (n, *extra), where n is the width of the whole matrix. For
#    rmatmul, x has the shape (*extra, n).
CASES: dict[str, Any] = {
    '6,000 of 3x3 @ a vector': ('matmul', [(6000, 3, 3)], []),
    '64 of 64x64 @ 64 columns': ('matmul', [(64, 64, 64)], [64]),
    '150 square, to 25 @ 16 columns': (
        'matmul',
        [(n, n) for n in _SQUARES],
        [16],
    ),
    '150 square, to 25, and one of 257 @ 16 columns': (
        'matmul',
        [(n, n) for n in (*_SQUARES[:75], 257, *_SQUARES[75:])],
        [16],
    ),
    '150 oblong, to 25 @ 16 columns': ('matmul', _OBLONGS, [16]),
    'rmatmul, (8, 128) by 8 of 96x96': ('rmatmul', [(8, 96, 96)], [8, 128]),
    'rmatmul, 128 rows by 32 of 8x8': ('rmatmul', [(32, 8, 8)], [128]),
    'solve, 6,000 of 3x3': ('solve', [(6000, 3, 3)], []),
    'solve, 150 square, to 25': ('solve', [(n, n) for n in _SQUARES], [16]),
    'slogdet, 6,000 of 3x3': ('slogdet', [(6000, 3, 3)], []),
    'slogdet, 400x400': ('slogdet', [(400, 400)], []),
}


def _by_hand(library: Any, member: str, blocks: Any, x: Any) -> dict[str, Any]:
    """Return the calls that a user would write: a batched op, or a loop."""
    join = torch.cat if library is torch else paddle.concat
    if member == 'slogdet':
        return {'batched': lambda: library.linalg.slogdet(blocks[0])[1].sum()}
    step = library.linalg.solve if member == 'solve' else library.matmul
    if blocks[0].ndim == 2:
        widths = [block.shape[1] for block in blocks]
        return {'loop': lambda: join(list(map(step, blocks, x.split(widths))))}
    (stack,), shape = blocks, list(x.shape)
    count, size, _ = stack.shape
    if member != 'rmatmul':
        return {
            'batched': lambda: step(
                stack, x.reshape([count, size, -1])
            ).reshape(shape)
        }
    return {
        'batched': lambda: library.einsum(
            'rnh,nhw->rnw', x.reshape([-1, count, size]), stack
        ).reshape(shape),
        'loop': lambda: join(
            list(map(step, x.split([size] * count, -1), stack.unbind())), -1
        ),
    }


def _tensors(library: Any, arrays: list[Any], trainable: bool) -> list[Any]:
    if library is torch:
        return [torch.tensor(a, requires_grad=trainable) for a in arrays]
    return [paddle.to_tensor(a, stop_gradient=not trainable) for a in arrays]


def _finished(rivals: Rivals, backward: bool) -> Rivals:
    """Check that all implementations agree, and return the calls to time.

    This adds the entry 'Python', which runs BlockDiag without the C++
    extension. If `backward` is true, each call also runs the backward pass.
    """
    results = [call().detach().numpy() for call in rivals.values()]
    for result in results:
        np.testing.assert_allclose(result, results[0], 1e-3, 1e-3)
    if backward:
        for name, call in rivals.items():
            library = torch if name.startswith('PyTorch') else paddle
            (grad,) = _tensors(library, [np.ones_like(results[0])], False)
            rivals[name] = with_backward(call, grad)
    python = on_python_path(lambda call: call())
    return {**rivals, 'Python': functools.partial(python, rivals['BlockDiag'])}


def dense_case(name: str, backward: bool, held: bool = True) -> Rivals:
    """Return the implementations to compare for `CASES[name]`.

    If `held` is true, the BlockDiag is built once. Otherwise each timed call
    builds it again from the blocks.
    """
    member, shapes, rest = CASES[name]
    arrays = [_random.standard_normal(s, 'float32') for s in shapes]
    # Keep the blocks near the identity, so that Paddle's slogdet stays finite.
    arrays = [
        0.2 * a / a.shape[-1] + np.eye(a.shape[-2], a.shape[-1], 0, np.float32)
        for a in arrays
    ]
    width = sum(a.size // a.shape[-2] for a in arrays)
    shape = [*rest, width] if member == 'rmatmul' else [width, *rest]
    arrays.append(_random.standard_normal(shape, 'float32'))
    *blocks, x = _tensors(paddle, arrays, backward)
    given = blocks if blocks[0].ndim == 2 else blocks[0]
    op = BlockDiag(given)

    def ours() -> Any:
        method = getattr(op if held else BlockDiag(given), member)
        return method()[1] if member == 'slogdet' else method(x)

    rivals: Rivals = {'BlockDiag': ours}
    for label, library in (('Paddle', paddle), ('PyTorch', torch)):
        *own, y = _tensors(library, arrays, backward)
        for way, call in _by_hand(library, member, own, y).items():
            rivals[f'{label} {way}'] = call
    return _finished(rivals, backward)


def graphs_case(backward: bool, layers: bool) -> Rivals:
    """Return the implementations to compare on 256 sparse graphs.

    Each graph has 10 to 40 nodes, and each node has 64 features. If `layers` is
    true, the timed call runs a network of two graph convolutions. Otherwise it
    runs one sparse product. Most of the network's time goes to its dense
    products, so that case mainly compares Paddle's matmul with PyTorch's.
    """
    arrays = [
        (_random.random((n, n)) < 0.2).astype('float32') / n
        for n in _random.integers(10, 41, 256).tolist()
    ]
    blocks = [paddle.to_tensor(a).to_sparse_coo(2) for a in arrays]
    op, whole = BlockDiag(blocks), BlockDiag(blocks).to_dense().to_sparse_coo(2)
    rows, columns = whole.indices().unbind()
    edges = whole.values().detach().unsqueeze(1)
    # The backward of send_ue_recv raises unless the edges are trainable too.
    edges.stop_gradient = not backward
    theirs = torch.tensor(op.to_dense().numpy()).to_sparse()
    shapes = (op.shape[0], 64), (64, 64), (64, 64)
    arrays = [0.1 * _random.standard_normal(s, 'float32') for s in shapes]

    def network(library: Any, spread: Any) -> Any:
        (x,) = _tensors(library, arrays[:1], backward and not layers)
        if not layers:
            return lambda: spread(x)
        first, second = _tensors(library, arrays[1:], backward)
        return lambda: spread(library.tanh(spread(x @ first)) @ second)

    send = paddle.geometric.send_ue_recv
    rivals = {
        'BlockDiag': network(paddle, op.matmul),
        'Paddle': network(
            paddle, lambda x: send(x, edges, columns, rows, 'mul')
        ),
        'PyTorch COO': network(torch, theirs.matmul),
        'PyTorch CSR': network(torch, theirs.to_sparse_csr().matmul),
    }
    return _finished(rivals, backward)


def cases() -> dict[str, Any]:
    """Map each case's name to a function that builds the calls to time.

    That function takes one argument, `backward`.
    """
    partial, ragged = functools.partial, '150 square, to 25 @ 16 columns'
    return {
        **{name: partial(dense_case, name) for name in CASES},
        f'{ragged}, made in each step': partial(dense_case, ragged, held=False),
        '256 sparse graphs @ 64 columns': partial(graphs_case, layers=False),
        'a graph network, 256 graphs': partial(graphs_case, layers=True),
    }


def best_of_each(times: dict[str, float]) -> dict[str, float]:
    """Return the best time of each library, keyed by its label in the report.

    For example, the times of 'Paddle loop' and 'Paddle batched' both belong to
    the label 'stock', which gets the smaller one.
    """
    labels = {'Python': 'Python', 'native': 'BlockDiag'}
    labels |= {'stock': 'Paddle', 'PyTorch': 'PyTorch'}
    return {
        label: min(t for name, t in times.items() if name.startswith(start))
        for label, start in labels.items()
    }
