"""The types that the signatures name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Union

import numpy.typing as npt

from paddle import Tensor

Array = npt.NDArray[Any]
Map = Callable[[Tensor], Tensor]

# In a graph, a size that is not known yet is a 0-D int64 tensor.
Size = Union[int, Tensor]
Shape = Sequence[Size]

# What a user gives a pad, and the (before, after) pairs that it stands for.
Padding = Union[int, Sequence[Size], Array, Tensor]
Amounts = list[Size]

# What a pad adds: a number, or in a graph also a tensor of one element.
Fill = Union[float, Tensor]

# What a user gives as blocks: many tensors, or one.
Inputs = Union[Iterable[Tensor], Tensor]

# Checked lengths of a mask's blocks, one row for each mask of the batch.
Rows = Union[list[list[Size]], Tensor]
