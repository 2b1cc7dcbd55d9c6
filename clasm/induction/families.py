"""The families that a log's names propose, and those that its schemas bear out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clasm.base.errors import LIMITS, ClasmError
from clasm.core.families import Family
from clasm.core.objects import action_term
from clasm.core.schema import RELIABLE, Schema
from clasm.core.terms import Term
from clasm.core.vocabulary import Vocabulary
from clasm.data.effect_labels import find_effect_items
from clasm.data.experience import Experience
from clasm.data.facts import Trajectories
from clasm.data.sensors import OFF, ON, Sensor, item_names, item_slices
from clasm.induction.constants import SAMPLE_SIZE
from clasm.induction.grid_families import find_grid_families, propose_grid_families
from clasm.induction.grid_views import acts_on_cells, group_layers
from clasm.induction.object_families import Families, is_numbered, propose_object_families

ALL_FAMILIES = "all"


def list_grid_cells(experience: Experience, forbidden: Collection[str]) -> set[str]:
    """Return the discrete sensors of `experience` that lie on a plane: their values are codes.

    The families in `forbidden` are no planes.
    """
    sensors = {sensor.name: sensor for sensor in experience.senses if sensor.kind != "ranges"}
    if ALL_FAMILIES in forbidden or all(sensor.kind == "binary" for sensor in sensors.values()):
        return set()
    groups = group_layers(find_grid_families(sensors, {}, forbidden), sensors)
    layers = [layer for cells, group in groups.items() if len(cells[0]) > 1 for layer in group]
    return {sensor.name for layer in layers for sensor in layer.sensors.values()}


def propose_families(
    experience: Experience, declared: Mapping[str, Any], forbidden: Collection[str]
) -> tuple[tuple[Family, ...], tuple[Family, ...]]:
    """Return the families of the sensors of `experience`, and those of its actions.

    They include the `declared` ones, and none whose name is in `forbidden`.
    """
    if ALL_FAMILIES in forbidden:
        return (), ()
    sensors = {sensor.name: sensor for sensor in experience.senses if sensor.kind != "ranges"}
    is_declared = isinstance(experience, Trajectories)
    facts, verbs = propose_object_families(list(sensors), experience.action_names, is_declared)
    if not is_declared and not _are_numbers_objects(experience, facts, verbs):
        facts = {family: members for family, members in facts.items() if not is_numbered(members)}
        verbs = {family: members for family, members in verbs.items() if not is_numbered(members)}
    facts = {
        family: members
        for family, members in facts.items()
        if family.name not in forbidden
        and len({sensors[one].kind for one in members.values()}) == 1
    }
    if not is_declared and all(len(members) < 2 for members in facts.values()):
        facts = {}
    families = list(facts)
    if any(sensor.kind == "number" for sensor in sensors.values()):
        # The threshold `level_a<3` must not read as the level of an object `a<3`.
        families = [replace(one, argument=f"(?!.*[<=]){one.argument}") for one in families]
    action_families = [verb for verb in verbs if facts and verb.name not in forbidden]

    used_names = {name for members in facts.values() for name in members.values()}
    free_sensors = {name: sensor for name, sensor in sensors.items() if name not in used_names}
    grids = find_grid_families(
        free_sensors, declared, {*forbidden, *(one.name for one in families)}
    )
    cells: list[np.ndarray] = [np.array(one) for one in group_layers(grids, free_sensors)]
    used_names = {name for verb in action_families for name in verbs[verb].values()}
    free_actions = [name for name in experience.action_names if name not in used_names]
    for verb in propose_grid_families(free_actions):
        members: Mapping[Any, str] = verb.among(free_actions)
        is_allowed = verb.name not in {*forbidden, *(one.name for one in action_families)}
        if is_allowed and any(acts_on_cells(members, one) for one in cells):
            action_families.append(verb)
    return (*families, *grids), tuple(action_families)


def share_layer_values(experience: Experience, families: Sequence[Family]) -> Experience:
    """Return `experience` with each member of the grid `families` taking its layer's values."""
    shared: dict[str, Sensor] = {}
    for layers in group_layers(families, {one.name: one for one in experience.senses}).values():
        for layer in layers:
            if "categorical" in layer.kinds:
                template = Sensor("", "categorical", layer.values, declared=True)
                shared |= {
                    one.name: replace(template, name=one.name) for one in layer.sensors.values()
                }
    sensors = tuple(
        sensor if sensor.items == shared.get(sensor.name, sensor).items else shared[sensor.name]
        for sensor in experience.sensors
    )
    if sensors == experience.sensors:
        return experience
    if len(item_names(sensors)) > LIMITS["items"]:
        raise ClasmError(
            f"With all their values, the families {', '.join(one.name for one in families)} are "
            f"past the limit of {LIMITS['items']:,} items. Learn from a smaller world, or use "
            "--no-family."
        )
    widened = experience.aligned(sensors, experience.action_names)
    slices = zip(sensors, item_slices(sensors), item_slices(experience.sensors), strict=True)
    for sensor, items, old_items in slices:
        if sensor.kind == "number":  # keep the effects that the proposers assigned
            widened.after[:, items] = experience.after[:, old_items]
    return replace(widened, reading=experience.reading, positions=experience.positions)


