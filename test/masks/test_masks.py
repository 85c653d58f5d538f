import numpy as np
import pytest
from block_diag_test_utils import reference
from support import paddle_fault
from tensor_test_utils import predict

import paddle
from paddle.jit import to_static
from paddle_blockpad import block_diag_indices, block_diag_mask

LENGTHS = [[3], [2, 0, 1, 4], [0, 0, 2, 0], [1] * 7, [0], []]
FUNCTIONS = [block_diag_mask, block_diag_indices]


def expected(function, lengths, causal):
    mask = reference([np.ones((n, n), bool) for n in [0, *lengths]])
    mask = np.tril(mask) if causal else mask
    return mask if function is block_diag_mask else np.array(mask.nonzero())


class Mask(paddle.nn.Layer):
    def __init__(self, causal):
        super().__init__()
        self.causal = causal
        # The predictor cannot load a model with no parameter (2.6 and 3.0).
        self.spare = self.create_parameter([1])

    def forward(self, lengths):
        return block_diag_mask(lengths, self.causal), paddle.sin(self.spare)


class Indices(Mask):
    def forward(self, lengths):
        return block_diag_indices(lengths, self.causal), paddle.sin(self.spare)


LAYERS = {block_diag_mask: Mask, block_diag_indices: Indices}


@pytest.mark.parametrize('causal', [False, True])
@pytest.mark.parametrize('function', FUNCTIONS)
class TestPatterns:
    def test_eager(self, case, function, causal):
        for lengths in LENGTHS:
            for form in (
                lengths,
                np.array(lengths, 'int16'),
                list(map(paddle.to_tensor, lengths)),
                paddle.to_tensor(np.array(lengths, 'int32')),
                paddle.to_tensor(np.array(lengths, 'int64')),
            ):
                out = function(form, causal=causal)
                case.assert_same(out, expected(function, lengths, causal))
                assert out.stop_gradient

    @pytest.mark.parametrize('full_graph', [True, False])
    def test_to_static(self, case, function, causal, full_graph):
        net = to_static(LAYERS[function](causal), full_graph=full_graph)
        for lengths in LENGTHS[1:3]:
            for form in (lengths, paddle.to_tensor(lengths)):
                case.assert_same(
                    net(form)[0], expected(function, lengths, causal)
                )

    @pytest.mark.parametrize('dtype', ['int32', 'int64'])
    def test_one_saved_model_serves_any_lengths(
        self, case, function, causal, dtype, tmp_path
    ):
        path, spec = str(tmp_path / 'm'), paddle.static.InputSpec([-1], dtype)
        paddle.jit.save(LAYERS[function](causal), path, input_spec=[spec])
        for lengths in LENGTHS[:4]:
            out = predict(path, [np.array(lengths, dtype)])
            case.assert_same(out, expected(function, lengths, causal))
        with pytest.raises(ValueError):
            predict(path, [np.array([3, -1], dtype)])

    def test_a_total_of_zero_in_a_graph(self, case, function, causal, request):
        releases = ['2.6.2', *['3.0.0'] * (function is block_diag_mask)]
        errors, reason = (ValueError, RuntimeError), 'ops refuse empty inputs'
        request.applymarker(
            paddle_fault(*releases, raises=errors, reason=reason)
        )
        _, out = case.run_static(
            lambda lengths: function(lengths, causal), [np.array([0])], [[-1]]
        )
        case.assert_same(out, expected(function, [0], causal))


def test_indices_of_a_matrix_too_large_to_be_dense():
    where = block_diag_indices([2] * 500_000, causal=True)
    assert list(where.shape) == [2, 1_500_000]
    assert where[:, -2:].tolist() == [[999_999] * 2, [999_998, 999_999]]


@pytest.mark.parametrize('function', FUNCTIONS)
def test_errors(function):
    for error, message, lengths in (
        (ValueError, r'lengths\[1\].*-1', [2, -1]),
        (ValueError, r'lengths\[0\].*-3', paddle.to_tensor([-3])),
        (TypeError, r'lengths\[1\].*float', [2, 1.0]),
        (TypeError, r'lengths\[0\].*bool', [True]),
        (TypeError, 'int32 or int64.*float32', paddle.ones([2])),
        (ValueError, r'-D.*\[1, 1, 1\]', paddle.to_tensor([[[2]]])),
        (ValueError, r'1-D.*\[\]', paddle.to_tensor(2)),
        (TypeError, 'list or a Tensor.*int', 3),
    ):
        with pytest.raises(error, match=message):
            function(lengths)
    with pytest.raises(TypeError, match='causal'):
        function([1], 'yes')


def test_indices_are_of_one_row():
    with pytest.raises(ValueError, match=r'1-D.*\[1, 1\]'):
        block_diag_indices(paddle.to_tensor([[2]]))
