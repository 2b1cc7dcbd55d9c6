"""What some steps show: where each schema held or failed, and which conditions never meet."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from clasm.base.bits import pack_states, unpack
from clasm.core.schema import Schema
from clasm.core.trials import trials
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.data.sensors import ON
from clasm.model.readings import told
from clasm.run.examples import Apart, Case

CASES = 2  # of each kind, for a schema
MOST_READINGS = 400_000  # in all the steps that are shown
MOST_COMPARED = 1000  # conditions
EXPECTED = 5  # meetings that chance would have brought, for none to be no accident


def cases(
    schemas: Sequence[Schema], vocabulary: Vocabulary, steps: Experience
) -> dict[int, list[Case]]:
    """The first steps of each kind, by the listed schema of these ground ones, while room lasts."""
    found: dict[int, list[tuple[int, bool, int]]] = {id(schema.listed): [] for schema in schemas}
    for place, rows, _, won, tried in trials(schemas, vocabulary, steps):
        for held, marked in ((True, won), (False, tried & ~won)):
            if marked.any():
                first = rows[unpack(marked, len(rows))][:CASES].tolist()
                found[id(schemas[place].listed)] += [(row, held, place) for row in first]
    room = MOST_READINGS / (1 + 2 * np.count_nonzero(steps.before) / len(steps))
    kept, shown = {}, dict[int, None]()
    for key, own in found.items():
        if len(shown) < room:
            kept[key] = [c for way in (True, False) for c in _first(own, way)]
            shown |= dict.fromkeys(row for row, _, _ in kept[key])
    said = dict(zip(shown, told(vocabulary, steps, shown), strict=True))
    return {
        key: [Case(schemas[place], said[row], held) for row, held, place in own]
        for key, own in kept.items()
    }


def apart(schemas: Sequence[Schema], vocabulary: Vocabulary, steps: Experience) -> Apart:
    """Among the conditions that these ground schemas use most."""
    used = Counter(c for schema in schemas for c in schema.context + schema.result)
    places = {c: vocabulary.place(c.item) for c, _ in used.most_common()}
    sensed, outcomes = len(vocabulary.primitive_items), vocabulary.is_outcome
    conditions = [c for c, at in places.items() if at < sensed and not outcomes[at]][:MOST_COMPARED]
    sets = pack_states(steps.before)[vocabulary.literals(conditions)]
    counts = np.bitwise_count(sets).sum(axis=1)
    pairs = np.outer(counts, counts) >= EXPECTED * len(steps)
    for at, own in enumerate(sets):
        pairs[at, pairs[at]] = ~(sets[pairs[at]] & own).any(axis=1)
    # A short log meets few pairs of a large family, but shows that it has one thing in one place.
    ons = {c.item: at for at, c in enumerate(conditions) if c.on}
    for items in _kinds(vocabulary):
        if (steps.before[:, list(map(vocabulary.place, items))] == ON).sum(axis=1).max() == 1:
            own = [ons[item] for item in items if item in ons]
            pairs[np.ix_(own, own)] = ~np.eye(len(own), dtype=bool)
    return Apart(conditions, pairs)


def _first(found: list[tuple[int, bool, int]], held: bool) -> list[tuple[int, bool, int]]:
    """One for each step, though several instances may have been activated in it."""
    by_step = {case[0]: case for case in sorted(found) if case[1] == held}
    return list(by_step.values())[:CASES]


def _kinds(vocabulary: Vocabulary) -> list[list[str]]:
    """For each family of places and each of its values, the items."""
    kinds = defaultdict(list)
    for family in (family for family in vocabulary.families if family.places):
        for name in vocabulary.members[family.name].values():
            for item in vocabulary.named[name].items:
                kinds[family.name, item.removeprefix(name)].append(item)
    return list(kinds.values())
