"""Giving a result a backward that is written in Python, in eager mode.

A rule computes with functions that have rules themselves, so its own result can
be differentiated again, to any order. It reads copies that the forward pass has
made, so it does not matter what becomes of the user's tensors.
"""

from __future__ import annotations

import abc
import itertools
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import paddle

from ..native import chosen_arithmetic
from .ops.gradients import with_gradients

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from paddle import Tensor

    # From the result's gradient and an Input for each input, the inputs'
    # gradients. That of an input that is not trainable is not read.
    Rule = Callable[..., Sequence[Any]]

Self = TypeVar('Self', bound='Value')


def takes_rules(x: Tensor) -> bool:
    """A graph, and a distributed tensor, get the gradients of Paddle's ops."""
    return paddle.in_dynamic_mode() and not x.is_dist()


class Input(NamedTuple):
    """What a rule knows of one input of the forward pass."""

    copy: Any  # A snapshot, or None if the rule does not read the input.
    layout: Any  # What its gradient must have, or None if it takes none.

    @property
    def trainable(self) -> bool:
        return self.layout is not None


class Value(abc.ABC):
    """Tensors that together are one input or one result of a rule."""

    tensors: list[Tensor]

    @abc.abstractmethod
    def with_tensors(self: Self, tensors: list[Tensor]) -> Self:
        """A value that lies in these tensors as this one does in its own."""

    @abc.abstractmethod
    def layout(self) -> Any:
        """How this value lies in its tensors, without the tensors."""

    @abc.abstractmethod
    def snapshot(self: Self) -> Self:
        """A copy in new memory, whose history leads to this value."""

    def detached(self: Self) -> Self:
        return self.with_tensors([x.detach() for x in self.tensors])

    # Each method below gives this new value, made from some inputs, the
    # backward rule(gradient, *inputs). They differ in what the rule reads.

    def with_rule(self: Self, rule: Rule, a: Value) -> Self:
        """The rule reads the input."""
        if not (wanted := trainable(a)):
            return self
        return self._attach(rule, [a], wanted, [a.snapshot()])

    def with_linear_rule(self: Self, rule: Rule, *inputs: Value) -> Self:
        """The rule reads no input."""
        if not (wanted := trainable(*inputs)):
            return self
        return self._attach(rule, inputs, wanted, [None] * len(inputs))

    def with_product_rule(self: Self, rule: Rule, a: Value, b: Value) -> Self:
        """The rule reads each input for the gradient of the other."""
        if not (wanted := trainable(a, b)):
            return self
        copies = [
            x.snapshot() if w else None for x, w in zip((a, b), wanted[::-1])
        ]
        return self._attach(rule, [a, b], wanted, copies)

    def with_result_rule(
        self: Self, rule: Rule, *inputs: Value, copies: Sequence[Value] = ()
    ) -> Self:
        """The rule reads all: it is rule(gradient, this value, *inputs).

        The caller may have the inputs' snapshots already.
        """
        if not (wanted := trainable(*inputs)):
            return self

        def with_result(grad: Value, *inputs: Input) -> Sequence[Any]:
            copies = [each.copy for each in inputs]
            result = self.with_result_rule(rule, *copies, copies=copies)
            return rule(grad, result, *inputs)

        out = self.with_tensors([x.clone() for x in self.tensors])
        copies = copies or [each.snapshot() for each in inputs]
        return out._attach(with_result, inputs, wanted, copies)

    def _attach(
        self: Self,
        rule: Rule,
        inputs: Sequence[Value],
        wanted: list[bool],
        copies: Sequence[Value | None],
    ) -> Self:
        layouts = [x.layout() if w else None for x, w in zip(inputs, wanted)]
        empty = self.with_tensors([])  # A history that held its result leaks.

        def backward(grads: list[Tensor], create_graph: bool) -> list[Tensor]:
            grad, read = empty.with_tensors(grads), copies
            if not create_graph:
                # Switching gradients off would do too, but a Ctrl-C could then
                # leave them off.
                grad, read = grad.detached(), [x and x.detached() for x in read]
            return _tensors_of(rule(grad, *map(Input, read, layouts)), wanted)

        tensors = _tensors_of(inputs, wanted)
        if kernel := chosen_arithmetic.kernel:
            if outs := kernel.attach(self.tensors, tensors, backward):
                return self.with_tensors(outs)
        (value,) = self.tensors
        return self.with_tensors([with_gradients(value, tensors, backward)])


def trainable(*inputs: Value) -> list[bool] | None:
    """Which inputs are trainable, or None if no rule is to be recorded."""
    if not (paddle.in_dynamic_mode() and paddle.is_grad_enabled()):
        return None
    kernel = chosen_arithmetic.kernel
    any_trainable = kernel.any_trainable if kernel else _any_trainable
    found = [any_trainable(each.tensors) for each in inputs]
    if any(found) and all(takes_rules(each.tensors[0]) for each in inputs):
        return found
    return None


def _any_trainable(tensors: list[Tensor]) -> bool:
    return not all(x.stop_gradient for x in tensors)


def _tensors_of(values: Iterable[Any], wanted: list[bool]) -> list[Tensor]:
    lists = (each.tensors for each in itertools.compress(values, wanted))
    return list(itertools.chain.from_iterable(lists))
