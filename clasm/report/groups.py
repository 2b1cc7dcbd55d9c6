"""Drawing a group of graded items as a state machine."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from clasm.base.errors import some
from clasm.core.synthetic import GradedItem
from clasm.report.style import COLOURS, axes, label
from clasm.run.record import Record
from clasm.views.meanings import moves, opening

MOST_LABELLED = 16  # arrows; more labels would cover each other
ROUNDS = 100  # of the layout
BEND = 0.15


def machine(model: Record, group: Sequence[GradedItem], ax: Axes | None = None) -> Axes:
    """An arrow for each likeliest move that changes the item. Episodes start in the orange one."""
    ax, names, arrows = axes(ax, 7, 6), [item.name for item in group], defaultdict(list)
    for move in moves(group):
        if move.source != move.target:
            arrows[names.index(move.source), names.index(move.target)].append(move.deed)
    places, size = _layout(len(names), list(arrows)), min(10, max(5, 50 / len(names) ** 0.5))
    first, boxes = opening(model, group)[0], []
    for name, (x, y) in zip(names, places, strict=True):
        box = {"boxstyle": "round", "fc": "white", "ec": COLOURS[name == first], "lw": 1.5}
        boxes.append(ax.text(x, y, label(name), size=size, ha="center", va="center", bbox=box))
    for (source, target), deeds in arrows.items():
        tail, head = places[source], places[target]
        style = {"arrowstyle": "-|>", "color": "0.5", "connectionstyle": f"arc3,rad={BEND}"}
        ends = {"patchA": boxes[source].get_bbox_patch(), "patchB": boxes[target].get_bbox_patch()}
        ax.annotate("", tuple(head), tuple(tail), arrowprops=style | ends, size=size, zorder=4)
        if len(arrows) <= MOST_LABELLED:
            x, y = (tail + head) / 2 + BEND / 2 * (head - tail)[::-1] * (1, -1)
            paper = {"fc": "white", "ec": "none", "pad": 1}
            said = label(some(deeds, 2))
            ax.text(x, y, said, size=8, ha="center", va="center", bbox=paper, zorder=5)
    low, high = places.min(axis=0) - 0.4, places.max(axis=0) + 0.4
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    return ax


def _layout(count: int, links: list[tuple[int, int]]) -> np.ndarray:
    """Places about as far apart as their items are in moves, so that a room looks like one."""
    apart = np.where(np.eye(count), 0.0, count)
    for one, other in links:
        apart[one, other] = apart[other, one] = 1
    for via in range(count):
        apart = np.minimum(apart, apart[:, via, None] + apart[via])
    apart[apart == count] = apart[apart < count].max() + 1
    centre = np.eye(count) - 1 / count
    places = np.linalg.eigh(centre @ apart**2 @ centre)[1][:, :2]
    places = places + np.random.default_rng(0).normal(0, 0.01, places.shape)
    weights = np.divide(1, apart**2, out=np.zeros_like(apart), where=apart > 0)[..., None]
    for _ in range(ROUNDS):
        away = places[:, None] - places
        away *= (apart / np.maximum(np.linalg.norm(away, axis=2), 1e-9))[..., None]
        places = (places + (weights * (places + away)).sum(axis=1) / weights.sum(axis=1)) / 2
    return np.asarray(places)
