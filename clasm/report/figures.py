"""The figures of a run folder."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from clasm.base.errors import ClasmError
from clasm.core.synthetic import GradedItem
from clasm.model.model import Model
from clasm.report import groups, level_figure, numbers, plots
from clasm.report.sheets import node_sheet
from clasm.report.style import any_script, hide, label, panels, save_figure
from clasm.run.maps import ActionMap
from clasm.run.scores import Insight
from clasm.views.meanings import every_meaning

MOST_MAPS = {1: 10, 2: 2}  # by level; the rest are drawn on request
MOST_FRAMED = 2  # maps in a frame, of actions that have a ground map too
MOST_SHEETS = 2  # each is slow to draw, and the page has them all
MOST_NUMBERS = 8  # the rest are drawn on request
EVERY = slice(None)


def save_figures(
    model: Model,
    folder: Path,
    suffix: str = "png",
    action: str | None = None,
    item: str | None = None,
    level: int | None = None,
    part: slice = EVERY,
) -> list[Path]:
    """Draw a run's figures, or those of one action, item or level, or a `part` of that list."""
    chosen = list(_figures(model, action, item, level))[part]
    with any_script():
        return [save_figure(draw(), folder / f"{name}.{suffix}") for name, draw in chosen]


def _figures(
    model: Model, action: str | None, item: str | None, level: int | None
) -> Iterator[tuple[str, Callable[[], Figure]]]:
    """Each one's name, and how to draw it."""
    maps = _chosen_maps(model, action, level)
    first = [m for m in maps if m.level == maps[0].level and m is model.map(m.action, m.level)]
    if item in numbers.drawable(model):
        yield _number_name(model, str(item)), partial(_number, model, str(item))
        first = [m for m in first if item in model.items_in(m)]
    if first:
        items = model.items_in(first[0])
        results = np.split(first[0].weights.astype(float), 2, axis=-1)[1]
        shown = items[np.abs(results).sum(axis=(0, 1)).argmax()] if item is None else item
        if shown not in items:
            raise ClasmError(f"The maps of level {first[0].level} have no item named {item!r}.")
        name = f"plane-{_stem(model, first[0])}-{slug(shown, items)}"
        yield name, partial(_plane, model, first[0], shown)
    if item is not None:
        return
    for found in maps:
        yield f"weights-{_stem(model, found)}", partial(_weights, model, found)
    for found in maps if action or level else maps[:MOST_SHEETS]:
        yield f"sheet-{_stem(model, found)}", partial(_sheet, model, found)
    if maps:
        which = _stem(model, first[0]) if action else f"level{first[0].level}"
        yield f"nodes-{which}", partial(_nodes, model, first)
    if action is not None or level is not None:
        return
    for name in numbers.drawable(model)[:MOST_NUMBERS]:
        yield _number_name(model, name), partial(_number, model, name)
    if maps:
        yield "stability", partial(_stability, model)
    if model.insight and model.insight.values:
        yield "synthetic-items", partial(_timeline, model, model.insight)
    for number, group in enumerate(model.vocabulary.graded.values(), start=1):
        yield f"group-{number}", partial(_group, model, group)
    yield "growth", partial(_growth, model)


def _chosen_maps(model: Model, action: str | None, level: int | None) -> list[ActionMap]:
    """The map asked for, or those of the actions taken most, primitive ones first."""
    if action is not None:
        first = min((found.level for found in model.maps if found.action == action), default=1)
        asked = model.map(action, level or first)
        return [
            asked,
            *(
                m
                for m in model.maps
                if (m.action, m.level) == (action, asked.level) and m is not asked
            ),
        ]
    chosen = []
    for number, most in ({level: MOST_MAPS[1]} if level else MOST_MAPS).items():
        maps = [found for found in model.maps if found.level == number]
        if level and not maps:
            raise ClasmError(f"The run has no maps at level {level}.")
        ranked = sorted(maps, key=lambda m: (m.action in model.vocabulary.goals, -m.hits.sum()))
        main = [found for found in ranked if found is model.map(found.action, number)][:most]
        framed = [found for found in maps if found.frame and found not in main]
        chosen += [found for found in maps if found in main] + framed[:MOST_FRAMED]
    return chosen


