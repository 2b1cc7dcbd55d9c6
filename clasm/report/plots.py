"""Plots of maps and levels. Each takes matplotlib axes, or makes them, and returns them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from clasm.base.errors import ClasmError
from clasm.model.model import Model
from clasm.report.style import COLOURS, axes, label, plain
from clasm.run.scores import Insight
from clasm.views.sheets import harvested

MOST_COLUMNS = 32  # items drawn in each half of a weight map
MOST_ROWS = 150  # nodes drawn in a weight map
LONGEST_MEANING = 90  # characters
MOST_STATES = 24  # true states drawn in a timeline
MOST_CURVES = 40  # maps drawn for each level


def weight_map(
    model: Model, action: str, level: int = 1, ax: Axes | None = None, frame: str | None = None
) -> Axes:
    """A row for each node: context weights, then result weights. Dots mark harvested nodes."""
    ax, found = axes(ax, 11, 7), model.map(action, level, frame)
    side, hits = len(found.hits), found.hits.ravel()
    nodes = np.sort(np.argsort(-hits, kind="stable")[:MOST_ROWS])
    context, result = np.split(found.weights.reshape(side * side, -1)[nodes].astype(float), 2, 1)
    share = hits[nodes] / hits[nodes].sum()
    spread = share @ (context - share @ context) ** 2
    left, right = _telling(context, spread), _telling(result, share @ np.abs(result))
    gap = max(0.3, (len(left) + len(right)) / 50)
    edges = [(-0.5, len(left) - 0.5), (len(left) + gap - 0.5, len(left) + len(right) + gap - 0.5)]
    halves = (
        (context[:, left], "Greys", 0, "context: Off 0, On 1"),
        (result[:, right], "RdBu", -1, "result: turns Off -1, turns On +1"),
    )
    for (weights, colours, low, name), (start, stop), x in zip(
        halves, edges, (0, 0.6), strict=True
    ):
        extent = (start, stop, len(nodes) - 0.5, -0.5)
        image = ax.imshow(
            weights, colours, vmin=low, vmax=1, extent=extent, aspect="auto", interpolation="none"
        )
        ax.plot([start, stop, stop, start, start], np.array(extent)[[2, 2, 3, 3, 2]], "k", lw=0.6)
        bar = ax.figure.colorbar(image, ax.inset_axes((x, 1.045, 0.4, 0.015)), location="top")
        bar.set_ticks([low, 1])
        bar.ax.tick_params(labelsize=8, top=False, labeltop=False, labelbottom=True, pad=0)
        bar.ax.set_xlabel(name, fontsize=10, labelpad=4)
    marked = np.flatnonzero(np.isin(nodes, harvested(model, found)))
    ax.plot(np.full(len(marked), -0.5 - gap / 2), marked, "o", ms=2.5, color=COLOURS[1])
    ax.set(xlim=(-0.5 - gap, edges[1][1] + gap / 10), ylim=(len(nodes), -1))
    names = [label(model.items_in(found)[item]) for item in (*left, *right)]
    places = [*range(len(left)), *(np.arange(len(right)) + len(left) + gap)]
    ax.set_xticks(places, names, rotation=90, fontsize=8)
    rows = range(0, len(nodes), max(1, len(nodes) // 10))
    ax.set_yticks(rows, [f"{nodes[row] // side},{nodes[row] % side}" for row in rows], fontsize=8)
    ax.set_ylabel("node (row, column); a dot marks a source of schemas")
    ax.spines[:].set_visible(False)
    if context.shape[1] > MOST_COLUMNS:
        ax.set_xlabel(f"the items that vary or change most, of {context.shape[1]:,}")
    over = f", over {label(found.frame, 60)}" if found.frame else ""
    ax.set_title(f"{label(action, 60)}, level {level}{over}", y=1.1, fontweight="bold")
    return ax


def u_matrix(model: Model, action: str, level: int = 1, ax: Axes | None = None) -> Axes:
    """Each node's mean distance to its neighbours, scaled to at most 1. Ridges part clusters."""
    som = model.map(action, level).to_minisom()
    distances = som.distance_map(scaling="mean") if len(som.get_weights()) > 1 else np.zeros((1, 1))
    return _grid(ax, distances, action, "U-matrix", cmap="bone_r", vmin=0, vmax=1)


def hit_counts(model: Model, action: str, level: int = 1, ax: Axes | None = None) -> Axes:
    """How many steps each node won; white for none."""
    hits = model.map(action, level).hits
    norm = LogNorm(1, max(10, hits.max()))
    return _grid(ax, np.ma.masked_equal(hits, 0), action, "hits", cmap="viridis", norm=norm)


def item_plane(
    model: Model,
    action: str,
    item: str,
    level: int = 1,
    half: str = "context",
    ax: Axes | None = None,
) -> Axes:
    """One item's weight across a map, in its "context" or "result" half."""
    context, result = np.split(model.map(action, level).weights.astype(float), 2, axis=-1)
    items = model.items_in(model.map(action, level))
    if item not in items:
        raise ClasmError(f"The maps of level {level} have no item named {item!r}.")
    if half not in ("context", "result"):
        raise ClasmError('half must be "context" or "result".')
    weights, colours, low = (context, "Greys", 0) if half == "context" else (result, "RdBu", -1)
    plane = weights[..., items.index(item)]
    return _grid(ax, plane, action, f"{label(item)} in the {half}", cmap=colours, vmin=low, vmax=1)


