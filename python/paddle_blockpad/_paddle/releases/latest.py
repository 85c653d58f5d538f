"""How this package does things on Paddle 3.3 and later.

The class here has a member for everything that differs between releases. The
classes for older releases extend it, and override what differs for them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import paddle

from .. import freed_values, hooks, private
from ..private import C_ops
from ..tensors import as_dtype, dtype_name

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence

    from paddle import Tensor

    from ..types import Amounts, Array, Fill, Map, Shape, Size


class Latest:
    # The members below are used by the layers and F.pad.

    # This says whether paddle.compat has a PyTorch-style pad function.
    has_compat_pad = True
    # This says whether the pad3d op rounds its padding value to float32.
    pad3d_rounds_its_fill = False
    # This says whether the sixth argument of F.pad is `name`, as it is on
    # Paddle 2.6. On later releases it is `pad_from_left_axis`.
    sixth_argument_is_name = False

    def layer_base(self, n_dim: int) -> type:
        """Return the class that our ZeroPad layer for n_dim axes extends."""
        return getattr(paddle.nn, f'ZeroPad{n_dim}D')

    padding_attribute = 'padding'
    value_attribute = 'value'

    def pads_from_left_axis(self, sixth_argument: object) -> bool:
        return bool(sixth_argument)

    def listed_amounts(self, amounts: Amounts, rank: int) -> Amounts:
        """Return F.pad's `pad` list as this release of Paddle interprets it.

        A list of odd length, or one with more than two items for each axis, is
        brought to exactly 2 * rank items. Zeros are appended, or the extra
        items are dropped. For example, [1, 2, 3] at rank 2 gives [1, 2, 3, 0].
        """
        if len(amounts) % 2 or len(amounts) > 2 * rank:
            return [*amounts, *[0] * 2 * rank][: 2 * rank]
        return amounts

    def plain_amount(self, amount: Size) -> Size:
        """Convert a number in F.pad's `pad` list as this release does.

        Paddle 2.6 truncates a NumPy float to an int. Later releases do not.
        """
        return amount

    # The members below are used in eager mode.

    trains_empty_tensors = True

    def with_backward(self, value: Tensor, x: Tensor, backward: Map) -> Tensor:
        return hooks.with_backward(value, x, backward)

    def reshape(self, x: Tensor, shape: list[Size]) -> Tensor:
        return C_ops.reshape(x, shape)

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        return as_dtype(x, dtype)

    def auto_casts_on_the_cpu(self, x: Tensor) -> bool:
        return x.is_dist()

    def auto_cast_lists(self) -> tuple[set[str], set[str]]:
        """Return auto_cast's white list and black list, as sets of op names.

        Ops on the white list run in low precision, and ops on the black list
        run in float32.
        """
        return private.amp_op_lists()

    # The members below are used in graphs and by the predictor.

    # This says whether the predictor can run matmul on complex tensors.
    serves_complex_matmul = True
    concat_crashes_if_empty = False
    # This says whether oneDNN's pad3d ignores its data format, and so gets a
    # channels-last pad wrong (onednn-pad3d.md).
    onednn_misreads_pad3d = True
    # A user can delete optimisation passes from an inference Config. This says
    # whether those passes stay deleted when we disable oneDNN on the Config. On
    # Paddle 2.6 they come back.
    disabling_keeps_deleted_passes = True
    # This says whether install() must correct how SOT, Paddle's bytecode
    # tracer, counts the ops of a function. See graph_size.py.
    sot_counts_ops = True

    def guard_freed_values(self) -> None:
        freed_values.guard()

    def needs_onednn_guards(self, x: Tensor) -> bool:
        """Return whether ops on x need our workarounds for faults in oneDNN.

        By default, Paddle's inference engine may run float32 ops on oneDNN, a
        library of CPU kernels.
        """
        return dtype_name(x) == 'float32'

    def to_float64(self, x: Tensor) -> Tensor:
        return x.astype('float64')

    def constant(self, array: Array) -> Tensor:
        return paddle.to_tensor(array)

    def size_constant(self, size: int) -> Size:
        return paddle.full([], size, 'int64')

    def full(self, shape: Shape, value: Fill, dtype: Any) -> Tensor:
        return paddle.full(list(shape), value, dtype)

    def copy_if_made_by(self, x: Tensor, ops: Collection[str]) -> Tensor:
        """Return a copy of x if an op named in `ops` produced x, or else x."""
        op = private.in_pir_mode() and private.defining_op(x)
        made = op and op.name().removeprefix('pd_op.') in ops
        return C_ops.assign(x) if made else x

    def after_transpose(self, x: Tensor) -> Tensor:
        """Return x or a copy of x, so that the user can safely reshape it.

        x is the output of a transpose. At inference, Paddle fuses a transpose
        and a following reshape into one op, which exists only for float32. For
        any other dtype, put a copy between the transpose and the reshape to
        prevent the fusion.
        """
        if dtype_name(x) == 'float32':
            return x
        return self.copy_if_made_by(x, ['transpose'])

    def expand(self, x: Tensor, shape: list[Size]) -> Tensor:
        return paddle.expand(x, shape)

    def slice(self, x: Tensor, axis: int, start: Size, end: Size) -> Tensor:
        return paddle.slice(x, [axis], [start], [end])

    def split(self, x: Tensor, sections: list[int], axis: int) -> list[Tensor]:
        return C_ops.split(x, sections, axis)

    def concat_op(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        op = C_ops.concat if private.in_pir_mode() else paddle.concat
        return op(list(parts), axis)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Concatenate parts that may all turn out to be empty at run time.

        That needs no special care on this release. Paddle30 overrides this
        method, because concat can crash there if all parts are empty.
        """
        return self.concat_op(parts, axis)

    def concat_fills(
        self,
        x: Tensor,
        shapes: Sequence[Shape | None],
        axis: int,
        make: Callable[[Shape], Tensor],
        may_be_empty: bool,
    ) -> Tensor:
        """Return x with padding concatenated before and after it on one axis.

        `shapes` holds the shapes of the two padding tensors, with None for a
        side that gets no padding. make(shape) builds one padding tensor.

        `may_be_empty` says whether x may be empty at run time. Only the
        override in Paddle30 reads it, to avoid a crash in concat.
        """
        before, after = ([] if s is None else [make(s)] for s in shapes)
        return self.concat_op([*before, x, *after], axis)
