"""Type aliases for the package's signatures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Union

import numpy.typing as npt

from paddle import Tensor

Array = npt.NDArray[Any]
Map = Callable[[Tensor], Tensor]

# In a graph, a size that is not known yet is a 0-D int64 tensor.
Size = Union[int, Tensor]
Shape = Sequence[Size]

# Padding is the `padding` argument as a user may give it. Amounts is the same
# after checking: [before, after, before, after, ...], where each pair says how
# many elements to add at the two ends of one axis.
Padding = Union[int, Sequence[Size], Array, Tensor]
Amounts = list[Size]

# A Fill is the value that a pad adds. In a graph it may be a tensor of one
# element.
Fill = Union[float, Tensor]

# A user may give block_diag several tensors, or a single one.
Inputs = Union[Iterable[Tensor], Tensor]

# Rows holds the sequence lengths for a batch of attention masks, after
# checking. rows[i] lists the lengths of the sequences in mask i.
Rows = Union[list[list[Size]], Tensor]
