"""Measuring a model's mistakes, and those that each synthetic item prevents."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from clasm.base.compiled import lean_kernel
from clasm.base.errors import ClasmError
from clasm.core.rules import Layout
from clasm.core.tracking import Tracker
from clasm.core.transition import Transition
from clasm.core.vocabulary import Vocabulary
from clasm.data.columns import transposed
from clasm.data.effect_labels import find_effect_items
from clasm.data.experience import TRUE_STATE, Experience
from clasm.data.sensors import UNKNOWN, UNSEEN, Sensor, item_slices
from clasm.model.estimates import estimates, last_known
from clasm.model.forecast import Forecast, forecasts
from clasm.run.scores import Insight, Score

WORST_SENSORS = 15  # that a score names
SHOWN_STEPS, SHOWN_ITEMS = 250, 24  # what a timeline has room for
UNFORESEEN = 0.02  # an outcome with lower odds is a surprise
SURPRISE_CAP = 1e-6  # log-loss takes no probability as smaller than this


def mistakes(
    transition: Transition, experience: Experience, without: Collection[str] = ()
) -> tuple[np.ndarray, np.ndarray, dict[Sensor, np.ndarray]]:
    """Wrong items, wrong steps and log-loss in all; each sensor's wrong steps; numbers' misses."""
    layout, sensors = transition.dynamics.layout, transition.vocabulary.sensors
    by_sensor, by_step = np.zeros(len(sensors)), np.zeros(len(experience), np.int64)
    loss, first, chosen = 0.0, 0, list[np.ndarray]()
    for part in _forecast_read_items(transition, experience, without):
        loss += _mistakes(layout, part, by_sensor, by_step[first:])
        first += len(part.after)
        chosen += [part.chosen] * bool(transition.vocabulary.numbers)
    misses = _misses(transition, experience, chosen)
    for sensor, own in misses.items():
        wrong = is_off(own, sensor)
        by_step, by_sensor[sensors.index(sensor)] = by_step + wrong, wrong.sum()
    return np.array([by_step.sum(), np.count_nonzero(by_step), loss]), by_sensor, misses


def _forecast_read_items(
    transition: Transition, experience: Experience, without: Collection[str] = ()
) -> Iterator[Forecast]:
    """Yield `forecasts` with effect items Unknown, since a number is scored by its reading."""
    is_effect = find_effect_items(transition.vocabulary.sensors)
    for forecast in forecasts(transition, experience, without):
        if is_effect.any():
            yield forecast._replace(after=np.where(is_effect, np.int8(UNKNOWN), forecast.after))
        else:
            yield forecast


def surprises(transition: Transition, steps: Experience) -> tuple[np.ndarray, np.ndarray]:
    """The step and the item of each outcome that the model all but ruled out."""
    found, first, chosen = [], 0, list[np.ndarray]()
    for odds, values, after in _forecast_read_items(transition, steps):
        chosen += [values] * bool(transition.vocabulary.numbers)
        rows, items = np.nonzero((np.abs(odds - after) > 1 - UNFORESEEN) & (after != UNKNOWN))
        found.append([first + rows, items])
        first += len(after)
    for sensor, misses in _misses(transition, steps, chosen).items():
        rows = np.flatnonzero(is_off(misses, sensor))
        found.append([rows, np.full_like(rows, transition.vocabulary.place(sensor.items[0]))])
    rows, items = np.hstack(found)
    return rows, items


def score(transition: Transition, experience: Experience) -> Score:
    sums = [_sums(transition, stretch) for stretch in experience.stretches()]
    scored, totals, by_sensor, squares = (np.sum(own, 0) for own in zip(*sums, strict=True))
    if not scored:
        raise ClasmError(
            f"Nothing can be scored: all is Unknown after all {len(experience):,} steps."
        )
    vocabulary, shares = transition.vocabulary, by_sensor / scored
    worst = {
        vocabulary.sensors[at].name: shares[:, at].tolist()
        for at in np.argsort(-shares[0], kind="stable")[:WORST_SENSORS]
        if shares[0, at]
    }
    errors = {
        sensor.name: np.sqrt(own[1:] / own[0]).tolist()
        for sensor, own in zip(vocabulary.sensors, squares, strict=True)
        if own[0]
    }
    items, steps, loss, idle_items, idle_steps = (totals / scored).tolist()
    rates = items, steps, loss, idle_items, idle_steps
    return Score(len(experience), worst, *rates, len(experience) - int(scored), errors)


def _sums(transition: Transition, steps: Experience) -> tuple[Any, ...]:
    """The scored steps, and the model's errors and those of no change.

    Those come in all, for each sensor, and for each number as a count and two sums of squares.
    """
    (own, wrong, missed), sensors = mistakes(transition, steps), transition.vocabulary.sensors
    changed, idle, squares = np.zeros(len(steps), np.int32), [], np.zeros((len(sensors), 3))
    for items in _changes(steps):
        changed += items
        idle.append(np.count_nonzero(items))
    for sensor, misses in missed.items():
        changes = steps.numbers(sensor.name)[1] - last_known(steps, sensor)
        known = np.count_nonzero(~np.isnan(changes))
        squares[sensors.index(sensor)] = known, np.nansum(misses**2), np.nansum(changes**2)
    totals = np.array([*own, changed.sum(), np.count_nonzero(changed)])
    return _scored(steps), totals, np.array([wrong, idle]), squares


def _misses(
    transition: Transition, steps: Experience, chosen: list[np.ndarray]
) -> dict[Sensor, np.ndarray]:
    """For each number, how far each estimate was off. `chosen` has each forecast's values."""
    guesses = estimates(transition, steps, np.vstack(chosen)) if chosen else {}
    named = transition.vocabulary.named
    return {named[name]: own - steps.numbers(name)[1] for name, own in guesses.items()}


