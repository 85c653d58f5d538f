"""The choice of ops, by a GPU wheel's list of kernels. No GPU is tested.

gpu_kernels.json is what paddlepaddle-gpu 2.6.2 lists for the GPU. To renew it,
run this file as a script with that wheel.
"""

import json
import operator
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import zero_pad_test_utils as pads
from block_diag_test_utils import BlockDiagCase, reference
from tensor_test_utils import (
    DTYPES,
    FLOATING,
    dtype_of,
    sample,
    to_numpy,
    to_paddle,
)

import paddle
from paddle_blockpad import BlockDiag
from paddle_blockpad._block_diag.arguments import read_blocks
from paddle_blockpad._paddle import eager, kernels, private
from paddle_blockpad._paddle.private import C_ops

FIXTURE = Path(__file__).with_name('gpu_kernels.json')
SPIED = {
    'pad': 'pad',
    'crop': 'crop_tensor',
    'scatter_': 'scatter',
}

# What BlockDiag calls, and the name of its kernel.
ARITHMETIC = {
    'matmul': 'matmul_v2',
    'remainder': 'elementwise_mod',
    'geometric.send_ue_recv': 'graph_send_ue_recv',
    'linalg.solve': 'solve',
    'linalg.inv': 'inverse',
    'linalg.cholesky': 'cholesky',
    'linalg.slogdet': 'slogdeterminant',
    'linalg.lu': 'lu',
    'linalg.eigh': 'eigh',
    'linalg.triangular_solve': 'triangular_solve',
    'diagonal': 'diagonal',
}


@pytest.fixture
def table(python_path, monkeypatch):
    """The GPU's kernels, as the only ones that the package knows of."""
    listed = {
        op: [
            '{{data_type[{}]; data_layout[{}]; place[Place(gpu:0)]; '
            'library_type[{}]}}'.format(*entry.split('|'))
            for entry in entries
        ]
        for op, entries in json.loads(FIXTURE.read_text()).items()
    }
    assert set(listed) == {*kernels.table(), *ARITHMETIC.values()}
    monkeypatch.setattr(kernels, 'table', lambda: listed)
    for name in ('listed', '_for_32_bits'):  # With nothing cached.
        function = getattr(kernels, name).__wrapped__
        monkeypatch.setattr(kernels, name, function)
    return listed


def test_the_table_is_read_by_device_and_dtype(table):
    def dtypes_of(op):
        return {dtype for dtype in DTYPES if op in kernels.listed('gpu', dtype)}

    assert dtypes_of('pad') == {*FLOATING, 'int32', 'int64'}
    assert dtypes_of('crop_tensor') == {'float32', 'float64', 'int32', 'int64'}
    assert dtypes_of('scatter') == {*FLOATING[:4], 'int32', 'int64'}
    assert dtypes_of('concat_grad') >= set(FLOATING)
    assert not kernels.listed('xpu', 'float32')
    places = 'Place(npu:3)', 'Place(gpu_pinned)', paddle.CPUPlace()
    assert list(map(kernels.device_of, places)) == ['npu', 'gpu', 'cpu']


def run_both_operators(dtype):
    """Check them with their gradients, and return the ops that ran.

    The CPU stands in for each op, in float32 where it has no kernel.
    """
    check, ran = BlockDiagCase(), set()

    def spy(name, op):
        def call(x, *arguments):
            ran.add(SPIED[name])
            if 'float16' not in dtype_of(x):
                return op(x, *arguments)
            wide = [
                a.astype('float32') if getattr(a, 'dtype', 0) == x.dtype else a
                for a in (x, *arguments)
            ]
            out = op(*wide).astype(x.dtype)
            return paddle.assign(out, x) if name.endswith('_') else out

        return call

    spies = {name: spy(name, getattr(C_ops, name)) for name in SPIED}
    # On the CPU, concat has no backward for bfloat16.
    trainable = dtype in FLOATING and dtype != 'bfloat16'
    with mock.patch.multiple(C_ops, **spies):
        for shapes in ([(2, 3), (1, 2)], [(2, 3)] * 30):
            arrays = [sample(shape, dtype) for shape in shapes]
            blocks = [to_paddle(a, stop_gradient=not trainable) for a in arrays]
            out = paddle.block_diag(blocks)
            check.assert_same(out, reference(arrays))
            if trainable:
                grad = to_paddle(sample(out.shape, dtype))
                out.backward(grad)
                check.assert_block_gradients(blocks, grad)
        stack = to_paddle(np.stack(arrays))
        check.assert_same(paddle.block_diag(stack), reference(arrays))
        out = pads.zero_pad([2, -1])(stack)
        check.assert_same(out, pads.reference(stack.numpy(), [2, -1]))
    return ran


