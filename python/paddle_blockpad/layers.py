"""The ZeroPad layers.

Each layer extends Paddle's class of the same name, if the installed release has
one, and so keeps that class's attributes and repr.

The methods here must not call super(), because install() copies them onto
Paddle's classes. There, super() would raise a TypeError, because `self` is not
an instance of the class in this file.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._pad.arguments import checked_padding
from ._pad.dispatch import zero_pad
from ._paddle.releases import release

if TYPE_CHECKING:
    from paddle import Tensor
    from paddle.nn import Layer

    from ._paddle.types import Padding

_Base1D: Any = release.layer_base(1)
_Base2D: Any = release.layer_base(2)
_Base3D: Any = release.layer_base(3)
# Save Paddle's own constructors now, because `_init` calls them, and install()
# replaces them with ours.
_STOCK_INITS = [base.__init__ for base in (_Base1D, _Base2D, _Base3D)]


def _init(
    layer: Layer, padding: Padding, data_format: str, name: str | None
) -> None:
    padding = checked_padding(padding, data_format, layer._n_dim)
    _STOCK_INITS[layer._n_dim - 1](layer, padding, data_format, name)


def forward(
    self: Layer, x: Tensor | None = None, input: Tensor | None = None
) -> Tensor:
    padding = getattr(self, release.padding_attribute)
    value = getattr(self, release.value_attribute)
    options = self._data_format, self._n_dim, self._mode, value, self._name
    return zero_pad(x, input, padding, *options)


class ZeroPad1D(_Base1D):
    """
    Pad the length of a sequence with zeros.

    Args:
        padding (int|Sequence[int]|numpy.ndarray|Tensor): One amount for every
            side, or ``[left, right]``.
            A negative amount removes elements.
        data_format (str, optional): ``'NCL'`` for channels first, or
            ``'NLC'`` for channels last. Default: ``'NCL'``.
        name (str|None, optional): See :ref:`api_guide_Name`. Default: None.

    Shape:
        - x (Tensor): ``[N, C, L]`` or ``[N, L, C]``, of any dtype.
          Other ranks work too: ``left`` and ``right`` pad the last axis of x,
          or the axis before it if the channels are last.
          The argument may also be named ``input``.
        - output (Tensor): A new tensor like x, with ``L`` changed to
          ``L + left + right``.

    Examples:
        .. code-block:: python

            >>> import paddle

            >>> x = paddle.to_tensor([[[1, 2, 3]]])
            >>> print(paddle.nn.ZeroPad1D([2, 1])(x).tolist())
            [[[0, 0, 1, 2, 3, 0]]]
            >>> print(paddle.nn.ZeroPad1D([-1, 2])(x).tolist())
            [[[2, 3, 0, 0]]]
    """

    _n_dim = 1
    forward = forward

    def __init__(
        self,
        padding: Padding,
        data_format: str = 'NCL',
        name: str | None = None,
    ) -> None:
        _init(self, padding, data_format, name)


class ZeroPad2D(_Base2D):
    """
    Pad the height and width of an image with zeros.

    Args:
        padding (int|Sequence[int]|numpy.ndarray|Tensor): One amount for every
            side, or ``[left, right, top, bottom]``.
            The first pair pads the width, and the second pads the height.
            A negative amount removes elements.
        data_format (str, optional): ``'NCHW'`` for channels first, or
            ``'NHWC'`` for channels last. Default: ``'NCHW'``.
        name (str|None, optional): See :ref:`api_guide_Name`. Default: None.

    Shape:
        - x (Tensor): ``[N, C, H, W]`` or ``[N, H, W, C]``, of any dtype.
          Other ranks work too: ``left`` and ``right`` pad the last axis of x,
          or the axis before it if the channels are last. Each further pair of
          amounts pads the next axis towards the front.
          The argument may also be named ``input``.
        - output (Tensor): A new tensor like x, with ``H, W`` changed to
          ``H + top + bottom, W + left + right``.

    Examples:
        .. code-block:: python

            >>> import paddle

            >>> x = paddle.to_tensor([[1, 2], [3, 4]])
            >>> print(paddle.nn.ZeroPad2D([1, 0, 0, 1])(x).numpy())
            [[0 1 2]
             [0 3 4]
             [0 0 0]]
    """

    _n_dim = 2
    forward = forward

    def __init__(
        self,
        padding: Padding,
        data_format: str = 'NCHW',
        name: str | None = None,
    ) -> None:
        _init(self, padding, data_format, name)


class ZeroPad3D(_Base3D):
    """
    Pad the depth, height and width of a volume with zeros.

    Args:
        padding (int|Sequence[int]|numpy.ndarray|Tensor): One amount for every
            side, or ``[left, right, top, bottom, front, back]``.
            The three pairs pad the width, the height and the depth, in that
            order. A negative amount removes elements.
        data_format (str, optional): ``'NCDHW'`` for channels first, or
            ``'NDHWC'`` for channels last. Default: ``'NCDHW'``.
        name (str|None, optional): See :ref:`api_guide_Name`. Default: None.

    Shape:
        - x (Tensor): ``[N, C, D, H, W]`` or ``[N, D, H, W, C]``, of any dtype.
          Other ranks work too: ``left`` and ``right`` pad the last axis of x,
          or the axis before it if the channels are last. Each further pair of
          amounts pads the next axis towards the front.
          The argument may also be named ``input``.
        - output (Tensor): A new tensor like x, with ``D, H, W`` changed to
          ``D + front + back, H + top + bottom, W + left + right``.

    Examples:
        .. code-block:: python

            >>> import paddle

            >>> x = paddle.ones([2, 4, 4, 4, 3])
            >>> pad = paddle.nn.ZeroPad3D([1, 1, 0, 0, 0, 3], 'NDHWC')
            >>> print(list(pad(x).shape))
            [2, 7, 4, 6, 3]
    """

    _n_dim = 3
    forward = forward

    def __init__(
        self,
        padding: Padding,
        data_format: str = 'NCDHW',
        name: str | None = None,
    ) -> None:
        _init(self, padding, data_format, name)
