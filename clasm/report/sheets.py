"""A map as the sheet that it is, with each node showing what it stands for."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from clasm.model.model import Model
from clasm.report.style import axes, label
from clasm.views.pictures import Pictures, pictures
from clasm.views.sheets import Caption, captions, harvested, title

WIDEST_CAPTIONED = 14  # nodes along a side; beyond that, words would be too small to read
LETTERS = 170  # that fit across the sheet
TINT, IDLE = 0.3, 0.4  # the opacity of a node's colour, and the share left if it won no step
PICTURE = 0.85, 0.5  # the most of a node's width and height that its picture takes


def node_sheet(
    model: Model, action: str, level: int = 1, ax: Axes | None = None, frame: str | None = None
) -> Axes:
    """Each node's context and changes, in words, and for a family of places as two pictures."""
    ax, found = axes(ax, 11, 8), model.map(action, level, frame)
    side, said, drawn = len(found.hits), captions(model, found), pictures(model, found)
    tints = to_rgba_array([caption.colour or "#BBBBBB" for caption in said])
    tints[:, 3] = TINT * np.where(found.hits.ravel(), 1, IDLE)
    edges = np.arange(side + 1) - 0.5
    ax.pcolormesh(edges, edges, tints.reshape(side, side, 4), edgecolors="white", linewidth=1.5)
    ax.set(xlim=edges[[0, -1]], ylim=edges[[-1, 0]])
    if drawn:
        _draw_pictures(ax, drawn, side)
    for node, caption in enumerate(said if side <= WIDEST_CAPTIONED else ()):
        place = node % side, node // side + 0.3 * bool(drawn)
        text = _text(caption, LETTERS // side, brief=bool(drawn))
        shade = "black" if found.hits.flat[node] else "grey"
        ax.text(*place, text, size=6.5, ha="center", va="center", color=shade, in_layout=False)
    rows, columns = np.divmod(harvested(model, found), side)
    ax.plot(columns + 0.43, rows - 0.41, "ko", ms=2.5)
    ax.tick_params(length=0, labelsize=8, labeltop=True, labelbottom=False)
    ax.set(xticks=range(0, side, 1 + side // 20), yticks=range(0, side, 1 + side // 20))
    ax.spines[:].set_visible(False)
    key = "context → change. A dot marks a source of schemas; a pale node won no step."
    ax.set_xlabel(key, fontsize=9, loc="left")
    ax.set_title(label(title(found), 100), fontweight="bold", y=1.025)
    return ax


def _text(caption: Caption, letters: int, brief: bool) -> str:
    before, after = ([label(name, letters) for name in half] for half in caption[:2])
    after = [f"→ {name}" for name in after]
    if brief:  # the picture says the rest
        return "\n".join(before[:1] + after[:1])
    return "\n".join(before + after)


def _draw_pictures(ax: Axes, drawn: Pictures, side: int) -> None:
    """As one image, since a hundred would be slow to draw."""
    _, height, width, _ = drawn.pixels.shape
    box = ax.get_window_extent()
    shape = box.width / box.height
    tall = max(height / PICTURE[1], width / PICTURE[0] / shape)
    wide, tall = max(width + 1, round(tall * shape)), max(height + 1, round(tall))
    scale = 4  # so that margins can be finer than a place
    tiles = np.zeros((side * side, scale * tall, scale * wide, 4), np.uint8)
    top, left = round(scale * max(0, 0.35 * tall - height / 2)), scale * (wide - width) // 2
    large = drawn.pixels.repeat(scale, axis=1).repeat(scale, axis=2)
    tiles[:, top : top + scale * height, left : left + scale * width] = large
    image = np.block(
        [[[tile] for tile in row] for row in tiles.reshape(side, side, *tiles.shape[1:])]
    )
    extent = (*ax.get_xlim(), *ax.get_ylim())
    ax.imshow(image, extent=extent, aspect="auto", interpolation="nearest", zorder=2)
    keys = [Patch(color=colour, label=label(name)) for name, colour in drawn.legend.items()]
    ax.legend(
        handles=keys,
        ncols=3,
        frameon=False,
        fontsize=8,
        loc="upper right",
        bbox_to_anchor=(1, 0),
        borderaxespad=0,
    )
