"""Figures of a neural schema network."""

import copy

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from clasm.base.literals import literal_count
from clasm.core.tracking import states
from clasm.data.experience import Experience
from clasm.data.sensors import UNKNOWN
from clasm.learners.marginal.tables import NONE
from clasm.learners.neural.mechanism import NeuralMechanism
from clasm.report.style import COLOURS, label, panels

MOST_SCHEMAS = 30
MOST_ITEMS = 40


def draw_network(mechanism: NeuralMechanism) -> Figure:
    """The most used reliable schemas, between the items of their contexts and of their results."""
    network, vocabulary, table = mechanism.network, mechanism.vocabulary, mechanism.tables.schemas
    slots = network.slots[network.actions < len(vocabulary.primitive_actions)]
    use = table["successes"][slots] * (table["successes"][slots] > 9 * table["failures"][slots])
    use *= table["target"][slots] % 2 * (table["target"][slots] < literal_count(mechanism.width))
    best = slots[np.argsort(-use, kind="stable")[: min(MOST_SCHEMAS, np.count_nonzero(use))]]
    schemas = sorted(map(mechanism.schema, best.tolist()), key=lambda schema: schema.result)
    figure, (ax,) = panels(1, 1, 9, 8)
    heights = np.linspace(1, 0, len(schemas))
    box = {"boxstyle": "round", "fc": "#DDEBF7", "ec": "none"}
    for schema, height in zip(schemas, heights, strict=True):
        ax.text(1, height, label(schema.action), ha="center", va="center", size=8, bbox=box)
    for x, side, align in ((0, "context", "right"), (2, "result", "left")):
        links = [(c, y) for s, y in zip(schemas, heights, strict=True) for c in getattr(s, side)]
        # Each item sits near the schemas that it is linked to.
        middles = {c.item: np.mean([y for o, y in links if o.item == c.item]) for c, _ in links}
        places = dict(
            zip(
                sorted(middles, key=middles.__getitem__),
                np.linspace(0, 1, len(middles)),
                strict=True,
            )
        )
        lines = [((x, places[c.item]), (0.88 + 0.12 * x, y)) for c, y in links]
        colours = [COLOURS[not c.on] for c, _ in links]
        ax.add_collection(LineCollection(lines, colors=colours, linewidths=0.8))
        for item, y in places.items():
            ax.text(x + 0.03 * (x - 1), y, label(item), ha=align, va="center", size=8)
    for x, title in enumerate(("context items", "schemas, by action", "result items")):
        ax.text(x, 1.05, title, ha="center", weight="bold")
    ax.text(1, -0.06, "blue links: On; orange links: Off", ha="center", size=9)
    ax.set(xlim=(-0.35, 2.35), ylim=(-0.08, 1.08))
    ax.set_axis_off()
    return figure


def draw_spotlight(mechanism: NeuralMechanism, steps: Experience) -> Figure:
    """Which items are in the spotlight as the network follows some steps, and how many schemas."""
    vocabulary = mechanism.vocabulary
    steps = steps.aligned(vocabulary.sensors, vocabulary.primitive_actions)
    spare = ((0, 0), (0, mechanism.width - len(vocabulary.items)))
    before, after = (np.pad(s, spare, constant_values=UNKNOWN) for s in states(vocabulary, steps))
    tables = mechanism.tables  # cycles make links, so they run on a copy of those
    scratch = tables._replace(
        links=tables.links[: tables.total("used")].copy(), results=tables.results.copy()
    )
    mechanism, lit = copy.deepcopy(mechanism, {id(tables): scratch}), []
    for step, action in enumerate(steps.actions.tolist()):
        if steps.starts[step]:
            mechanism.perceive(before[step], NONE)
        mechanism.perceive(after[step], action)
        lit.append(mechanism.nodes.attention * mechanism.nodes.spotlit)
    attention = np.array(lit).T
    items = np.flatnonzero(attention[: len(vocabulary.items)].any(axis=1))[:MOST_ITEMS]
    figure = Figure(figsize=(10, 2.5 + 0.2 * len(items)), layout="constrained")
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[max(4, len(items)), 6])
    image = top.imshow(attention[items], "Blues", aspect="auto", interpolation="none")
    figure.colorbar(image, ax=top, label="share of attention, in the spotlight")
    top.set_yticks(range(len(items)), [label(vocabulary.items[item]) for item in items], fontsize=8)
    bottom.bar(range(len(steps)), np.count_nonzero(attention[mechanism.first :], axis=0))
    bottom.set(xlabel="step", ylabel="schemas in\nthe spotlight")
    return figure
