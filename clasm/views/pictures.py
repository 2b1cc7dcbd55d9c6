"""A map's nodes as small pictures of a family of places, before and after."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from clasm.run.maps import ActionMap
from clasm.run.record import Record
from clasm.views.colours import COLOURS
from clasm.views.sheets import halves, is_numeric

PAINTS = COLOURS[:6]  # black and grey would be lost on one background or the other
EMPTY = (128, 128, 128, 45)
FULL = 0.85  # the weight from which a place has its full colour
WIDEST = 32  # places; more would be specks
CHANGES = 0.5  # some node's weight must reach this, for a family to be worth drawing
NEARLY = 0.75  # of the most change: enough for an earlier family, which the captions name
IN_FRAME = re.compile(r"(.+?)\((.*)\)(=.*)?")
OFFSET = re.compile(r"\?[xy]([+-]\d+)?")

Layers = dict[str, dict[tuple[int, ...], int]]  # for each family or value, its item at each place


class Pictures(NamedTuple):
    pixels: np.ndarray  # nodes x rows x columns x RGBA: before, a clear column, and after
    legend: dict[str, str]  # each layer's colour


def pictures(model: Record, found: ActionMap) -> Pictures | None:
    """Of the grid that changes most. Its first index runs to the right, and its second upwards."""
    context, result = halves(found)
    moved, grids = np.abs(result), defaultdict[frozenset, Layers](dict)
    for name, items in (_in_frame if found.items else _on_ground)(model, found).items():
        if np.ptp(list(items), axis=0).max() < WIDEST:
            grids[frozenset(items)][name] = items

    def change(layers: Layers) -> float:
        own = moved[:, [item for items in layers.values() for item in items.values()]]
        return float(found.hits.ravel() @ (own.max(axis=1) > CHANGES))

    changes = list(map(change, grids.values()))
    if not any(changes) or is_numeric(model, found):
        return None
    layers = list(grids.values())[np.argmax(np.array(changes) >= NEARLY * max(changes))]
    cover = {name: (context[:, list(own.values())] > 0.5).mean() for name, own in layers.items()}
    active = sorted(layers, key=lambda name: -moved[:, list(layers[name].values())].sum())
    legend = dict(zip((name for name in active if cover[name]), PAINTS, strict=False))
    # What covers less is painted over what covers more.
    painted = {name: layers[name] for name in sorted(legend, key=lambda name: -cover[name])}
    if not painted:
        return None
    # In a frame, the places beyond the edge are Unknown, which is 0.5, and should get no paint.
    faintest = 0.55 if found.items else 0.1
    before, after = (
        _painted(painted, legend, ((state - faintest) / (FULL - faintest)).clip(0, 1))
        for state in (context, context + result)
    )
    return Pictures(np.concatenate([before, 0 * before[:, :, :1], after], axis=2), legend)


def _painted(layers: Layers, legend: dict[str, str], paint: np.ndarray) -> np.ndarray:
    places = list(next(iter(layers.values())))
    across, up = np.transpose([(*place, 0)[:2] for place in places])
    cells = np.tile(np.array(EMPTY, float), (len(paint), len(places), 1))
    for name, items in layers.items():
        colour = np.array([*bytes.fromhex(legend[name][1:]), 255])
        cells += paint[:, [items[place] for place in places], None] * (colour - cells)
    pixels = np.zeros((len(paint), np.ptp(up) + 1, np.ptp(across) + 1, 4), np.uint8)
    pixels[:, up.max() - up, across - across.min()] = cells.round()
    return pixels


def _on_ground(model: Record, found: ActionMap) -> Layers:
    vocabulary, layers = model.vocabulary, defaultdict[str, dict](dict)
    for family in (family for family in vocabulary.families if family.places):
        for arguments, name in vocabulary.members[family.name].items():
            place = tuple(a for at, a in enumerate(arguments) if at not in family.channels)
            channel = "".join(f"[{arguments[at]}]" for at in family.channels)
            for item in vocabulary.named[name].items * vocabulary.named[name].is_read:
                layer = family.name + channel + item.removeprefix(name)
                layers[layer][place] = vocabulary.place(item)
    return layers


def _in_frame(model: Record, found: ActionMap) -> Layers:
    """A map keeps only the text of its items, such as `cell(?x+1,?y)=wall`."""
    vocabulary, layers = model.vocabulary, defaultdict[str, dict](dict)
    families = {f.name for f in (*vocabulary.families, *vocabulary.action_families) if f.places}
    for at, item in enumerate(found.items):
        if (parts := IN_FRAME.fullmatch(item)) and parts[1] in families and ":=" not in item:
            place = tuple(int(offset or 0) for offset in OFFSET.findall(parts[2]))
            channel = "".join(f"[{a}]" for a in parts[2].split(",") if not OFFSET.fullmatch(a))
            if place:
                layers[parts[1] + channel + (parts[3] or "")][place] = at
    return layers
