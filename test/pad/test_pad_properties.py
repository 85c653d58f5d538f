"""Seeded properties over shapes, dtypes, views, paddings and gradients."""

import zero_pad_test_utils as pads
from hypothesis import given, settings, strategies as st
from strategies import hide_sizes, pad_calls, views
from tensor_test_utils import DTYPES, FLOATING, TensorCase, sample, to_paddle

check = TensorCase()


@given(st.data(), pad_calls(), st.sampled_from(DTYPES))
def test_padding_moves_every_bit(data, call, dtype):
    shape, *args = call
    array, x = data.draw(views(shape, dtype))
    check.assert_same(pads.zero_pad(*args)(x), pads.reference(array, *args))


@given(st.data(), pad_calls(), st.sampled_from(FLOATING))
def test_padding_gradients(data, call, dtype):
    shape, *args = call
    x = to_paddle(sample(shape, dtype), stop_gradient=False)
    out = pads.zero_pad(*args)(x)
    array, grad = data.draw(views(list(out.shape), dtype))
    out.backward(grad)
    check.assert_same(x.grad, pads.reference_gradient(shape, array, *args))


@settings(max_examples=60)
@given(st.data(), pad_calls(rank=6), st.sampled_from(DTYPES))
def test_padding_in_a_graph(data, call, dtype):
    shape, *args = call
    array = sample(shape, dtype)
    layer, declared = pads.zero_pad(*args), [hide_sizes(data, shape)]
    _, out = check.run_static(layer, [array], declared)
    check.assert_same(out, pads.reference(array, *args))
