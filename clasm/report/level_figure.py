"""What each level of a live run brought within reach."""

import numpy as np
from matplotlib.axes import Axes

from clasm.base.errors import ClasmError
from clasm.model.model import Model
from clasm.report.style import COLOURS, axes, label, plain

MOST_ROWS = 14  # conditions; those reached last are the news


def reach(model: Model, ax: Axes | None = None) -> Axes:
    """The conditions that each level's plans bring about. Those that are new stand out."""
    if not model.outings:
        raise ClasmError("This model's levels did not gather their own steps; `--explore` does.")
    ax, levels = axes(ax), np.arange(1, len(model.outings) + 1)
    names = list(dict.fromkeys(name for outing in model.outings for name in outing.reach))
    shown = names[-MOST_ROWS:]
    reached = np.array([[name in outing.reach for name in shown] for outing in model.outings], bool)
    new = reached & (reached.cumsum(axis=0) == 1)
    for cells, colour, name in ((new, COLOURS[1], "new"), (reached & ~new, COLOURS[-1], "kept")):
        at, rows = np.nonzero(cells)
        ax.scatter(levels[at], rows, 70, colour, marker="s", label=name)
    ax.set_yticks(range(len(shown)), map(label, shown), fontsize=8)
    part = f", last {len(shown)} of {len(names)}" * (len(shown) < len(names))
    ax.set(xlabel="level", ylabel=f"within reach{part}", xticks=levels)
    ax.set(xlim=(0.5, len(levels) + 0.5), ylim=(-0.6, len(shown) + 0.6))
    ax.legend(frameon=False, fontsize=8, ncols=2, loc="upper left")
    plain(ax)
    return ax
