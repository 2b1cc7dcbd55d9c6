"""Pictures of the worlds' states, as RGB arrays."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle


def draw_microworld(world: Any) -> np.ndarray:
    ax = _board(world.size)
    x, y = world.glance
    ax.add_patch(Rectangle((x - 2.5, y - 2.5), 5, 5, fc="#FFF6D5", ec="#E69F00", lw=2, zorder=0))
    for across, up in world.fovea.values():
        ax.add_patch(Rectangle((x + across - 0.5, y + up - 0.5), 1, 1, fc="#FBDD8B", zorder=0))
    ax.add_patch(Rectangle((1.5, 1.5), 3, 3, fill=False, ec="#0072B2", ls="--", lw=1.2))
    hand = "holding" if world.held else "closed" if world.grip else "hand"
    names = ("body", hand, "object 1", "object 2")
    colours = ("#555555", "#0072B2", "#D55E00", "#009E73")
    for thing, name, colour in zip(world.things, names, colours, strict=True):
        for row, column in np.argwhere(thing.looks.reshape(4, 4)):
            corner = thing.cell[0] - 0.3 + 0.15 * column, thing.cell[1] + 0.27 - 0.15 * row
            ax.add_patch(Rectangle(corner, 0.15, 0.15, fc=colour))
        ax.text(thing.cell[0], thing.cell[1] - 0.4, name, ha="center", size=7, color=colour)
    return _pixels(ax)


def draw_wumpus(world: Any) -> np.ndarray:
    ax, cave = _board(world.size), world.cave
    for x, y in product(range(1, world.size + 1), repeat=2):
        breeze, stench = cave.felt((x, y))
        ax.text(x - 1, y - 0.62, "breeze" * breeze, ha="center", size=7, color="#0072B2")
        ax.text(x - 1, y - 1.44, "stench" * stench, ha="center", size=7, color="#009E73")
    for x, y in cave.pits:
        ax.add_patch(Circle((x - 1, y - 1), 0.3, color="#333333"))
    beast = "#009E73" if world.alive else "#CCCCCC"
    ax.text(
        cave.wumpus[0] - 1, cave.wumpus[1] - 1, "W", ha="center", va="center", size=26, color=beast
    )
    x, y = world.cell if world.has_gold else cave.gold
    ax.plot(x - 0.7, y - 0.8, "D", color="#E69F00", ms=11)
    colour = "#D55E00" if world.dead else "#CCCCCC" if world.out else "#0072B2"
    ax.plot(world.cell[0] - 1, world.cell[1] - 1, ">^<v"[world.heading], color=colour, ms=24)
    return _pixels(ax)


def _board(size: int) -> Axes:
    ax = Figure(figsize=(4, 4), dpi=100).add_axes((0.01, 0.01, 0.98, 0.98))
    lines = np.arange(size + 1) - 0.5
    ax.set(xlim=lines[[0, -1]], ylim=lines[[0, -1]], xticks=[], yticks=[])
    ax.hlines(lines, lines[0], lines[-1], "#CCCCCC", lw=0.6, zorder=0.5)
    ax.vlines(lines, lines[0], lines[-1], "#CCCCCC", lw=0.6, zorder=0.5)
    return ax


def _pixels(ax: Axes) -> np.ndarray:
    canvas = FigureCanvasAgg(ax.get_figure(root=True))
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
