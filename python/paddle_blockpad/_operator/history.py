"""Attaching a rule to a result, so that autograd calls it in the backward pass.

A rule is a backward function in Python; rules.py has all of them. It is called
as rule(gradient, *inputs), with an Input for each input of the forward pass. It
returns a gradient for each input, and those of constant inputs are ignored.

A rule reads only snapshots, which are copies that the forward pass made. An
optimizer or set_value may overwrite the user's tensors before the backward
pass, and Paddle does not record such a change.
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
    """What a rule knows about one input of the forward pass."""

    copy: Any  # A snapshot, or None if the rule does not read this input.
    target: Any  # The target of its gradient, or None if it is a constant.

    @property
    def trainable(self) -> bool:
        return self.target is not None


def takes_rules(x: Tensor) -> bool:
    """Return False in a graph and for a distributed tensor, which cannot have
    a rule, and get the gradients of Paddle's own ops instead."""
    return paddle.in_dynamic_mode() and not x.is_dist()


def without_history(*tensors: Tensor) -> list[Tensor]:
    """Return the tensors detached, if a rule will supply their gradients."""
    if all(map(takes_rules, tensors)):
        return [x.detach() for x in tensors]
    return list(tensors)


def trainable(*inputs: Matrices) -> list[bool] | None:
    """Return which inputs are trainable, or None if no rule is needed."""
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
    """Return `result` with the rule, which `reads` all inputs or none."""
    if not (wanted := trainable(*inputs)):
        return result
    copies = [x.snapshot() if reads else None for x in inputs]
    return _attach(result, rule, inputs, wanted, copies)


def with_product_rule(result: M, rule: Rule, a: M, b: M) -> M:
    """Return `result` with a rule that reads a only for the gradient of b, and
    b only for the gradient of a."""
    if not (wanted := trainable(a, b)):
        return result
    copies = [x.snapshot() if w else None for x, w in zip((a, b), wanted[::-1])]
    return _attach(result, rule, [a, b], wanted, copies)


def with_result_rule(
    result: M, rule: Rule, *inputs: M, copies: Sequence[M] = ()
) -> M:
    """Return a copy of `result` with a rule that reads the result too.

    The rule is called as rule(gradient, result, *inputs). `copies` are the
    snapshots of the inputs, if the caller has them already.
    """
    if not (wanted := trainable(*inputs)):
        return result

    def with_result(grad: M, *inputs: Input) -> Sequence[Any]:
        # A higher derivative needs to know how the result depends on the
        # inputs, so attach this rule again.
        copies = [each.copy for each in inputs]
        again = with_result_rule(result, rule, *copies, copies=copies)
        return rule(grad, again, *inputs)

    # On 2.6, the clone of an empty tensor has no memory, and is unusable.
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
    """Return `result` with the rule, through the extension or else a hook."""
    targets = [x.as_target() if w else None for x, w in zip(inputs, wanted)]
    # `backward` must not refer to the result's tensors. That would make a cycle
    # through C++, which Python's garbage collector cannot free.
    template = result.with_tensors([])

    def backward(grads: list[Tensor], create_graph: bool) -> list[Tensor]:
        grad, read = template.with_tensors(grads), copies
        if not create_graph:
            # Detach instead of using no_grad, because a Ctrl-C at the wrong
            # moment could leave gradients switched off.
            grad, read = grad.detached(), [x and x.detached() for x in read]
        return _tensors_of(rule(grad, *map(Input, read, targets)), wanted)

    tensors, extension = _tensors_of(inputs, wanted), chosen.extension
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
    """Return `value` with a hook that computes the gradients of `inputs`.

    All inputs are trainable, and none is empty. A hook returns one gradient, so
    the inputs are packed into one vector.
    """

    def pack(tensors: Sequence[Tensor]) -> Tensor:
        return tracked.concat([release.reshape(x, [-1]) for x in tensors])

    @autocast.suspended()
    def packed_backward(grad: Tensor) -> Tensor:
        return pack(backward([as_dtype(grad, dtype)], not grad.is_leaf))

    dtype, packed = dtype_name(value), pack(inputs)
    # A hook must not change the dtype, but complex inputs may give a real
    # value. So the hook sits on the value cast to the dtype of the inputs.
    wide = as_dtype(value, dtype_name(packed))
    out = as_dtype(release.with_backward(wide, packed, packed_backward), dtype)
    # The hook detects create_graph=True by a gradient that is not a leaf. The
    # backward of this transpose ensures that, even for a constant gradient.
    return C_ops.transpose(out, list(range(out.ndim)))
