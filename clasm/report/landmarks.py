"""Drescher's landmark schemas in the microworld, and whether a model has found them."""

from itertools import product

import numpy as np

from clasm.core.schema import RELIABLE, Schema
from clasm.core.terms import Condition
from clasm.core.trials import recount
from clasm.data.experience import Experience
from clasm.model.model import Model
from clasm.worlds.microworld import ACTIONS, ITEMS, SIDES

EXTRA_CONDITIONS = 2
SHIFT_SEEN = 20
SHIFT_PREDICTED = 0.95


def applies(model: Model) -> bool:
    vocabulary = model.vocabulary
    return set(ITEMS) <= set(vocabulary.items) and set(ACTIONS) <= set(vocabulary.actions)


def landmarks(model: Model, fresh: Experience) -> dict[str, tuple[int, int]]:
    """For each family, how many of its landmarks the model has, and how many there are."""
    families = {
        "grasping": [_schema(None, "grasp", "hcl")],
        "hand moves": _moves("hp", "hand", range(1, 4), 1),
        "glance moves": _moves("vp", "eye", range(1, 4), 1),
        "hand to mouth": [_schema("hp22", "handb", "taste1")],
    }
    wanted = [landmark for family in families.values() for landmark in family]
    candidates = [
        s for s in model.ground().schemas if any(_states(s, landmark) for landmark in wanted)
    ]
    held = [s for s in recount(candidates, model.vocabulary, fresh) if s.reliability >= RELIABLE]
    found = {
        name: (sum(any(_states(s, landmark) for s in held) for landmark in family), len(family))
        for name, family in families.items()
    }
    return found | {"visual shifts": _shifts(model, fresh)}


def _states(schema: Schema, landmark: Schema) -> bool:
    return (
        schema.action == landmark.action
        and len(schema.context) <= len(landmark.context) + EXTRA_CONDITIONS
        and landmark.result[0] in schema.result
        and set(landmark.context) <= set(schema.context)
    )


def _shifts(model: Model, fresh: Experience) -> tuple[int, int]:
    """Most shifts are unreliable as written, so one counts when the model predicts it."""
    fresh = fresh.aligned(model.vocabulary.sensors, model.vocabulary.primitive_actions)
    predicted = model.predict(fresh)
    hits = []
    for shift in _moves("vf", "eye", range(5), -1):
        source, target = (fresh.items.index(side[0].item) for side in (shift.context, shift.result))
        taken = np.array(fresh.action_names)[fresh.actions] == shift.action
        appears = (fresh.before[:, target] == 0) & (fresh.after[:, target] == 1)
        occurs = taken & (fresh.before[:, source] == 1) & appears
        if occurs.sum() >= SHIFT_SEEN:
            hits.append(predicted[shift.result[0].item][occurs].mean() >= SHIFT_PREDICTED)
    return int(sum(hits)), len(hits)


def _moves(item: str, part: str, places: range, sign: int) -> list[Schema]:
    return [
        _schema(f"{item}{x}{y}", part + side, f"{item}{x + sign * across}{y + sign * up}")
        for x, y, (side, (across, up)) in product(places, places, SIDES.items())
        if x + sign * across in places and y + sign * up in places
    ]


def _schema(context: str | None, action: str, result: str) -> Schema:
    return Schema(
        (Condition(context, True),) if context else (), action, (Condition(result, True),)
    )
