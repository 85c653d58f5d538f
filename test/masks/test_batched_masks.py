"""block_diag_mask for batches, other key lengths, sizes and dtypes."""

import itertools
import re
from unittest import mock

import numpy as np
import pytest
from masks_net import CALLS, Masks, expected, padded
from support import ROOT, paddle_fault, pairwise
from tensor_test_utils import dtype_of, predict, to_numpy

import paddle
from paddle import nn
from paddle.jit import to_static
from paddle_blockpad import block_diag_mask
from paddle_blockpad._masks import eager
from paddle_blockpad._paddle.releases import TESTED_RELEASES

F = nn.functional


def test_the_example_of_a_tail():
    first, second = block_diag_mask([[2, 1], [1, 0]]).astype('int32').tolist()
    assert first == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    assert second == [[1, 0, 0], [0, 1, 1], [0, 1, 1]]


def test_more_queries_than_keys_and_cached_keys():
    tall = block_diag_mask([3], True, key_lengths=[2])
    assert tall.astype('int32').tolist() == [[1, 0], [1, 1], [1, 1]]
    assert block_diag_mask([1], 'lower_right', key_lengths=[3]).all()


@pytest.mark.parametrize('dtype', ['bool', 'float32'])
def test_a_filler_with_no_key_leaves_the_gradients_finite(dtype):
    mask = block_diag_mask([[2], [1]], key_lengths=[[3], [3]], dtype=dtype)
    assert (mask[1, 1] == mask[0, 0]).tolist() == [False, False, True]
    layer, memory = nn.MultiHeadAttention(4, 1), paddle.rand([2, 3, 4])
    out = layer(paddle.rand([2, 2, 4]), memory, memory, mask.unsqueeze(1))
    out[:, 0].sum().backward()
    assert all(paddle.isfinite(p.grad).all() for p in layer.parameters())


def forms(rows):
    yield rows
    yield padded(rows)
    yield paddle.to_tensor(padded(rows), 'int32')
    yield [np.array(row, 'int64') for row in rows]
    yield [list(map(paddle.to_tensor, row)) for row in rows]


@pytest.mark.parametrize('causal', [False, True, 'lower_right'])
@pytest.mark.parametrize(('rows', 'keys', 'size'), CALLS)
class TestCalls:
    def test_eager(self, case, rows, keys, size, causal):
        wanted = expected(rows, keys, size, causal)
        for lengths, widths in zip(forms(rows), forms(keys or rows)):
            options = {'key_lengths': widths if keys else None, 'size': size}
            case.assert_same(
                block_diag_mask(lengths, causal, **options), wanted
            )
        options = {'key_lengths': keys and keys[0], 'size': wanted.shape[1:]}
        case.assert_same(block_diag_mask(rows[0], causal, **options), wanted[0])

    def test_off_the_cpu(self, case, monkeypatch, rows, keys, size, causal):
        """A CPU that says it is none: no mask is built on the host."""
        monkeypatch.setattr(eager, 'mask_on_host', None)
        place = type(paddle.ones([1]).place)
        with mock.patch.object(place, 'is_cpu_place', lambda _: False):
            out = block_diag_mask(rows, causal, key_lengths=keys, size=size)
        case.assert_same(out, expected(rows, keys, size, causal))


@pytest.mark.parametrize(
    ('call', 'causal', 'form', 'full_graph'),
    pairwise(
        itertools.product(
            range(len(CALLS)),
            [False, True, 'lower_right'],
            [0, 2, 4],
            [True, False],
        )
    ),
)
def test_compiled(case, call, causal, form, full_graph):
    rows, keys, size = CALLS[call]
    net = to_static(Masks(causal, size), full_graph=full_graph)
    given = list(zip(forms(rows), forms(keys or rows)))[form]
    case.assert_same(net(*given)[0], expected(rows, keys, size, causal))


@pytest.mark.parametrize('dtype', ['float16', 'bfloat16', 'float32', 'float64'])
def test_an_additive_mask(dtype):
    rows = [[2, 1], [1]]
    wanted = np.where(expected(rows, None, 4, True), 0, -np.inf)
    compiled = to_static(Masks(True, 4, dtype), full_graph=True)
    for out in (
        block_diag_mask(rows, True, size=4, dtype=dtype),
        block_diag_mask(rows, True, size=4, dtype=getattr(paddle, dtype)),
        compiled(rows, rows)[0],
    ):
        assert dtype_of(out) == dtype
        np.testing.assert_array_equal(to_numpy(out), wanted)


def test_other_spellings_of_a_dtype_and_empty_masks():
    assert dtype_of(block_diag_mask([1], dtype=np.float32)) == 'float32'
    for dtype in (bool, np.bool_, np.dtype(bool), paddle.bool):
        assert dtype_of(block_diag_mask([1], dtype=dtype)) == 'bool'
    for lengths, size, shape in (
        ([[], [0]], None, [2, 0, 0]),
        (np.zeros((0, 2), 'int64'), 3, [0, 3, 3]),
        ([], (2, 0), [2, 0]),
    ):
        assert list(block_diag_mask(lengths, True, size=size).shape) == shape


