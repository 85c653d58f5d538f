"""What Paddle 2.6 does differently from 3.0.

Paddle 2.6 has an older graph format, and old_ir.py builds the ops for it. A
model saved in that format may be served by Paddle Lite, which has no float64
and no 0-D constants.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import paddle

from .. import eager, hooks, private
from ..old_ir import as_vector, concat_op, slice_op
from ..private import C_ops
from ..sizes import are_ints
from ..tensors import as_dtype, needs_gradient, unsharded
from .v3_0 import Paddle30

if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from paddle import Tensor

    from ..types import Amounts, Array, Fill, Map, Padding, Shape, Size


private.PATHS.update(
    set_dims='base.core.Tensor._set_dims',
    amp_state='base.framework._dygraph_tracer',
    amp_level='base.core.Tracer._amp_level',
    amp_dtype='base.core.Tracer._amp_dtype',
    amp_op_lists='base.core.Tracer._get_amp_op_list',
)


class _MissingLayer(paddle.nn.Layer):
    """A stand-in for Paddle's ZeroPad1D and ZeroPad3D, which 2.6 lacks.

    Each of our ZeroPad layers normally extends Paddle's layer of the same name.
    Where Paddle has no such layer, ours extends this class instead.
    """

    def __init__(
        self, padding: Padding, data_format: str, name: str | None
    ) -> None:
        super().__init__()
        self._name = name
        self._data_format = data_format
        self._pad = padding
        self._mode, self._value = 'constant', 0.0

    def extra_repr(self) -> str:
        text = f'padding={self._pad}, data_format={self._data_format}'
        return f'{text}, name={self._name}' if self._name else text


class Paddle26(Paddle30):
    sixth_argument_is_name = True

    def layer_base(self, n_dim: int) -> type:
        return getattr(paddle.nn, f'ZeroPad{n_dim}D', _MissingLayer)

    def pads_from_left_axis(self, sixth_argument: object) -> bool:
        # Our F.pad accepts `pad_from_left_axis` as its sixth argument on every
        # release. But Paddle 2.6's own sixth argument is `name`, so a program
        # for 2.6 may pass None or a string there. Read those as the default,
        # which is True.
        return sixth_argument is not False

    def listed_amounts(self, amounts: Amounts, rank: int) -> Amounts:
        return amounts

    def plain_amount(self, amount: Size) -> Size:
        return int(amount) if isinstance(amount, np.floating) else amount

    def with_backward(self, value: Tensor, x: Tensor, backward: Map) -> Tensor:
        """Return a tensor that equals `value`, with a custom gradient for x.

        When the returned tensor receives a gradient g, x receives backward(g).
        If `value` is empty, x receives a gradient of zeros instead.
        """
        if 0 not in value.shape:
            return hooks.with_backward(value, x, backward)

        def hook(grad: Tensor) -> Tensor:
            # Send zeros to the split below, whose output has the shape [1].
            grad = eager.full(unsharded(grad), [1])
            grad.stop_gradient = False
            return grad

        # `link` connects the result to x in the autograd graph. Make it with a
        # split, because the backward of split accepts a missing gradient, and
        # Paddle 2.6 drops the gradient of an empty result. (hooks.with_backward
        # uses a transpose, whose backward would crash.)
        link = C_ops.split(self._zeros_from(x, [2]), [1, 1], 0)[0]
        return hooks.attach(link, value, hook)

    def _zeros_from(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """Return zeros of `shape` that autograd treats as depending on x.

        In the backward pass, x gets a gradient of zeros.
        """
        zeros, own = eager.full(x, shape), x.shape
        if not needs_gradient(x):
            return zeros
        return self.with_backward(zeros, x, lambda grad: eager.full(grad, own))

    def reshape(self, x: Tensor, shape: list[Size]) -> Tensor:
        """Return x reshaped, with derivatives of any order.

        A trainable tensor gets a custom backward, because Paddle 2.6's own
        reshape has no third derivative.
        """
        if not needs_gradient(x) or x.is_dist():
            return C_ops.reshape(x, shape)
        value, own = C_ops.reshape(x.detach(), shape), x.shape
        return hooks.with_backward(value, x, lambda g: self.reshape(g, own))

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        if 0 not in x.shape:
            return as_dtype(x, dtype)
        # Cast a one-element stand-in for x, because on Paddle 2.6 astype passes
        # no gradient back to an empty tensor. `_zeros_from` goes from x.shape
        # to [1] and back, and keeps the result connected to x for autograd.
        return self._zeros_from(self._zeros_from(x, [1]).astype(dtype), x.shape)

    def auto_casts_on_the_cpu(self, x: Tensor) -> bool:
        return False

    def auto_cast_lists(self) -> tuple[set[str], set[str]]:
        return private.amp_op_lists(private.amp_state())

    serves_complex_matmul = False
    onednn_misreads_pad3d = False
    # On Paddle 2.6, disabling oneDNN on an inference Config resets its list of
    # optimisation passes, and so does every later change to the Config. A pass
    # that the user has deleted therefore comes back.
    disabling_keeps_deleted_passes = False
    # SOT, which is to_static(full_graph=False), compiles a function only if it
    # is large enough. Paddle 2.6 measures that size in calls, not in ops, so
    # the extra ops that our functions build do not affect the decision.
    sot_counts_ops = False

    def guard_freed_values(self) -> None:
        """Do nothing, because only later releases have the fault.

        There, to_static can crash by using the values of a graph that has been
        freed (see freed_values.py).
        """

    def needs_onednn_guards(self, x: Tensor) -> bool:
        """Return False, so that callers skip their workarounds for oneDNN.

        oneDNN is a CPU library for inference, whose float32 ops have faults.
        The usual workaround is a cast to float64, but a Paddle 2.6 model may be
        served by Paddle Lite, which has no float64. Instead, old_ir.py builds
        concat, slice and split so that they do not run on oneDNN.
        """
        return False

    def constant(self, array: Array) -> Tensor:
        if array.dtype != 'float64':
            return paddle.to_tensor(array)
        # Paddle 2.6 rounds the constants of a graph to float32. To keep full
        # precision, store each float64 as four float32 values: three that add
        # up to its mantissa, and one for its exponent. The graph puts them
        # together again in float64.
        digits, exponent = np.frexp(array)
        digits, parts = digits * 2, [np.array(exponent - 1, 'float32')]
        for _ in range(3):
            parts.append(np.array(digits, 'float32'))
            digits = np.where(np.isfinite(parts[-1]), digits - parts[-1], 0)
        power, *terms = (paddle.to_tensor(a).astype('float64') for a in parts)
        return sum(terms) * paddle.pow(paddle.full_like(power, 2), power)

    def size_constant(self, size: int) -> Size:
        return size

    def full(self, shape: Shape, value: Fill, dtype: Any) -> Tensor:
        if are_ints(shape):
            return super().full(shape, value, dtype)
        # Pass the shape as one tensor, because Paddle Lite aborts on a list of
        # tensors.
        out = paddle.full(as_vector(shape), value, dtype)
        known = [n if isinstance(n, int) else -1 for n in shape]
        private.set_shape(out.desc, known)
        return out

    def copy_if_made_by(self, x: Tensor, ops: Collection[str]) -> Tensor:
        made = x.op and x.op.type.removesuffix('2') in ops
        return paddle.assign(x) if made and not paddle.is_complex(x) else x

    def after_transpose(self, x: Tensor) -> Tensor:
        return x

    def expand(self, x: Tensor, shape: list[Size]) -> Tensor:
        if paddle.in_dynamic_mode() or not paddle.is_complex(x):
            return paddle.expand(x, shape)
        # In a graph, paddle.expand refuses complex tensors.
        parts = paddle.real(x), paddle.imag(x)
        return paddle.complex(*(paddle.expand(part, shape) for part in parts))

    def slice(self, x: Tensor, axis: int, start: Size, end: Size) -> Tensor:
        return slice_op(x, axis, start, end)

    def split(self, x: Tensor, sections: list[int], axis: int) -> list[Tensor]:
        # paddle.split refuses complex tensors, so for those, split the real
        # part and the imaginary part separately.
        if not paddle.is_complex(x):
            return paddle.split(x, sections, axis)
        parts = (paddle.split(y, sections, axis) for y in (x.real(), x.imag()))
        return list(map(paddle.complex, *parts))

    def concat_op(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return concat_op(parts, axis)
