"""Hypothesis strategies that draw tensors, block shapes and pad arguments."""

import numpy as np
from hypothesis import strategies as st
from tensor_test_utils import sample, to_paddle

import paddle


def random_bits(shape, dtype, seed):
    """Return an array of random bytes, which may include NaN and infinity."""
    if dtype == 'bool':
        return np.random.default_rng(seed).integers(0, 2, shape).astype(bool)
    dtype = np.dtype('uint16' if dtype == 'bfloat16' else dtype)
    size = int(np.prod(shape)) * dtype.itemsize
    bits = np.random.default_rng(seed).bytes(size)
    return np.frombuffer(bits, dtype).reshape(shape).copy()


@st.composite
def views(draw, shape, dtype, small=False):
    """Draw an array and an equal tensor, which is often a strided view.

    The values are small whole numbers if `small`, and random bits otherwise.
    """
    kinds = ['plain', 'transposed', 'offset', 'stepped', 'reversed']
    sliceable = 0 < len(shape) <= 6 and 0 not in shape
    kind = draw(st.sampled_from(kinds)) if sliceable else 'plain'
    whole, cut = {
        'plain': (shape, None),
        'transposed': (shape[::-1], None),
        'offset': ([n + 1 for n in shape], slice(1, None)),
        'stepped': ([2 * n for n in shape], slice(None, None, 2)),
        'reversed': (shape, slice(None, None, -1)),
    }[kind]
    seed = draw(st.integers(0, 99))
    array = sample(whole, dtype) if small else random_bits(whole, dtype, seed)
    tensor = to_paddle(array)
    if kind == 'transposed':
        return array.T, paddle.transpose(tensor, list(range(len(shape)))[::-1])
    if cut:
        return array[(cut,) * len(shape)], tensor[(cut,) * len(shape)]
    return array, tensor


@st.composite
def block_shapes(draw):
    """Draw a list of block shapes, and whether they need batched=True."""
    matrix = st.lists(st.integers(0, 4), max_size=2)
    kind = draw(st.sampled_from(['ragged', 'equal', 'batched']))
    if kind == 'equal':
        return [draw(matrix)] * draw(st.integers(22, 26)), False
    shapes = draw(st.lists(matrix, min_size=1, max_size=5))
    if kind == 'ragged':
        return shapes, False
    batch = draw(st.lists(st.integers(0, 3), min_size=1, max_size=3))
    for shape in shapes:
        if len(shape) == 2:
            lead = batch[draw(st.integers(0, len(batch))) :]
            shape[:0] = [draw(st.sampled_from([size, 1])) for size in lead]
    return shapes, True


@st.composite
def pad_calls(draw, rank=7):
    """Draw (input shape, padding, data_format) for a valid call of a pad.

    The input has at most `rank` axes. No crop removes more than its axis has.
    """
    shape = draw(
        st.lists(st.sampled_from([1, 2, 3, 3, 0]), min_size=1, max_size=rank)
    )
    data_format = draw(
        st.sampled_from(['NCL', 'NLC', 'NCHW', 'NHWC', 'NCDHW', 'NDHWC'])
    )
    sizes = shape[::-1][data_format.endswith('C') :]
    padding = []
    for size in sizes[: draw(st.integers(0, 4))]:
        before = draw(st.integers(-size, 3))
        padding += [before, draw(st.integers(-size - min(before, 0), 3))]
    return shape, padding, data_format


def hide_sizes(data, shape):
    """Return the shape with a random subset of its sizes replaced by -1."""
    return [data.draw(st.sampled_from([size, -1])) for size in shape]
