"""Attaching our own backward functions to the results of an operation.

A backward function written in Python is known here as a "rule", and most are in
rules.py. Autograd calls a rule as `rule(gradient, *inputs)`, with an Input
object for each input of the forward pass. The rule returns a gradient for each
input. The entries for inputs that need no gradient are ignored.

An optimizer or set_value may overwrite the user's tensors before the backward
pass, and Paddle does not detect such a change. So a rule never reads the user's
tensors. It reads "snapshots", which are copies that the forward pass made.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import paddle

from .._paddle import autocast, tracked
from .._paddle.private import C_ops
from .._paddle.releases import release
from .._paddle.tensors import as_dtype, dtype_name
from ..native import chosen_arithmetic as chosen

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from paddle import Tensor

    from .rules import Matrices

    Rule = Callable[..., Sequence[Any]]

M = TypeVar('M', bound='Matrices')


class Input(NamedTuple):
    """What a backward function is told about one input of the forward pass."""

    # The input's value, copied during the forward pass. It is None if the
    # backward function does not need the value.
    copy: Any
    # The storage scheme that the input's gradient must have, or None if the
    # input needs no gradient. If Paddle's ops compute the gradient, this is a
    # shape. If the C++ extension does, this is an Arrangement, which says where
    # each matrix lies in a list of tensors.
    target: Any

    @property
    def trainable(self) -> bool:
        return self.target is not None


def takes_rules(x: Tensor) -> bool:
    """Return whether we can attach our own backward function to x.

    We cannot in a static graph, or if x is a distributed tensor. Paddle then
    differentiates the ops of the forward pass itself.
    """
    return paddle.in_dynamic_mode() and not x.is_dist()


def without_history(*tensors: Tensor) -> list[Tensor]:
    """Detach the tensors, so that Paddle does not record the ops run on them.

    The caller attaches its own backward function afterwards. Where that is
    impossible (in a static graph, or if a tensor is distributed), the tensors
    are returned unchanged.
    """
    if all(map(takes_rules, tensors)):
        return [x.detach() for x in tensors]
    return list(tensors)


def which_need_gradients(*inputs: Matrices) -> list[bool] | None:
    """Return which inputs need a gradient from our own backward function.

    The list has one bool for each input. The result is None if the caller
    should attach no backward function. That happens in three cases:

    - Gradients are switched off.
    - No input needs a gradient.
    - A graph is being built, or an input is a distributed tensor. Paddle then
      differentiates the ops of the forward pass itself.
    """
    if not (paddle.in_dynamic_mode() and paddle.is_grad_enabled()):
        return None
    extension = chosen.extension
    any_trainable = extension.any_trainable if extension else _any_trainable
    found = [any_trainable(each.tensors) for each in inputs]
    if any(found) and all(takes_rules(each.tensors[0]) for each in inputs):
        return found
    return None


def _any_trainable(tensors: list[Tensor]) -> bool:
    return not all(x.stop_gradient for x in tensors)


def with_rule(result: M, rule: Rule, *inputs: M, reads: bool) -> M:
    """Return `result` with `rule` attached as its backward function.

    Pass `reads=True` if `rule` needs the values of the inputs. They are then
    copied now, because the user may overwrite them before the backward pass.
    """
    if not (wanted := which_need_gradients(*inputs)):
        return result
    copies = [x.snapshot() if reads else None for x in inputs]
    return _attach(result, rule, inputs, wanted, copies)


def with_product_rule(result: M, rule: Rule, a: M, b: M) -> M:
    """Return the product `result` with `rule` as its backward function.

    In a product, the gradient of `a` needs only the value of `b`, and vice
    versa. So each factor is saved only if the other one needs a gradient.
    """
    if not (wanted := which_need_gradients(a, b)):
        return result
    copies = [x.snapshot() if w else None for x, w in zip((a, b), wanted[::-1])]
    return _attach(result, rule, [a, b], wanted, copies)


def with_result_rule(
    result: M, rule: Rule, *inputs: M, copies: Sequence[M] = ()
) -> M:
    """Attach a backward function `rule` that needs the forward pass's `result`.

    Autograd calls `rule(gradient, result, *inputs)`. If any input needs a
    gradient, the returned value is a clone of `result`, so that the user cannot
    overwrite the data that `rule` reads.

    The inputs are copied for the backward pass. If you have already copied
    them, pass those copies as `copies`.
    """
    if not (wanted := which_need_gradients(*inputs)):
        return result

    def with_result(grad: M, *inputs: Input) -> Sequence[Any]:
        # Pass `again` to `rule` instead of `result`, so that second derivatives
        # are right. Both have the same value. But autograd treats `result` as a
        # constant, whereas it knows that `again` depends on the inputs.
        copies = [each.copy for each in inputs]
        again = with_result_rule(result, rule, *copies, copies=copies)
        return rule(grad, again, *inputs)

    # Do not clone an empty tensor, because on Paddle 2.6 the clone has no
    # memory and is unusable.
    out = result.with_tensors(
        [x.detach() if 0 in x.shape else x.clone() for x in result.tensors]
    )
    copies = copies or [each.snapshot() for each in inputs]
    return _attach(out, with_result, inputs, wanted, copies)


def _attach(
    result: M,
    rule: Rule,
    inputs: Sequence[M],
    wanted: list[bool],
    copies: Sequence[M | None],
) -> M:
    """Return `result` with `rule` attached as its backward function.

    `wanted[i]` says whether `inputs[i]` needs a gradient. `copies[i]` is the
    saved value of `inputs[i]`, or None if `rule` does not read that value.
    """
    targets = [x.as_target() if w else None for x, w in zip(inputs, wanted)]
    # Give `backward` only the storage scheme of `result`, without its tensors.
    # Those tensors will own `backward` through C++, so a reference back to them
    # would form a cycle that Python's garbage collector cannot free.
    template = result.with_tensors([])

    def backward(grads: list[Tensor], create_graph: bool) -> list[Tensor]:
        grad, read = template.with_tensors(grads), copies
        if not create_graph:
            # Detach the tensors, so that Paddle does not record the ops of
            # `rule`. no_grad would do that too, but a Ctrl-C at the wrong
            # moment could then leave gradients switched off.
            grad, read = grad.detached(), [x and x.detached() for x in read]
        return _tensors_of(rule(grad, *map(Input, read, targets)), wanted)

    tensors, extension = _tensors_of(inputs, wanted), chosen.extension
    # Let the C++ extension add an autograd node that calls `backward`. If the
    # extension is missing or cannot do so, fall back to a gradient hook.
    outs = extension and extension.attach(result.tensors, tensors, backward)
    return result.with_tensors(
        outs or [_hook(result.tensor, tensors, backward)]
    )


def _tensors_of(
    all_matrices: Iterable[Any], wanted: list[bool]
) -> list[Tensor]:
    lists = (each.tensors for each in itertools.compress(all_matrices, wanted))
    return list(itertools.chain.from_iterable(lists))


@autocast.suspended()
def _hook(
    value: Tensor,
    inputs: Sequence[Tensor],
    backward: Callable[[list[Tensor], bool], list[Tensor]],
) -> Tensor:
    """Return a tensor equal to `value`, with `backward` as its backward pass.

    `backward([grad], create_graph)` receives the returned tensor's gradient,
    and returns one gradient for each of `inputs`. Every input must need a
    gradient, and no input may be empty.
    """

    def pack(tensors: Sequence[Tensor]) -> Tensor:
        return tracked.concat([release.reshape(x, [-1]) for x in tensors])

    @autocast.suspended()
    def packed_backward(grad: Tensor) -> Tensor:
        return pack(backward([as_dtype(grad, dtype)], not grad.is_leaf))

    # `packed_backward` runs as a gradient hook, and a hook can return only one
    # tensor. So join all inputs into one vector, which has a single gradient.
    dtype, packed = dtype_name(value), pack(inputs)
    # A hook must return the dtype that it receives, but `value` may be real
    # while `packed` is complex. So cast `value` to the dtype of `packed`,
    # attach the hook, and cast back.
    wide = as_dtype(value, dtype_name(packed))
    out = as_dtype(release.with_backward(wide, packed, packed_backward), dtype)
    # This transpose moves no axis. It lets `packed_backward` find out whether
    # the user passed create_graph=True, which Paddle does not tell a hook. The
    # transpose's backward op produces the hook's `grad`, and Paddle records
    # that op only with create_graph=True. Only then is `grad.is_leaf` False.
    return C_ops.transpose(out, list(range(out.ndim)))
