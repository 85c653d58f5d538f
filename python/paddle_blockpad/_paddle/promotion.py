"""The dtype of a result whose inputs have different dtypes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .tensors import dtype_name

if TYPE_CHECKING:
    from collections.abc import Sequence

    from paddle import Tensor

# Two dtypes are promoted to whichever of them comes later in this list.
# promoted_dtype handles the three exceptions, such as int8 with uint8.
DTYPES = 'bool uint8 int8 int16 int32 int64 float16 bfloat16'.split()
DTYPES += 'float32 float64 complex64 complex128'.split()


def promoted_dtype(tensors: Sequence[Tensor]) -> str:
    """Return the dtype that torch.promote_types gives for the tensors."""
    names = [dtype_name(x) for x in tensors]
    for i, name in enumerate(names):
        if name not in DTYPES:
            raise TypeError(
                f'inputs[{i}] must have one of the dtypes {DTYPES}, '
                f'but got {name}.'
            )
    top = max(set(names), key=DTYPES.index)
    # In each of these triples, neither of the first two dtypes can hold all
    # values of the other. So together they are promoted to the third.
    for high, low, both in (
        ('int8', 'uint8', 'int16'),
        ('bfloat16', 'float16', 'float32'),
        ('complex64', 'float64', 'complex128'),
    ):
        if top == high and low in names:
            return both
    return top


def inexact(dtype: str) -> str:
    """Return float64 for bool and the integers, and `dtype` otherwise."""
    return dtype if 'float' in dtype or 'complex' in dtype else 'float64'