def _weights(model: Model, found: ActionMap) -> Figure:
    figure = Figure(figsize=(11, 7))
    # An automatic layout would draw every label several times over.
    longest = max(len(label(name)) for name in model.items_in(found))
    bottom = 0.07 + 0.0095 * longest
    ax = figure.add_axes((0.06, bottom, 0.92, 0.87 - bottom))
    plots.weight_map(model, found.action, found.level, ax, found.frame)
    return figure


def _sheet(model: Model, found: ActionMap) -> Figure:
    figure = Figure(figsize=(11, 8))
    ax = figure.add_axes((0.03, 0.05, 0.96, 0.89))
    node_sheet(model, found.action, found.level, ax, found.frame)
    return figure


def _plane(model: Model, found: ActionMap, item: str) -> Figure:
    figure, many = panels(1, 2, 3.6, 3.2)
    for half, ax in zip(("context", "result"), many, strict=True):
        plots.item_plane(model, found.action, item, found.level, half, ax)
    return figure


def _number_name(model: Model, name: str) -> str:
    return f"number-{slug(name, tuple(model.vocabulary.numbers))}"


def _number(model: Model, name: str) -> Figure:
    figure, (ax,) = panels(1, 1, 8, 5.5)
    numbers.pieces(model, name, ax)
    return figure


def _stability(model: Model) -> Figure:
    figure, (left, right) = panels(1, 2)
    plots.stability(model, "errors", left)
    plots.stability(model, "drifts", right)
    return figure


def _timeline(model: Model, insight: Insight) -> Figure:
    rows = len(insight.values) + min(plots.MOST_STATES, len(set(insight.truth)))
    figure, (ax,) = panels(1, 1, 13, 1.2 + 0.22 * rows)
    plots.timeline(insight, ax, every_meaning(model))
    return figure


def _group(model: Model, group: list[GradedItem]) -> Figure:
    figure, (ax,) = panels(1, 1, *[min(12, 4 + len(group) ** 0.5)] * 2)
    groups.machine(model, group, ax)
    return figure


def _growth(model: Model) -> Figure:
    figure, many = panels(1, 1 + bool(model.held_back) + bool(model.outings))
    plots.growth(model, many[0])
    if model.held_back:
        plots.errors(model, many[1])
    if model.outings:
        level_figure.reach(model, many[-1])
    return figure


def _nodes(model: Model, maps: list[ActionMap]) -> Figure:
    columns = min(3, len(maps))
    figure, many = panels(-(-len(maps) // columns), 2 * columns, 2.3, 2.0)
    figure.set_layout_engine(None)
    figure.subplots_adjust(
        0.02, 0.03, 0.9 + 0.02 * columns, 1 - 0.35 / figure.get_figheight(), 0.4, 0.2
    )
    for found, left, right in zip(maps, many[::2], many[1::2], strict=False):
        plots.u_matrix(model, found.action, found.level, left)
        plots.hit_counts(model, found.action, found.level, right)
    hide(many[2 * len(maps) :])
    return figure


def _stem(model: Model, found: ActionMap) -> str:
    actions = (*model.vocabulary.actions, *(other.action for other in model.maps))
    frames = tuple(dict.fromkeys(other.frame for other in model.maps))
    over = "" if found is model.map(found.action, found.level) else f"-{slug(found.frame, frames)}"
    return f"level{found.level}-{slug(found.action, actions)}{over}"


def slug(name: str, among: tuple[str, ...]) -> str:
    """A safe part of a file name. A name that had to be changed gets its number, to stay unique."""
    safe = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:40]
    return safe if safe == name else f"{safe}.{among.index(name)}".lstrip(".")