def stability(model: Model, measure: str = "errors", ax: Axes | None = None) -> Axes:
    """A curve for each map: its quantization "errors" or harvest "drifts", epoch by epoch."""
    ax = axes(ax)
    for level in range(model.levels, 0, -1):
        trainings = [found.stability for found in model.maps if found.level == level]
        drawn = trainings[:: max(1, len(trainings) // MOST_CURVES)]
        curves = [list(enumerate(getattr(training, measure), start=1)) for training in drawn]
        colour = COLOURS[(level - 1) % len(COLOURS)]
        stable = sum(training.stable for training in trainings)
        name = f"level {level}: {stable} of {len(trainings)} stable"
        alpha = 0.9 if len(drawn) < 15 else 0.3
        ax.add_collection(LineCollection(curves, colors=colour, alpha=alpha, linewidths=1))
        ax.plot([], [], color=colour, label=name)
    ax.autoscale()
    names = {"errors": "quantization error", "drifts": "share of the harvest that changed"}
    ax.set(xlabel="epoch", ylabel=names[measure], ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, fontsize=8, reverse=True)
    plain(ax)
    return ax


def growth(model: Model, ax: Axes | None = None) -> Axes:
    """What each level added."""
    ax, levels = axes(ax), np.arange(1, model.levels + 1)
    kinds = {
        "schemas": [schema.level for schema in model.as_made()],
        "synthetic items": [item.level for item in model.synthetic_items],
        "composite actions": [action.level for action in model.composite_actions],
    }
    for place, (name, made) in enumerate(kinds.items()):
        heights = [made.count(level) for level in levels.tolist()]
        bars = ax.bar(levels + (place - 1) * 0.28, heights, 0.26, label=name, color=COLOURS[place])
        ax.bar_label(bars, fontsize=7, fmt="{:,.0f}")
    ax.margins(y=0.3)
    ax.set(xlabel="level", ylabel="added", xticks=levels)
    ax.legend(frameon=False, fontsize=8)
    plain(ax)
    return ax


def errors(model: Model, ax: Axes | None = None) -> Axes:
    """The error on held-back steps after each level, beside that of predicting no change."""
    if not model.held_back:
        raise ClasmError("This model has no held-back errors; `clasm learn` measures them.")
    ax = axes(ax)
    heights = [model.held_back[0].no_change_wrong_items, *(s.wrong_items for s in model.held_back)]
    names = ["no\nchange", *map(str, range(1, len(heights)))]
    colours = [COLOURS[-1]] + [COLOURS[0]] * len(model.held_back)
    ax.bar_label(ax.bar(names, heights, 0.6, color=colours), fmt="%.3f", fontsize=8)
    ax.set(xlabel="level", ylabel="wrong items a held-back step")
    plain(ax)
    return ax


def timeline(
    insight: Insight, ax: Axes | None = None, meanings: dict[str, str] | None = None
) -> Axes:
    """Synthetic items' values step by step, above the true hidden state if the world reports it."""
    states = sorted(set(insight.truth), key=insight.truth.index)[:MOST_STATES]
    ax = axes(ax, 10, 1.2 + 0.22 * (len(insight.values) + len(states)))
    values = np.array(list(insight.values.values()))
    image = ax.imshow(values, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    bar = ax.figure.colorbar(image, ax.inset_axes((1.01, 0, 0.012, 1)), ticks=[0, 0.5, 1])
    bar.set_ticklabels(["Off", "Unknown", "On"])
    rows: list[float] = list(range(len(values)))
    if states:
        truth = np.array(insight.truth) == np.array(states)[:, None]
        # Each true state goes in the order of the item that follows it most closely.
        order = np.argsort(
            (truth @ (values - values.mean(1, keepdims=True)).T).argmax(1), kind="stable"
        )
        states, top = [states[at] for at in order], len(values)
        extent = (-0.5, values.shape[1] - 0.5, top + len(states), top)
        ax.imshow(
            truth[order],
            "Oranges",
            vmin=0,
            vmax=1.4,
            aspect="auto",
            extent=extent,
            interpolation="none",
        )
        rows += [top + 0.5 + row for row in range(len(states))]
    said = {
        name: label(f"{name} {text}", LONGEST_MEANING) for name, text in (meanings or {}).items()
    }
    names = [*insight.values, *(f"true: {state}" for state in states)]
    ax.set_yticks(rows, [said.get(name, label(name)) for name in names], fontsize=8)
    ax.set(xlabel="step", ylim=(rows[-1] + 0.5, -0.5))
    return ax


def _telling(weights: np.ndarray, interest: np.ndarray) -> np.ndarray:
    """The most interesting columns. Near copies of another are drawn only if room is left."""
    distinct: list[int] = []
    ranked = np.argsort(-interest, kind="stable").tolist()
    for column in ranked[: 10 * MOST_COLUMNS]:
        differences = np.abs(weights[:, distinct] - weights[:, [column]]).sum(axis=0)
        if (differences > 0.25 * np.abs(weights[:, column]).sum()).all():
            distinct.append(column)
    return np.sort(list(dict.fromkeys([*distinct, *ranked]))[:MOST_COLUMNS])


def _grid(ax: Axes | None, values: np.ndarray, action: str, what: str, **options: object) -> Axes:
    ax = axes(ax)
    image = ax.imshow(values, **options)  # type: ignore[arg-type]
    ax.figure.colorbar(image, ax.inset_axes((1.04, 0, 0.05, 1))).ax.tick_params(labelsize=7)
    ax.set(xticks=[], yticks=[])
    ax.set_title(f"{label(action)}: {what}", fontsize=9, y=1)  # y spares measuring the ticks
    return ax