@pytest.mark.parametrize('dtype', DTYPES)
def test_the_ops_that_run_are_those_of_the_gpu(table, monkeypatch, dtype):
    monkeypatch.setattr(kernels, 'device_of', lambda place: 'gpu')
    expected = kernels.listed('gpu', dtype) & set(SPIED.values())
    assert run_both_operators(dtype) == expected


@pytest.mark.parametrize('lacking', [['pad'], ['crop_tensor'], SPIED.values()])
def test_a_device_with_fewer_kernels(table, monkeypatch, lacking):
    monkeypatch.setattr(kernels, 'device_of', lambda place: 'gpu')
    table.update(dict.fromkeys(lacking, ()))
    assert run_both_operators('float32') == set(SPIED.values()) - set(lacking)


@pytest.mark.parametrize('dtype', DTYPES)
def test_the_gpu_has_the_ops_of_block_diag_operator(table, monkeypatch, dtype):
    monkeypatch.setattr(kernels, 'device_of', lambda place: 'gpu')
    ran = set()

    def spy(op, function):
        def call(x, *arguments, **options):
            ran.add(op)
            assert op in kernels.listed('gpu', dtype_of(x))
            if 'float16' not in dtype_of(x):
                return function(x, *arguments, **options)
            y, *flags = arguments  # Only matmul gets those, which a CPU lacks.
            wide = function(x.astype('float32'), y.astype('float32'), *flags)
            return wide.astype(x.dtype)

        return call

    for path, op in ARITHMETIC.items():
        function = operator.attrgetter(path)(paddle)
        monkeypatch.setattr(f'paddle.{path}', spy(op, function))
    op, x = (
        BlockDiag(paddle.eye(2).astype(dtype)),
        paddle.ones([2]).astype(dtype),
    )
    sparse = BlockDiag(paddle.eye(2).astype('uint8').to_sparse_coo(2))
    solved = op.solve(x), op.triangular_solve(x), op.cholesky().inverse() @ x
    for out in (op @ x, sparse @ x, *solved, op.eigh()[0]):
        assert to_numpy(out).tolist() == [1, 1]
    assert (
        BlockDiag(paddle.zeros([2, 2]).astype(dtype)).slogdet()[0].item() == 0
    )
    unused = {'elementwise_mod', 'triangular_solve' * ('complex' in dtype)}
    assert ran >= set(ARITHMETIC.values()) - unused


def test_a_constant_of_one_element_is_moved_to_its_place(monkeypatch):
    """From 3.1 on, to_tensor leaves it on the default device."""
    monkeypatch.setattr(private, 'same_place', lambda *places: False)
    monkeypatch.setattr(private, 'copy_to', lambda x, place, wait: place)
    assert eager.copy_to(np.ones(1), 'cpu') == 'cpu'
    assert eager.copy_to(np.ones(2), 'cpu').tolist() == [1, 1]


def test_a_pinned_block_goes_beside_any_other(monkeypatch):
    monkeypatch.setattr(private, 'same_place', str.__eq__)

    def on(name):  # A CPU build cannot allocate there.
        kind = type('On', (paddle.Tensor,), {'place': f'Place({name})'})
        return kind(np.ones(1))

    blocks = [on('gpu_pinned'), on('gpu:0'), on('gpu_pinned')]
    assert read_blocks(blocks).shapes == [(1,)] * 3
    with pytest.raises(
        ValueError, match=r'inputs\[3\] must be on Place\(gpu:0'
    ):
        read_blocks([*blocks, on('gpu:1')])


if __name__ == '__main__':
    pattern = r'type\[(.*)\]; data_layout\[(.*)\]; .*\(gpu.*type\[(\w*)'
    whole = private.registered_kernels('phi')
    found = {
        op: sorted(map('|'.join, re.findall(pattern, '\n'.join(whole[op]))))
        for op in [*kernels.table(), *ARITHMETIC.values()]
    }
    FIXTURE.write_text(json.dumps(found, indent=1) + '\n')
