"""The backward pass of the pads and of block_diag runs no Python code."""

import sys

import pytest
from zero_pad_test_utils import zero_pad

import paddle


@pytest.fixture(params=['default', 'python_path'], autouse=True)
def each_path(request):
    if request.param != 'default':
        request.getfixturevalue(request.param)


def test_it_runs_no_python():
    """So Ctrl-C, and an exit in a signal handler, arrive as what they are."""
    x, y, stack = leaves = [
        paddle.ones(s) for s in ([2], [2, 1, 1], [20, 1, 2])
    ]
    for leaf in leaves:
        leaf.stop_gradient = False
    joined = paddle.block_diag(x, y.astype('float64'), batched=True)
    loss = zero_pad([1, -1])(joined).sum().astype('float32')
    loss += paddle.nn.functional.pad(
        paddle.block_diag(stack), [1, 1], value=2.0
    ).sum()
    files = set()
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        loss.backward()
    finally:
        sys.setprofile(None)
    assert x.grad.tolist() == [2, 2]
    assert any(name.endswith('tensor_patch_methods.py') for name in files)
    assert not [name for name in files if 'paddle_blockpad' in name]


@pytest.mark.parametrize(
    'call',
    [
        zero_pad([1, 1]),
        zero_pad([-1, 0]),
        lambda y: paddle.block_diag(y, y[:0]),
    ],
)
def test_the_input_and_the_output_may_change_in_place(call):
    x = paddle.to_tensor([[1.0, 2.0]], stop_gradient=False)
    (expected,) = paddle.grad(call(x) * 3, x)
    y = x * 1
    out = call(y)
    y.scale_(2.0)
    out.scale_(3.0).backward()
    assert x.grad.tolist() == expected.tolist()


@pytest.mark.parametrize('trainable', [0, 17, 39])
def test_many_equal_blocks_of_which_one_is_trainable(trainable):
    """Without a gradient they are scattered, which has no second derivative."""
    blocks = [paddle.full([2, 2], 3.0) for _ in range(40)]
    x = blocks[trainable]
    x.stop_gradient = False
    y = paddle.block_diag(blocks) ** 3
    for expected in (27, 18, 6):
        (y,) = paddle.grad(y, x, create_graph=expected > 6)
        assert y.tolist() == [[expected] * 2] * 2