def keep_used_families(vocabulary: Vocabulary, schemas: Sequence[Schema]) -> Vocabulary:
    """Return `vocabulary` without the families that `schemas` do not bear out.

    The layers of one grid stay together, and so do all families over objects.
    """
    general = [schema for schema in schemas if schema.has_variables]
    conditions = [one for schema in general for one in schema.context + schema.result]
    terms = [one.term for one in conditions] + [one.value for one in conditions]
    names = {term.name for term in terms if isinstance(term, Term) and term.arguments}
    verbs = {action_term(schema).name for schema in general}
    for layers in group_layers(vocabulary.families, vocabulary.named).values():
        if names & {layer.family.name for layer in layers}:
            names |= {layer.family.name for layer in layers}
    has_objects = vocabulary.signature is not None
    has_objects |= any(not one.places and one.name in names for one in vocabulary.families)
    has_objects |= any(not one.places and one.name in verbs for one in vocabulary.action_families)

    def keep_families(families: Sequence[Family], used: set[str]) -> tuple[Family, ...]:
        return tuple(one for one in families if (one.name in used if one.places else has_objects))

    return replace(
        vocabulary,
        families=keep_families(vocabulary.families, names),
        action_families=keep_families(vocabulary.action_families, verbs),
    )


def _are_numbers_objects(experience: Experience, facts: Families, verbs: Families) -> bool:
    """Return whether the numbered `facts` change only under the `verbs` that name their numbers.

    Otherwise an action reaches past its own numbers, which are then coordinates.
    """
    locations = {
        name: set(arguments)
        for members in facts.values()
        if is_numbered(members)
        for arguments, name in members.items()
    }
    if not locations:
        return True
    arguments = {name: set(one) for members in verbs.values() for one, name in members.items()}
    arities = {len(next(iter(members))) for members in facts.values() if is_numbered(members)}
    item_sensors = [sensor.name for sensor in experience.sensors for _ in sensor.items]
    sample = slice(None, None, max(1, len(experience) // SAMPLE_SIZE))
    is_changed = experience.before[sample] + experience.after[sample] == OFF + ON
    # Numbers may drift under every action, whether they belong to objects or to cells.
    steps, items = np.nonzero(is_changed & ~find_effect_items(experience.sensors))
    cases, counts = np.unique(
        [experience.actions[sample][steps], items], axis=1, return_counts=True
    )
    inside_count = 0
    total = 0
    for action, item, count in zip(*cases.tolist(), counts.tolist(), strict=True):
        if location := locations.get(item_sensors[item]):
            named = arguments.get(experience.action_names[action], set())
            # Facts of several arities are no grid, and may mention objects that a fact identifies.
            is_inside = bool(location & named) if len(arities) > 1 else location <= named
            inside_count += count * is_inside
            total += count
    return inside_count >= RELIABLE * total
