"""BlockDiag's backward pass: higher orders, copies, and Paddle's options."""

import gc
import weakref

import numpy as np
import pytest
from operator_cells import leaf, one_block
from support import paddle_fault
from tensor_test_utils import to_paddle

import paddle
import paddle.distributed as dist
from paddle.distributed.fleet.utils import recompute
from paddle.jit import to_static
from paddle_blockpad import BlockDiag
from paddle_blockpad._paddle.releases import TESTED_RELEASES as ALL


@pytest.mark.parametrize('compiled', [False, True])
@pytest.mark.parametrize(
    'make',
    [
        lambda: [paddle.zeros([2, 3]).to_sparse_coo(2)],
        lambda: [paddle.zeros([2, 0]), paddle.zeros([0, 3])],
    ],
)
def test_the_operands_gradient_if_no_block_stores_a_value(make, compiled):
    op = BlockDiag(make())

    def product(op, x):
        return op @ x

    x = paddle.to_tensor([1, np.nan, 1], 'float32', stop_gradient=False)
    out = (to_static(product, full_graph=True) if compiled else product)(op, x)
    out.sum().backward()
    assert (out.tolist(), x.grad.tolist()) == ([0, 0], [0, 0, 0])


CALLS = {
    'product': lambda op, x: op @ x,
    'solve': lambda op, x: op.solve(x),
    'negative': lambda op, x: (-op) @ x,
    'difference': lambda op, x: (op - op * 2) @ x,
}


@pytest.mark.parametrize('dtype', ['float64', 'complex128'])
@pytest.mark.parametrize('kind', ['list', 'odd', 'stack', 'cut'])
@pytest.mark.parametrize('name', CALLS)
def test_no_grad_vars_may_name_any_input(name, kind, dtype):
    sizes = [2, 513 if kind == 'odd' else 1]
    blocks = [leaf(np.eye(n), dtype) for n in sizes]
    op = BlockDiag(blocks)
    if kind in ('stack', 'cut'):
        blocks = [leaf([np.eye(3)] if kind == 'stack' else np.eye(3), dtype)]
        op = (
            BlockDiag(*blocks)
            if kind == 'stack'
            else op.from_dense(*blocks, sizes)
        )
    inputs = [*blocks, leaf(np.ones(op.shape[0]), dtype)]
    for named in inputs:
        others = [x for x in inputs if x is not named]
        expected = paddle.grad(CALLS[name](op, inputs[-1]), others)
        out = CALLS[name](op, inputs[-1])
        found = paddle.grad(out, others, no_grad_vars=[named])
        np.testing.assert_equal(
            *([x.numpy() for x in xs] for xs in (found, expected))
        )


@pytest.mark.parametrize('size', [1, 2])
def test_the_sixth_derivative_of_a_complex_solve(size):
    """It is holomorphic, so each gradient is the derivative's conjugate."""
    t, c = leaf(0.5 + 0.25j, 'c16'), 0.5 + 0.25j
    op = one_block(np.eye(size), 'c16') * t
    y, expected = op.solve(to_paddle(np.ones(size, 'c16'))), size / c
    for order in range(1, 7):
        seed = to_paddle(np.ones(y.shape, 'c16'))
        (grad,) = paddle.grad(y, t, seed, create_graph=True)
        y, expected = grad.conj(), expected * -order / c
        assert y.item() == pytest.approx(expected)


BASE, CORNER = np.array([[2.0, 1], [1, 3]]), np.array([[1.0, 0], [0, 0]])


LOSSES = {
    'product': lambda op, z: (op @ z).sum(),
    'rmatmul': lambda op, z: op.rmatmul(z).sum(),
    'square': lambda op, z: ((op @ op) @ z).sum(),
    'solve': lambda op, z: op.solve(z).sum(),
    'triangular': lambda op, z: op.triangular_solve(z).sum(),
    'inverse': lambda op, z: (op.inverse() @ z).sum(),
    'cholesky': lambda op, z: (op.cholesky() @ z).sum(),
    'slogdet': lambda op, z: op.slogdet()[1] * z.sum(),
}


