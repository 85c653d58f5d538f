"""An operator's blocks with a way to compute on them. `dispatch` picks it."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any

import paddle

from .._paddle import eager
from .._paddle.tensors import dtype_name, is_eager, needs_gradient
from .ops.any_mode import own_copy, swap
from .storage import Listed

if TYPE_CHECKING:
    from collections.abc import Callable

    from paddle import Tensor

    from .matrices import Matrices
    from .storage import Storage


def kinds_of(tensors: list[Tensor]) -> list[Tensor]:
    """A tensor of each dtype, as they are now: all that promotion needs."""
    return list({x.dtype: x for x in tensors}.values())


def reserve(count: int, tensors: list[Tensor]) -> None:
    """Fail now if there is no room for so many elements of the widest dtype."""
    if count >= eager.FEWEST_TO_RESERVE:
        if kinds := list(filter(is_eager, kinds_of(tensors))):
            eager.reserve(count, max(kinds, key=paddle.Tensor.element_size))


class Blocks(abc.ABC):
    """The caller checks sizes. A list in a result has a tensor for each group.

    In a method on two operators, `other` has the same groups and class.
    """

    def __init__(self, storage: Storage, tensors: list[Tensor]) -> None:
        self.storage, self.tensors = storage, tensors

    def _stored_stacks(self, dtype: str, are_read: bool) -> list[Tensor]:
        """`stacks`, but not transposed if the storage is."""
        storage = self.storage
        cast = [*map(dtype_name, kinds_of(self.tensors))] != [dtype]
        if cast:
            reserve(storage.elements, self.tensors)
        stacks = storage.stacks(self.tensors, dtype if cast else None)
        if not (paddle.in_dynamic_mode() and paddle.is_grad_enabled()):
            return stacks
        copies: dict[int, Tensor] = {}
        for group, x in zip(storage.groups, stacks):
            is_new = group.stacked and isinstance(storage, Listed)
            if is_eager(x) and not is_new and (are_read or needs_gradient(x)):
                if id(x) not in copies:
                    copies[id(x)] = own_copy(x)
        return [copies.get(id(x), x) for x in stacks]

    def stacks(self, dtype: str, are_read: bool = False) -> list[Tensor]:
        """The blocks as they are now.

        If they `are_read` in a backward pass, they share no memory with the
        user's.
        """
        stacks = self._stored_stacks(dtype, are_read)
        return list(map(swap, stacks)) if self.storage.transposed else stacks

    @abc.abstractmethod
    def times(self, x: Tensor, rows: bool) -> Tensor:
        """M @ x, or else x @ M, which applies the transpose to x's `rows`."""

    @abc.abstractmethod
    def solve(self, b: Tensor, upper: bool | None) -> Tensor:
        """With a triangle alone, unless `upper` is None."""

    @abc.abstractmethod
    def times_blocks(self, other: Any) -> list[Tensor]: ...

    @abc.abstractmethod
    def solve_blocks(self, other: Any, upper: bool | None) -> list[Tensor]: ...

    @abc.abstractmethod
    def each(self, method: Callable[..., Matrices]) -> list[Tensor]:
        """For Matrices.inverse and Matrices.cholesky."""

    @abc.abstractmethod
    def slogdet(self) -> tuple[Tensor, Tensor]: ...

    @abc.abstractmethod
    def diagonal(self) -> Tensor: ...
