"""The choice of ops, under made-up kernel tables. No real device is tested."""

import collections
from unittest import mock

import numpy as np
import pytest
import zero_pad_test_utils as pads
from block_diag_test_utils import BlockDiagCase, reference
from tensor_test_utils import sample, to_paddle

import paddle
from paddle import _C_ops
from paddle_blockpad import functions
from paddle_blockpad.compat import kernels


def entry(device, c_type, layout='Undefined(AnyLayout)', library='PLAIN'):
    return (
        f'{{data_type[{c_type}]; data_layout[{layout}]; '
        f'place[Place({device})]; library_type[{library}]}}'
    )


@pytest.fixture
def table(monkeypatch):
    made_up = collections.defaultdict(list)
    monkeypatch.setattr(kernels, 'table', lambda: made_up)
    for name in ('listed', '_for_32_bits'):  # With nothing cached.
        function = getattr(kernels, name).__wrapped__
        monkeypatch.setattr(kernels, name, function)
    monkeypatch.setattr(functions, 'kernel', None)
    return made_up


def test_the_table_is_read_by_device_and_dtype(table):
    half = '::phi::dtype::float16'
    table['pad'] = [entry('gpu:0', half), entry('xpu:0', 'float')]
    table['scatter'] = [entry('gpu:0', half), entry('gpu:0', 'double')]
    table['crop_tensor'] = [
        entry('cpu', '::phi::dtype::bfloat16'),
        entry('cpu', '::phi::dtype::complex<float>'),
        entry('cpu', 'float', 'STRIDED'),
        entry('cpu', 'float', library='MKLDNN'),
    ]
    assert kernels.listed('gpu', 'float16') == {
        'pad'
    }  # AMP would widen scatter.
    assert kernels.listed('gpu', 'float64') == {'scatter'}
    assert kernels.listed('xpu', 'float32') == {'pad'}
    assert kernels.listed('cpu', 'bfloat16') == {'crop_tensor'}
    for device, dtype in (
        ('xpu', 'float64'),
        ('cpu', 'float16'),
        ('cpu', 'float32'),
    ):
        assert not kernels.listed(device, dtype)
    places = 'Place(npu:3)', 'Place(gpu_pinned)', paddle.CPUPlace()
    assert list(map(kernels.device_of, places)) == ['npu', 'cpu', 'cpu']


@pytest.mark.parametrize(
    'present',
    [[], ['pad'], ['crop_tensor'], ['pad', 'crop_tensor', 'scatter', 'gather']],
)
def test_only_the_listed_ops_run(table, present):
    table.update({op: [entry('cpu', 'float')] for op in present})
    check, spies = BlockDiagCase(), {}
    names = {
        'pad': 'pad',
        'crop': 'crop_tensor',
        'scatter_': 'scatter',
        'gather': 'gather',
    }
    for name in names:
        spies[name] = mock.Mock(wraps=getattr(_C_ops, name))
    with mock.patch.multiple(_C_ops, **spies):
        for shapes in ([(2, 3), (1, 2)], [(2, 3)] * 30):
            arrays = list(map(sample, shapes))
            blocks = [to_paddle(a, stop_gradient=False) for a in arrays]
            out = paddle.block_diag(blocks)
            check.assert_same(out, reference(arrays))
            grad = to_paddle(sample(out.shape))
            out.backward(grad)
            check.assert_block_gradients(blocks, grad)
        stack = to_paddle(np.stack(arrays))
        check.assert_same(paddle.block_diag(stack), reference(arrays))
        out = pads.zero_pad([2, -1])(stack)
        check.assert_same(out, pads.reference(stack.numpy(), [2, -1]))
    assert {names[name] for name in names if spies[name].called} == set(present)


def test_a_pinned_block_goes_beside_any_other():
    class Place(collections.UserString):
        def _equals(self, other):
            return self == other

    def on(name):  # A CPU build cannot allocate there.
        kind = type('On', (paddle.Tensor,), {'place': Place(f'Place({name})')})
        return kind(np.ones(1))

    blocks = [on('gpu_pinned'), on('gpu:0'), on('gpu_pinned')]
    assert functions.read_blocks(blocks).shapes == [(1,)] * 3
    with pytest.raises(
        ValueError, match=r'inputs\[3\] must be on Place\(gpu:0'
    ):
        functions.read_blocks([*blocks, on('gpu:1')])