@pytest.mark.parametrize('constant_seed', [False, True])
def test_the_derivatives_of_a_log_determinant(constant_seed):
    t = leaf(0.7)
    y = BlockDiag(to_paddle(BASE) + t * to_paddle(CORNER)).slogdet()[1]
    found = []
    for _ in range(5):
        seed = paddle.ones([], 'float64') if constant_seed else None
        (y,) = paddle.grad(y, t, seed, create_graph=True)
        found.append(y.item())
    assert found[1] == pytest.approx(-0.178536, abs=1e-6)
    expected = np.array([1, -1, 2, -6, 24]) * (3 / 7.1) ** np.arange(1, 6)
    np.testing.assert_allclose(found, expected)


def test_the_hessian_of_a_quadratic_form_with_a_constant_operator():
    op, z = BlockDiag(to_paddle(BASE), to_paddle([4.0])), leaf([1, 2, 3])
    hessian = paddle.autograd.hessian((z * op.solve(z)).sum(), z)[:]
    np.testing.assert_allclose(hessian.numpy(), 2 * np.linalg.inv(op))


def test_newtons_method_fits_a_gaussian_process():
    """The best scale s of the covariance s * K is the mean of y * K^-1 y."""
    kernel, y = BlockDiag(to_paddle(BASE), to_paddle([4.0])), leaf([1, 2, 3])
    scale = leaf(1)
    for _ in range(8):
        op = kernel * scale
        loss = (y * op.solve(y)).sum() + op.slogdet()[1]
        (slope,) = paddle.grad(loss, scale, create_graph=True)
        scale = leaf(scale - slope / paddle.grad(slope, scale)[0])
    best = (y * kernel.solve(y)).mean().item()
    assert scale.item() == pytest.approx(best)


@paddle_fault(
    *ALL, raises=RuntimeError, reason='values has no second derivative'
)
def test_a_penalty_on_the_operands_gradient_trains_a_sparse_block():
    values, x = leaf([2, 3]), leaf([1, 1])
    block = paddle.sparse.sparse_coo_tensor(
        [[0, 1], [1, 0]], values, [2, 2], stop_gradient=False
    )
    y = BlockDiag(block) @ x
    (slope,) = paddle.grad((y * y).sum(), x, create_graph=True)
    slope.sum().backward()  # That is twice the sum of the squared values.
    assert values.grad.tolist() == [8, 12]


def test_a_singular_block_has_a_gradient_of_nan_and_spoils_no_other():
    blocks = leaf(BASE), leaf(np.ones((2, 2)))
    BlockDiag(blocks).slogdet()[1].backward()
    np.testing.assert_allclose(blocks[0].grad.numpy(), np.linalg.inv(BASE))
    assert np.isnan(blocks[1].grad.numpy()).all()


def gradients(name, between=lambda *_: None, run=lambda f, z: f(z)):
    block, z = leaf(BASE), leaf([1, 2])
    loss = run(lambda z: LOSSES[name](BlockDiag(block), z), z)
    between(block, loss)
    loss.backward()
    return np.concatenate([block.grad.numpy().ravel(), z.grad.numpy()])


CHANGES = {
    'an op': lambda x: x.detach().scale_(2.0),
    'set_value': lambda x: x.set_value(-x.numpy()),
}


@pytest.mark.parametrize('size', [2, 9, 257, 513])
@pytest.mark.parametrize('change', CHANGES)
@pytest.mark.parametrize('name', LOSSES)
def test_a_block_that_was_changed_gives_no_wrong_gradient(name, change, size):
    """The gradients are those of the values that the forward pass saw."""
    found = []
    for changes in (False, True):
        blocks = leaf(BASE), leaf(np.eye(size) + 1 / size)
        z = leaf(np.arange(size + 2))
        op = BlockDiag(blocks if size > 2 else blocks[1].reshape([1, 2, 2]))
        loss = LOSSES[name](op, z[: op.shape[0]] * 1)
        if changes:
            CHANGES[change](blocks[1])
        loss.backward()
        found.append([blocks[1].grad.numpy(), z.grad.numpy()])
    np.testing.assert_equal(*found)


@pytest.mark.parametrize('change', CHANGES)
@pytest.mark.parametrize('name', ['product', 'rmatmul', 'solve'])
def test_nor_does_an_operand_that_was_changed(name, change):
    block, z = leaf(BASE), to_paddle(np.array([1.0, 2]))
    loss = LOSSES[name](BlockDiag(block), z)
    CHANGES[change](z)
    loss.backward()
    np.testing.assert_allclose(block.grad.numpy().ravel(), gradients(name)[:4])


