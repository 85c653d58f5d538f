"""Giving a result a backward that is written in Python, in eager mode.

A rule computes with functions that have rules themselves, so its own result can
be differentiated again, to any order.
"""

from __future__ import annotations

import abc
import itertools
from typing import TYPE_CHECKING, Any, TypeVar

import paddle

from .._paddle import autocast, autograd
from ..native import chosen_arithmetic as chosen

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from paddle import Tensor

    # From the result's gradient and the inputs, each input's gradient. That of
    # an input that is not trainable is not read.
    Rule = Callable[..., Sequence[Any]]

Self = TypeVar('Self', bound='Held')


def takes_rules(x: Tensor) -> bool:
    """A graph, and a distributed tensor, get the gradients of Paddle's ops."""
    return paddle.in_dynamic_mode() and not x.is_dist()


class Held(abc.ABC):
    """Tensors that are one value to a rule."""

    tensors: list[Tensor]
    trainable: bool  # Of a rule's input: whether it was so in the forward pass.

    @abc.abstractmethod
    def holding(self: Self, tensors: list[Tensor]) -> Self:
        """Another value of the same kind."""

    @abc.abstractmethod
    def kept(self: Self) -> tuple[Self, bool]:
        """It, for a rule to read later; and whether the user can change it."""

    def derived(
        self: Self, rule: Rule, *inputs: Held, linear: bool = False
    ) -> Self:
        """This new value, with the backward rule(gradient, *inputs).

        If it is `linear` in the last input, the rule reads that one's elements
        only for the gradients of the others.
        """
        if not (trainable := _recorded(inputs)):
            return self
        with autocast.suspended():
            return self._derived(rule, inputs, trainable, linear)

    def _derived(
        self: Self,
        rule: Rule,
        inputs: Sequence[Held],
        trainable: list[bool],
        linear: bool,
    ) -> Self:
        kept, shared = zip(*(each.kept() for each in inputs))
        for each, wanted in zip(kept, trainable):
            each.trainable = wanted
        empty = self.holding([])  # The history must not hold its own result.

        def backward(grads: list[Tensor], create_graph: bool) -> list[Any]:
            with paddle.set_grad_enabled(create_graph), autocast.suspended():
                found = rule(empty.holding(grads), *kept)
            pairs = zip(found, kept)
            return _chained(a if b.trainable else b for a, b in pairs)

        tensors = _chained(inputs)
        if kernel := chosen.kernel:
            read = kept[:-1] if linear and not any(trainable[:-1]) else kept
            watched = list(itertools.compress(read, shared))
            if outs := kernel.attach(self.tensors, tensors, backward, watched):
                return self.holding(outs)
        (value,) = self.tensors
        return self.holding([autograd.with_gradients(value, tensors, backward)])

    def derived_from_itself(self: Self, rule: Rule, *inputs: Held) -> Self:
        """The same for rule(gradient, this value, *inputs)."""
        if not _recorded(inputs):
            return self

        def with_value(grad: Held, *inputs: Held) -> Sequence[Any]:
            return rule(grad, self.derived_from_itself(rule, *inputs), *inputs)

        # The user may change the result in place, so that is a copy.
        out = self.holding([x.clone() for x in self.tensors])
        return out.derived(with_value, *inputs)


def _recorded(inputs: Sequence[Held]) -> list[bool] | None:
    """Which inputs are trainable, if a rule is to be recorded."""
    if not (paddle.in_dynamic_mode() and paddle.is_grad_enabled()):
        return None
    any_trainable = getattr(chosen.kernel, 'any_trainable', _any_trainable)
    found = [any_trainable(each.tensors) for each in inputs]
    if any(found) and all(takes_rules(each.tensors[0]) for each in inputs):
        return found
    return None


def _any_trainable(tensors: list[Tensor]) -> bool:
    return not all(x.stop_gradient for x in tensors)


def _chained(values: Any) -> list[Tensor]:
    return list(itertools.chain.from_iterable(each.tensors for each in values))
