"""Send eager CPU calls to the kernel, and all others to the Python path."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle
from paddle.framework import in_dynamic_mode

from ..ops.block_args import (
    _check_dense_blocks,
    _check_same_place,
    _gather_blocks,
)
from ..ops.block_diag import _block_diag
from ..ops.block_eager import _BlockLayout, _StackLayout
from ..ops.linear import _apply_linear
from ..ops.pad_args import _zero_pad_operands
from ..ops.pad_eager import _pad_eager
from ..ops.zero_pad import _zero_pad
from .loader import status

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

    from ..ops.block_bundle import _Bundle

# As in ops/__init__.py.
paddle.base.core.eval_frame_skip_file_prefix((__file__,))
# Not at the first call, where SOT would trace pathlib and fail (2.6).
status()


def _kernel() -> Any:
    return status().kernel


class _NativeBlockLayout(_BlockLayout):
    def join(self, blocks: Sequence[Tensor]) -> Tensor:
        out = _kernel().join(blocks, True)
        return super().join(blocks) if out is None else out

    def extract_packed(
        self, wanted: list[int], bundle: _Bundle, shape: list[int], grad: Tensor
    ) -> Tensor:
        if not self.batch:
            order = [wanted[i] for i in bundle.order]
            out = _kernel().cut(grad, self.joined_shapes, order, shape)
            if out is not None:
                return out
        return super().extract_packed(wanted, bundle, shape, grad)


class _NativeStackLayout(_StackLayout):
    def place(self, blocks: Sequence[Tensor]) -> Tensor:
        out = _kernel().join_stack(blocks[0])
        return super().place(blocks) if out is None else out


def _pad(x: Tensor, amounts: list[int], sign: int) -> Tensor:
    out = _kernel().pad(x, amounts, sign)
    return _pad_eager(x, [sign * a for a in amounts]) if out is None else out


def zero_pad(
    x: Any, input: Any, padding: Any, data_format: str, n_dim: int
) -> Tensor:
    if not in_dynamic_mode() or status().kernel is None:
        return _zero_pad(x, input, padding, data_format, n_dim)
    x, amounts = _zero_pad_operands(x, input, padding, data_format, n_dim)
    return _apply_linear(
        x, lambda y: _pad(y, amounts, 1), lambda y: _pad(y, amounts, -1)
    )


def block_diag(
    inputs: Any, more: tuple[Any, ...], name: str | None, batched: bool
) -> Tensor:
    kernel = status().kernel if in_dynamic_mode() else None
    if kernel is None:
        return _block_diag(inputs, more, name, batched)
    if batched is False:
        # The usual call needs no check in Python; the kernel declines others.
        given = (inputs, *more) if more else inputs
        out = kernel.join(given, False)
        if out is not None:
            for block in given:
                if not block.stop_gradient and paddle.is_grad_enabled():
                    return _NativeBlockLayout(given, False).track(out, given)
            return out
    blocks, stacked = _gather_blocks(inputs, more, name, batched)
    if not blocks:
        return _block_diag(blocks, (), name, batched)
    _check_dense_blocks(blocks)
    if stacked:
        return _NativeStackLayout(blocks[0])(blocks)
    _check_same_place(blocks)
    return _NativeBlockLayout(blocks, batched)(blocks)


# to_static steps into an outside package's code: it rewrites the source, or
# follows the eager branch and breaks the graph. A function of this module it
# records as one call.
block_diag.__module__ = zero_pad.__module__ = 'paddle.nn.functional'
