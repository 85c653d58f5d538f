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

# Padding is any form in which a user may give the amounts. Amounts is the
# checked form: a flat list of (before, after) pairs.
Padding = Union[int, Sequence[Size], Array, Tensor]
Amounts = list[Size]

# A Fill is the value that a pad adds. In a graph it may be a tensor of one
# element.
Fill = Union[float, Tensor]

# A user may give block_diag several tensors, or a single one.
Inputs = Union[Iterable[Tensor], Tensor]

# Rows are the checked sequence lengths of a batch of masks, with one row for
# each mask.
Rows = Union[list[list[Size]], Tensor]
