"""Draw the pictures in docs/pictures, for the README and the manual.

Every matrix in them is computed by the package, so the pictures show what the
functions really return. This script needs Matplotlib.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import paddle
from paddle_blockpad import ZeroPad2D, block_diag, block_diag_mask

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PICTURES = Path(__file__).parents[1] / 'docs' / 'pictures'
WIDTH_IN_INCHES, DOTS_PER_INCH = 9, 100
# The first color is for zeros, and each of the others is for one block.
COLORS = '#f1f3f5', '#9ecbf0', '#f7c98b', '#a9dbb0'
DARK_TEXT, LIGHT_TEXT = '#1c2733', '#7d8792'


def new_canvas(width: float, height: float) -> tuple[Figure, Axes]:
    """Return an empty figure of `width` by `height` cells, and its axes.

    A matrix cell measures 1 by 1, and (0, 0) is the top left corner.
    """
    figure = Figure((WIDTH_IN_INCHES, WIDTH_IN_INCHES * height / width))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return figure, axes


def write(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    """Write text that is centered on (x, y)."""
    style = {'color': DARK_TEXT, 'size': 11, **style}
    axes.text(x, y, text, ha='center', va='center', **style)


def draw_matrix(
    axes: Axes, left: float, top: float, values: paddle.Tensor, colors: Any
) -> None:
    """Draw a matrix of integers, with its top left corner at (left, top).

    `colors` is an index into COLORS, or a matrix with an index for each cell.
    """
    colors = np.broadcast_to(colors, values.shape)
    for (row, column), value in np.ndenumerate(values.numpy()):
        x, y, color = left + column, top + row, colors[row, column]
        axes.add_patch(
            Rectangle((x, y), 1, 1, facecolor=COLORS[color], edgecolor='white')
        )
        text_color = DARK_TEXT if color else LIGHT_TEXT
        write(axes, x + 0.5, y + 0.54, str(int(value)), color=text_color)


def draw_operators() -> Figure:
    """Return a picture of block_diag and ZeroPad2D, with their inputs."""
    figure, axes = new_canvas(29, 6.6)
    middle = 3.8  # All matrices are centered on this height.

    blocks = {
        'A': paddle.to_tensor([[1, 2], [3, 4]]),
        'B': paddle.to_tensor([[5, 6, 7]]),
        'C': paddle.to_tensor([[8], [9]]),
    }
    write(axes, 8.4, 0.6, 'block_diag(A, B, C)', family='monospace', size=12)
    left, block_colors = 0.4, []
    for color, (name, block) in enumerate(blocks.items(), 1):
        height, width = block.shape
        draw_matrix(axes, left, middle - height / 2, block, color)
        write(axes, left + width / 2, middle + 1.6, name, family='monospace')
        block_colors.append(paddle.full_like(block, color))
        left += width + 0.6
    write(axes, 8.7, middle, '→', size=18)
    colors = block_diag(block_colors).numpy()
    draw_matrix(axes, 9.8, middle - 2.5, block_diag(blocks.values()), colors)

    x, padding = paddle.to_tensor([[1, 2], [3, 4]]), [1, 2, 1, 1]
    pad, title = ZeroPad2D(padding), f'ZeroPad2D({padding})(X)'
    write(axes, 24, 0.6, title, family='monospace', size=12)
    draw_matrix(axes, 19.4, middle - 1, x, 1)
    write(axes, 20.4, middle + 1.6, 'X', family='monospace')
    write(axes, 22.5, middle, '→', size=18)
    draw_matrix(
        axes, 23.6, middle - 2, pad(x), pad(paddle.ones_like(x)).numpy()
    )
    return figure


def draw_masks() -> Figure:
    """Return a picture of a plain, a causal and a lower-right causal mask."""
    figure, axes = new_canvas(29, 10.6)
    panels: dict[str, tuple[list[int], dict[str, Any]]] = {
        'Plain': ([3, 2, 2], {}),
        'Causal': ([3, 2, 2], {'causal': True}),
        'Causal, with cached keys': (
            [2, 1],
            {'key_lengths': [4, 3], 'causal': 'lower_right'},
        ),
    }
    for index, (title, (lengths, options)) in enumerate(panels.items()):
        mask = block_diag_mask(lengths, **options)
        height, width = mask.shape
        left, top = 1.5 + 9.6 * index, 2
        center = left + width / 2
        # Each query's row gets the color of the sequence that it belongs to.
        sequences = np.repeat(np.arange(len(lengths)) + 1, lengths)
        draw_matrix(axes, left, top, mask, mask.numpy() * sequences[:, None])
        write(axes, center, 0.6, title, size=12, weight='bold')
        write(axes, center, top - 0.45, 'keys', size=10)
        write(
            axes, left - 0.5, top + height / 2, 'queries', size=10, rotation=90
        )
        arguments = {'lengths': lengths, **options}
        for line, (name, value) in enumerate(arguments.items()):
            y = top + height + 0.55 + 0.6 * line
            write(
                axes,
                center,
                y,
                f'{name}={value!r}',
                family='monospace',
                size=10,
            )
    return figure


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    PICTURES.mkdir(exist_ok=True)
    for name, draw in (('operators', draw_operators), ('masks', draw_masks)):
        path = PICTURES / f'{name}.png'
        # Leave Matplotlib's version number out of the metadata. Otherwise every
        # upgrade of Matplotlib would change the file.
        draw().savefig(path, dpi=DOTS_PER_INCH, metadata={'Software': None})
        print(f'wrote {path}')


if __name__ == '__main__':
    main()
