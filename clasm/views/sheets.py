"""What each node of a map stands for, in a few words. The page and the figure both draw this."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from clasm.core.schema import Schema
from clasm.core.terms import Condition, Phrase
from clasm.run.maps import ActionMap
from clasm.run.record import Record
from clasm.views.colours import hue

WORDS = 2  # for each half of a node
HOLDS, CHANGES, MOVES = 0.75, 0.5, 0.1  # weights: a context's, an item's result, a number's
STANDS_OUT = 0.15  # from the map's mean: what all nodes share tells nothing of one


class Caption(NamedTuple):
    before: list[str]
    after: list[str]
    colour: str  # shared by the nodes with the same first change; none for no change


def captions(model: Record, found: ActionMap) -> list[Caption]:
    """For each node, row by row: what sets its context apart, and its greatest changes."""
    before, after = _amounts(model, found) if is_numeric(model, found) else _items(model, found)
    weights = Counter[str]()
    for changes, hits in zip(after, found.hits.ravel().tolist(), strict=True):
        weights.update(dict.fromkeys(changes[:1], hits))
    colours = {change: hue(at) for at, (change, _) in enumerate(weights.most_common())}
    return [
        Caption(was, now, colours[now[0]] if now else "")
        for was, now in zip(before, after, strict=True)
    ]


def halves(found: ActionMap) -> np.ndarray:
    """Context and result x nodes x items."""
    return found.weights.astype(np.float32).reshape(found.hits.size, 2, -1).swapaxes(0, 1)


def is_numeric(model: Record, found: ActionMap) -> bool:
    """Whether its weights are scaled numbers, and not items."""
    return not model.vocabulary.numbers.keys().isdisjoint(found.items)


def title(found: ActionMap) -> str:
    return f"{found.action}, level {found.level}" + f", over {found.frame}" * bool(found.frame)


def sources(model: Record) -> dict[int, tuple[ActionMap, tuple[int, ...]]]:
    """By the identity of each schema or origin that was read off a map: that map, and the nodes."""
    maps = {(m.action, m.level, m.frame): m for m in model.maps}
    numeric = {(m.action, m.level): m for m in model.maps if is_numeric(model, m)}

    def home(schema: Schema) -> ActionMap | None:
        action, level = schema.action, schema.level
        if numeric and any(
            condition.term.name in model.vocabulary.numbers for condition in schema.result
        ):
            return numeric.get((action, level))
        # The map of an action at a place goes by the action's bare name.
        verb = action.term.name if isinstance(action, Phrase) else action
        return maps.get((action, level, schema.frame)) or maps.get((verb, level, schema.frame))

    read = {id(one): one for s in model.schemas for one in s.origins or (s,) if one.nodes}
    return {key: (found, one.nodes) for key, one in read.items() if (found := home(one))}


def harvested(model: Record, found: ActionMap) -> list[int]:
    """The nodes of a map that schemas came from."""
    own = (nodes for home, nodes in sources(model).values() if home is found)
    return sorted({node for nodes in own for node in nodes})


def _items(model: Record, found: ActionMap) -> tuple[list[list[str]], list[list[str]]]:
    (context, result), names = halves(found), model.items_in(found)
    # A sensor's value says which of its other items are Off.
    said = (Condition(name, True) for name in names)
    binary = np.array([c.value is None or c.relation == "<" for c in said])
    unusual = context - np.average(context, axis=0, weights=found.hits.ravel() + 1e-9)
    on, off = context > HOLDS, (context < 1 - HOLDS) & binary
    # What then changes says most about where a node stands.
    telling = (on | off) * (abs(unusual) > STANDS_OUT) * (abs(unusual) + abs(result)).round(1)
    changes = 2 * (result > CHANGES) + (result < -CHANGES) * binary
    # Of items that go together, those of the first sensors are named, so that nodes agree.
    order = 1 - np.arange(len(names)) / (100 * len(names))

    def named(scores: np.ndarray, values: np.ndarray) -> list[list[str]]:
        return [
            [str(Condition(names[item], bool(own[item]))) for item in best]
            for best, own in zip(_greatest(scores * order), values, strict=True)
        ]

    return named(telling, on), named(changes, result > 0)


def _amounts(model: Record, found: ActionMap) -> tuple[list[list[str]], list[list[str]]]:
    context, result = halves(found)
    scales = (model.vocabulary.numbers.get(name) for name in found.items)
    low, high = np.transpose([s.scale[:2] if s and s.scale else (0, 1) for s in scales])
    spread = np.broadcast_to(context.std(axis=0) + 1e-9, context.shape)
    before = [
        [f"{found.items[at]}≈{values[at]:.3g}" for at in own]
        for own, values in zip(_greatest(spread), low + context * (high - low), strict=True)
    ]
    return before, [
        [f"{found.items[at]} {'rises' if weights[at] > 0 else 'falls'}" for at in own]
        for own, weights in zip(_greatest(abs(result) * (abs(result) > MOVES)), result, strict=True)
    ]


def _greatest(scores: np.ndarray) -> list[list[int]]:
    """For each row, the places of its best few that are above 0."""
    scores, rows, found = scores.copy(), np.arange(len(scores)), []
    for _ in range(WORDS):
        best = scores.argmax(axis=1)
        found.append(np.where(scores[rows, best] > 0, best, -1))
        scores[rows, best] = 0
    return [[place for place in own if place >= 0] for own in np.transpose(found).tolist()]