def test_nor_does_a_sparse_block():
    block, z = paddle.eye(2, dtype='float64').to_sparse_coo(2), leaf([1, 2])
    out = BlockDiag(block) @ z
    block.values().scale_(2.0)
    out.backward()
    assert z.grad.tolist() == [1, 1]


def test_a_step_between_the_backward_passes_of_two_losses():
    w = paddle.create_parameter([2, 2], 'float32')
    optimizer = paddle.optimizer.SGD(1.0, parameters=[w])
    for loss in [BlockDiag([w]) @ paddle.full([2], n) for n in (1.0, 2.0)]:
        optimizer.clear_grad()
        loss.backward()
        optimizer.step()
    assert w.grad.tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize('name', LOSSES)
def test_two_passes_and_recompute(name):
    twice = gradients(name, lambda _, loss: loss.backward(retain_graph=True))
    np.testing.assert_allclose(twice, 2 * gradients(name))
    again = gradients(
        name, run=lambda f, z: recompute(f, z, preserve_rng_state=False)
    )
    np.testing.assert_allclose(again, gradients(name))


@paddle_fault('2.6.2', raises=AttributeError, reason='stock gives no gradient')
@pytest.mark.parametrize('name', ['product', 'solve', 'triangular', 'inverse'])
def test_a_distributed_block(name):
    mesh, z = dist.ProcessMesh([0], dim_names=['x']), to_paddle([1.0, 2])
    block = dist.shard_tensor(
        leaf(BASE), mesh, [dist.Replicate()], stop_gradient=False
    )
    z = dist.shard_tensor(z[:, None], mesh, [dist.Replicate()])
    LOSSES[name](BlockDiag(block), z).backward()
    np.testing.assert_allclose(block.grad.numpy().ravel(), gradients(name)[:4])


def test_a_result_may_be_changed_in_place():
    block = leaf(BASE)
    out = BlockDiag(block).solve(to_paddle([1.0, 2]))
    out.scale_(3.0).sum().backward()
    np.testing.assert_allclose(
        block.grad.numpy().ravel(), 3 * gradients('solve')[:4]
    )


@pytest.mark.parametrize('name', LOSSES)
def test_the_history_is_freed_with_its_result(name):
    """Also if no backward runs, and a result is added to its own operand."""
    block, z = leaf(BASE), leaf([1, 2]) * 1
    z.add_(LOSSES[name](BlockDiag(block), z))
    gc.disable()
    try:
        alive = weakref.ref(block)
        del block, z
        assert alive() is None
    finally:
        gc.enable()


SCALED = {
    'product': lambda a, b, c: a @ b,
    'reversed product': lambda a, b, c: b @ a,
    'scaled': lambda a, b, c: a * c,
    'scaled by a constant': lambda a, b, c: b * c.detach(),
    'divided': lambda a, b, c: a / c,
}


@pytest.mark.parametrize('path', ['default', 'python_path'])
@pytest.mark.parametrize('kind', ['list', 'stack', 'beside a sparse block'])
@pytest.mark.parametrize('name', SCALED)
def test_a_changed_constant_factor_gives_no_wrong_gradient(
    name, kind, path, request
):
    """The blocks of `a` are constants, which only another gradient reads."""
    if path != 'default':
        request.getfixturevalue(path)
    found = []
    for changes in (False, True):
        array = BASE[None] if kind == 'stack' else BASE
        constant, trained, c = to_paddle(array), leaf(array), leaf([3])
        coo = to_paddle(BASE).to_sparse_coo(2)
        more = [coo] * ('sparse' in kind)
        a, b = BlockDiag(constant, *more), BlockDiag(trained, *more)
        loss = SCALED[name](a, b, c).to_dense().sum()
        if changes:
            constant.set_value(-array)
            coo.values().scale_(2.0)
            c.detach().scale_(2.0)
        loss.backward()
        found.append(
            [x.grad.tolist() for x in (trained, c) if x.grad is not None]
        )
    assert found[0] == found[1] != []