@pytest.mark.parametrize('dtype', ['bool', 'float32'])
@pytest.mark.parametrize('size', [None, 9])
def test_one_saved_model_serves_any_batch(size, dtype, tmp_path):
    path = Masks(True, size, dtype).save(tmp_path)
    for rows, keys, _ in CALLS:
        out = predict(path, [padded(rows), padded(keys or rows)])
        wanted = expected(rows, keys, size, True)
        wanted = wanted if dtype == 'bool' else np.where(wanted, 0, -np.inf)
        np.testing.assert_array_equal(out, wanted)
    wrong = [([[3, -1]], [[1, 1]]), ([[1, 1]], [[2, 0]]), ([[1, 1]], [[1]])]
    for arrays in wrong + [([[5, 5]], [[1, 1]])] * bool(size):
        with pytest.raises(ValueError):
            predict(path, list(map(np.array, arrays)))


def test_errors():
    for error, message, lengths, options in (
        (ValueError, 'size, 3, but row 1 .* 4', [[1], [2, 2]], {'size': 3}),
        (ValueError, '^key_len.* 5', [1], {'key_lengths': [5], 'size': (1, 4)}),
        (ValueError, 'a width for each', [1, 1], {'key_lengths': [1]}),
        (ValueError, 'a width for each', [1], {'key_lengths': [[1]]}),
        (ValueError, r'lengths\[1\]\[0\].*-2', [[1], [-2]], {}),
        (TypeError, r'key_lengths\[0\].*float', [1], {'key_lengths': [1.0]}),
        (
            ValueError,
            r'key_lengths\[1\] must be at least 1',
            [1, 2],
            {'key_lengths': [1, 0]},
        ),
        (
            ValueError,
            r'key_lengths\[0\]\[0\] must be at least 3',
            [[3]],
            {'key_lengths': [[2]], 'causal': 'lower_right'},
        ),
        (TypeError, 'integers or rows', [[1], 1], {}),
        (TypeError, r'lengths\[0\]\[0\].*list', [[[1]]], {}),
        (ValueError, 'size must be one number or two', [1], {'size': [1] * 3}),
        (TypeError, 'size must be an integer', [1], {'size': 2.0}),
        (ValueError, 'dtype must be one of', [1], {'dtype': 'int32'}),
    ):
        with pytest.raises(error, match=message):
            block_diag_mask(lengths, **options)


ROWS, KEYS = [[3, 1, 2], [4], [1, 2]], [[2, 2, 1], [3], [4, 1]]


def assert_each_sequence_alone(attend, mask, causal=False, keys=ROWS):
    """attend(queries, keys, mask) takes a batch, and an axis for the heads."""
    paddle.seed(0)
    x = paddle.randn([3, mask.shape[1], 8])
    memory = x if keys is ROWS else paddle.randn([3, mask.shape[2], 8])
    packed = attend(x, memory, mask.unsqueeze(1)).numpy()
    assert np.isfinite(packed).all()
    for i, (heights, widths) in enumerate(zip(ROWS, keys)):
        top = left = 0
        for height, width in zip(heights, widths):
            rows, columns = slice(top, top + height), slice(left, left + width)
            own = np.triu(
                np.full((1, 1, height, width), -1e9 * causal, 'f4'), 1
            )
            alone = attend(
                x[i : i + 1, rows],
                memory[i : i + 1, columns],
                paddle.to_tensor(own),
            )
            np.testing.assert_allclose(packed[i, rows], alone[0], atol=1e-5)
            top, left = rows.stop, columns.stop


@pytest.mark.parametrize('causal', [False, True])
@pytest.mark.parametrize('dtype', ['bool', 'float32'])
class TestAttention:
    @pytest.mark.parametrize('keys', [ROWS, KEYS])
    def test_multi_head_attention(self, keys, dtype, causal):
        layer = nn.MultiHeadAttention(8, 2)
        mask = block_diag_mask(
            ROWS, causal, key_lengths=keys, size=7, dtype=dtype
        )
        assert_each_sequence_alone(
            lambda x, memory, mask: layer(x, memory, memory, mask),
            mask,
            causal,
            keys,
        )

    def test_transformer_encoder(self, dtype, causal):
        net = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0), 2)
        mask = block_diag_mask(ROWS, causal, dtype=dtype)
        assert_each_sequence_alone(
            lambda x, _, mask: net(x, mask), mask, causal
        )

    def test_scaled_dot_product_attention(self, dtype, causal, request):
        releases = ['2.6.2', *['3.0.0'] * (dtype == 'bool')]
        reason = 'no CPU kernel on 2.6.2, and no bool mask on 3.0.0'
        request.applymarker(
            paddle_fault(
                *releases, raises=(RuntimeError, TypeError), reason=reason
            )
        )

        def attend(x, _, mask):
            heads = x.reshape([0, 0, 2, 4])
            return F.scaled_dot_product_attention(heads, heads, heads, mask)

        mask = block_diag_mask(ROWS, causal, dtype=dtype)
        assert_each_sequence_alone(attend, mask, causal)


@paddle_fault(*TESTED_RELEASES[:4], raises=AttributeError, reason='new in 3.3')
def test_the_recipe_for_paddle_compat():
    text, names = (ROOT / 'docs/masks.md').read_text('utf-8'), {}
    exec(re.findall(r'```python\n(.*?)```', text, re.S)[-1], names)
    first = names['x'][:, :2]
    alone, _ = names['attention'](first, first, first)
    np.testing.assert_allclose(names['out'][:, :2], alone, atol=1e-5)
