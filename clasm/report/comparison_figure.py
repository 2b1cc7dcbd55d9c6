"""A comparison as a figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clasm.report.comparison import MEASURES, Comparison
from clasm.report.matching import KINDS
from clasm.report.style import COLOURS, bars, label, plain

DRAWN = ("wrong_items", "schemas", "stepping_stones", "conditions", "seconds", "peak_megabytes")


def draw_comparison(comparison: Comparison) -> Figure:
    heights = [0.9 + 0.3 * len(comparison.runs)] * 2 + [1 + 0.3 * len(comparison.matches)]
    figure = Figure(figsize=(11, sum(heights)), layout="constrained")
    seen = ", which is the training log" * bool(comparison.warning)
    figure.suptitle(f"On {label(comparison.basis, 80)}{seen}")
    grid = figure.add_gridspec(3, 3, height_ratios=heights)
    for place, measure in enumerate(DRAWN):
        values = {name: run[measure] or 0 for name, run in comparison.runs.items()}
        bars(figure.add_subplot(grid[place]), values, MEASURES[measure])
    _matches(figure.add_subfigure(grid[2, :]).subplots(), comparison)
    return figure


def _matches(ax: Axes, comparison: Comparison) -> None:
    names = [f"{label(mine)} against {label(theirs)}" for mine, theirs in comparison.matches]
    counts = np.array([list(comparison.counts(pair).values()) for pair in comparison.matches])
    shares = 100 * counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    colours = ("#08519C", "#6BAED6", COLOURS[2], COLOURS[4], "#CCCCCC")
    for kind, share, end, colour in zip(KINDS, shares.T, shares.cumsum(1).T, colours, strict=True):
        ax.barh(range(len(names)), share, left=end - share, label=kind, color=colour)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="percent of the first run's claims", xlim=(0, 100))
    ax.invert_yaxis()
    ax.legend(ncols=len(KINDS), loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    plain(ax)