def is_off(misses: np.ndarray, sensor: Sensor) -> np.ndarray:
    """A number is a wrong item if it is off by half a usual change; a whole one, if at all."""
    assert sensor.scale
    return np.abs(misses) > (0.5 if sensor.scale.whole else sensor.scale.grain)


def insight(transition: Transition, experience: Experience) -> Insight:
    vocabulary, fewest = transition.vocabulary, mistakes(transition, experience)[0][0]
    removes: dict[str, float] = {}
    groups = [[item.name for item in group] for group in vocabulary.graded.values()]
    for names in groups + [[item.name] for item in vocabulary.crisp]:
        wrong = mistakes(transition, experience, names)[0][0]
        removes |= dict.fromkeys(names, float(wrong - fewest) / max(1, _scored(experience)))

    best = sorted(removes, key=lambda name: -removes[name])[:SHOWN_ITEMS]
    return Insight(removes, *traces(vocabulary, experience[:SHOWN_STEPS], best))


def traces(
    vocabulary: Vocabulary, steps: Experience, names: Collection[str]
) -> tuple[dict[str, list[float]], list[str]]:
    """Some synthetic items' values before each step, and the true state if the world reports it."""
    tracker = Tracker(vocabulary)
    values = tracker.follow(steps)[0].astype(float)
    values[values == UNKNOWN] = 0.5
    values[:, tracker.groups.items] = tracker.beliefs
    found = {name: values[:, vocabulary.place(name)].round(3).tolist() for name in names}
    truth = steps.raw.get(TRUE_STATE)
    return found, truth.labels[truth.codes[0]].tolist() if truth else []


def _scored(experience: Experience) -> int:
    known = experience.after.max(axis=1) != UNKNOWN
    for sensor in (s for s in experience.sensors if s.kind == "number" and s.is_predicted):
        known |= ~np.isnan(experience.numbers(sensor.name)[1])
    return int(np.count_nonzero(known))


def _changes(experience: Experience) -> Iterator[np.ndarray]:
    """For each sensor, how many of its items "no change" gets wrong on each step."""
    planes = transposed(experience.before), transposed(experience.after)
    for sensor, place in zip(experience.sensors, item_slices(experience.sensors), strict=True):
        if sensor.kind == "number":
            changes = experience.numbers(sensor.name)[1] - last_known(experience, sensor)
            yield is_off(changes, sensor) & sensor.is_predicted
            continue
        if sensor.kind != "ranges" and sensor.name in experience.raw:
            # Each value that the model never saw gets a code of its own, past the others.
            column = experience.raw[sensor.name]
            codes = sensor.label_codes(column).astype(int)
            strange = len(sensor.values) + np.arange(len(codes))
            before, after = column.lookup(np.where(codes == UNSEEN, strange, codes), UNKNOWN)
        else:
            before, after = (sensor.decode(items[place].T) for items in planes)
        before = _last_known(sensor, before, experience.starts)
        both_seen = sensor.kind != "binary" and np.maximum(before, after) < len(sensor.values)
        yield ((before != after) & (after != UNKNOWN)) * (np.int8(1) + both_seen)


def _last_known(sensor: Sensor, readings: np.ndarray, starts: np.ndarray) -> np.ndarray:
    if (known := readings != UNKNOWN).all():
        return readings
    latest = np.maximum.accumulate(np.where(known | starts, np.arange(len(known)), 0))
    return np.where(known, readings, sensor.usual)[latest]


@lean_kernel
def _mistakes(layout: Layout, part: Forecast, by_sensor: np.ndarray, by_step: np.ndarray) -> float:
    bounds, binary, (odds, chosen, after) = layout.bounds, layout.binary, part
    loss = 0.0
    for step in range(len(after)):
        wrong = 0
        for sensor in range(len(binary)):
            first, last = bounds[sensor], bounds[sensor + 1]
            if after[step, first] == UNKNOWN:
                continue
            earlier = wrong
            if binary[sensor]:
                wrong += chosen[step, sensor] != after[step, first]
                chance = odds[step, first] if after[step, first] else 1.0 - odds[step, first]
            else:
                chance = 0.0
                for item in range(first, last):
                    wrong += (chosen[step, sensor] == item - first) != after[step, item]
                    chance += odds[step, item] * after[step, item]
            by_sensor[sensor] += wrong > earlier
            if chance < 1:
                loss -= np.log(max(chance, SURPRISE_CAP))
        by_step[step] = wrong
    return loss
