"""Which sensors with few numeric values are amounts, and which are categories."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from clasm.data.experience import Experience
from clasm.data.sensors import FEW_CODES, Sensor
from clasm.induction.criterion import compute_log_likelihood_ratio, is_significant
from clasm.induction.effects.constants import MAX_OUTCOME_COUNT, MIN_COMPRESSION
from clasm.induction.effects.number_model import UNASSIGNED, NumberModel
from clasm.induction.effects.regression import is_whole
from clasm.induction.effects.table import NumericTable
from clasm.induction.object_families import propose_object_families


def is_compressed(table: NumericTable, index: int, model: NumberModel, value_count: int) -> bool:
    """Return whether few effects replace many rules about the `value_count` values of a number."""
    rules = {
        (
            region.actions,
            region.intervals.get(index) if len(region.intervals) == 1 else None,
            effect_index,
        )
        for region, effect_index, _ in model.get_changing_regions()
    }
    effects = model.effects[1:]
    if all(effect.sets and not any(f for _, f in effect.summands) for effect in effects):
        return False
    if value_count <= FEW_CODES and any(effect.spread for effect in model.effects):
        return False
    if _has_gaps(table, index, model):
        return False
    changed = np.flatnonzero(np.nan_to_num(model.target.changes))
    transitions = np.column_stack([table.actions, *table.readings[index]])[changed]
    return MIN_COMPRESSION * len(rules) < len(np.unique(transitions, axis=0))


def _has_gaps(table: NumericTable, index: int, model: NumberModel) -> bool:
    """Return whether an effect is significantly absent at single values between its usual ones.

    No threshold describes that: the values are ids, such as the numbered cells of a maze.
    """
    rows = np.flatnonzero(model.assignments != UNASSIGNED)
    values, positions = np.unique(table.inputs[rows, index], return_inverse=True)
    counts = np.zeros((len(values), len(model.effects)), np.int64)
    np.add.at(counts, (positions, model.assignments[rows]), 1)
    totals = counts.sum(axis=1)
    is_gap = (counts[1:-1] == 0) & (counts[:-2] > 0) & (counts[2:] > 0)
    is_gap[:, 0] = False
    gain = 0.0
    for below, effect_index in np.argwhere(is_gap).tolist():
        success_count = int(counts[below, effect_index] + counts[below + 2, effect_index])
        failure_count = int(totals[below] + totals[below + 2]) - success_count
        gap_gain = compute_log_likelihood_ratio(
            success_count, failure_count, 0, int(totals[below + 1])
        )
        gain += max(0.0, gap_gain - math.log(counts.size))
    return is_significant(gain, 0.0)


def is_unbounded_count(experience: Experience, sensor: Sensor) -> bool:
    """Return whether `sensor` rises by the same amounts from several values, with no upper limit.

    A position or a phase has a limit: at its highest value, the action that raises it fails.
    """
    readings = experience.numbers(sensor.name)
    rises = _list_rises(readings, experience.actions)
    if not rises:
        return False
    is_any_step = np.ones(len(experience), bool)
    return (
        any(np.ptp(readings[0, rise]) > 0 for rise in rises)
        and _is_tried_at_top(readings, experience.actions, rises)
        and not any(_is_limited(readings, experience.actions, rise, is_any_step) for rise in rises)
    )


def find_linked_counts(
    experience: Experience, numbers: Collection[Sensor], candidates: Sequence[Sensor]
) -> list[Sensor]:
    """Return the `candidates` that change exactly when a whole one of `numbers` does.

    Such a sensor is exchanged for a count, as a product is for its materials, and is one itself
    unless it has an upper limit.
    """
    counts = {}
    for sensor in (sensor for sensor in numbers if sensor.role == "sensor"):
        readings = experience.numbers(sensor.name)
        if is_whole(readings[~np.isnan(readings)]):
            counts[sensor.name] = readings
    if not counts or not candidates:
        return []
    names = [sensor.name for sensor in experience.senses]
    families = propose_object_families(names, experience.action_names, False)[0]
    facts = {name for members in families.values() for name in members.values()}
    remaining = [s for s in candidates if s.kind != "binary" or s.name not in facts]
    linked: list[Sensor] = []
    while found := [sensor for sensor in remaining if _is_linked(experience, sensor, counts)]:
        linked += found
        remaining = [sensor for sensor in remaining if sensor not in found]
        counts |= {sensor.name: experience.numbers(sensor.name) for sensor in found}
    return linked


def find_sibling_counts(
    experience: Experience, numbers: Collection[Sensor], candidates: Sequence[Sensor]
) -> list[Sensor]:
    """Return the `candidates` in a family over objects of which half or more are `numbers`.

    A rarely used member shows too few values to be recognised as a number on its own.
    """
    if not candidates:
        return []
    names = [sensor.name for sensor in experience.senses]
    number_names = {sensor.name for sensor in numbers}
    siblings: set[str] = set()
    for members in propose_object_families(names, experience.action_names, False)[0].values():
        if 2 * len(number_names.intersection(members.values())) >= len(members):
            siblings.update(members.values())
    return [sensor for sensor in candidates if sensor.name in siblings]


def _is_linked(experience: Experience, sensor: Sensor, counts: Mapping[str, np.ndarray]) -> bool:
    readings = experience.numbers(sensor.name)
    changes = readings[1] - readings[0]
    actions = experience.actions
    rises = _list_rises(readings, actions)
    if not rises:
        return False
    # A binary sensor that also falls is a flag, unless it had the chance to show a limit.
    if (
        sensor.kind == "binary"
        and (changes < 0).any()
        and not _is_tried_at_top(readings, actions, rises)
    ):
        return False
    for rise in rises:
        # A failure at the highest value shows a limit only if no count was lacking.
        is_supplied = np.ones(len(actions), bool)
        for before, after in counts.values():
            if (after[rise] < before[rise]).any():
                is_supplied &= before >= np.nanmin(before[rise])
        if _is_limited(readings, actions, rise, is_supplied):
            return False
    for action in np.unique(actions[np.nan_to_num(changes) != 0]):
        for before, after in counts.values():
            pairs = np.column_stack([changes, after - before])[actions == action]
            pairs = pairs[~np.isnan(pairs).any(axis=1)]
            is_changed = pairs[:, 0] != 0
            if is_changed.any() and not is_changed.all():
                is_simultaneous = (is_changed == (pairs[:, 1] != 0)).all()
                if is_simultaneous and not np.ptp(pairs[is_changed], axis=0).any():
                    return True
    return False


def _list_rises(readings: np.ndarray, actions: np.ndarray) -> list[np.ndarray]:
    """Return the steps of each action that raise `readings`, or none if they are not a count's.

    A count is whole and changes by few amounts, and an action that raises it does so by one amount.
    """
    changes = np.nan_to_num(readings[1] - readings[0])
    if not is_whole(changes) or len(np.unique(changes)) > MAX_OUTCOME_COUNT + 1:
        return []
    rising = np.flatnonzero(changes > 0)
    rises = [rising[actions[rising] == action] for action in np.unique(actions[rising])]
    return [] if any(np.ptp(changes[rise]) for rise in rises) else rises


def _find_trials(actions: np.ndarray, rise: np.ndarray) -> np.ndarray:
    """Return a mask of the steps with the action of the steps `rise`."""
    return np.asarray(actions == actions[rise[0]])


def _is_tried_at_top(readings: np.ndarray, actions: np.ndarray, rises: list[np.ndarray]) -> bool:
    """Return whether the action of each of `rises` was also taken at the highest of `readings`."""
    is_top = (readings[0] == np.nanmax(readings)) & ~np.isnan(readings[1])
    return all((is_top & _find_trials(actions, rise)).any() for rise in rises)


def _is_limited(
    readings: np.ndarray, actions: np.ndarray, rise: np.ndarray, is_considered: np.ndarray
) -> bool:
    """Return whether the action of `rise` fails significantly where it would pass the maximum."""
    highest = np.nanmax(readings)
    amount = readings[1, rise[0]] - readings[0, rise[0]]
    is_trial = _find_trials(actions, rise) & is_considered & ~np.isnan(readings).any(axis=0)
    top_count = int(np.count_nonzero(is_trial & (readings[0] + amount > highest)))
    failure_count = max(0, int(np.count_nonzero(is_trial)) - top_count - len(rise))
    gain = compute_log_likelihood_ratio(len(rise), failure_count, 0, top_count)
    return is_significant(gain, math.log(max(1.0, highest - np.nanmin(readings))))
