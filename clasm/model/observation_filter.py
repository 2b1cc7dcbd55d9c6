"""Prediction through sensor noise. Schemas describe true states, and a log holds their readings."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel, part
from clasm.core.odds import (
    SILENT,
    Voices,
    find_speakers,
    group_odds,
    reading,
    rule_odds,
    voices_for,
)
from clasm.core.rules import Groups, Layout, Rules, Upkeep
from clasm.core.tracking import Stretch, grade, open_belief, recall, revise
from clasm.core.transition import Transition
from clasm.data.experience import Experience
from clasm.data.sensors import OFF, ON, UNKNOWN

# The probability of a change that no schema predicts, as a share of the sensor's rate. Below 1, a
# single stray reading is rejected; far below, a real change is missed for several steps.
UNPREDICTED_CHANGE_SHARE = 0.25


class FilterState(NamedTuple):
    """What the filter believes between two steps."""

    rates: np.ndarray  # for each sensor, the share of wrong readings
    marginals: np.ndarray  # the probability that each primitive item is On
    items: np.ndarray  # 2 x all items: their most probable values before and after the step
    belief: np.ndarray  # over the graded items
    ages: np.ndarray  # of the values of the other synthetic items
    rows: np.ndarray  # the row of `items` that activates schemas
    predictions: np.ndarray  # for each primitive item, the schemas' probability or SILENT


class ObservationFilter:
    """Weighs each reading against the prediction of `transition`, from the past alone."""

    def __init__(self, transition: Transition) -> None:
        self.layout, self.rules, _, self.groups, self.upkeep = transition.dynamics
        item_count = len(transition.vocabulary.items)
        primitive_count = self.layout.bounds[-1]
        self.voices = voices_for(self.rules, self.groups, 1, item_count)
        self.state = FilterState(
            rates=transition.noise,
            marginals=np.zeros(primitive_count),
            items=np.full((2, item_count), UNKNOWN, np.int8),
            belief=np.zeros(len(self.groups.items)),
            ages=np.zeros(len(self.upkeep.items), np.int64),
            rows=np.zeros(1, int),
            predictions=np.zeros(primitive_count),
        )
        self.marginals: np.ndarray | None = None  # before each of the latest steps

    def filter_steps(self, steps: Experience) -> Experience:
        """Return `steps`, which follow those of the last call, with the most probable values."""
        before = steps.before.copy()
        after = steps.after.copy()
        starts = steps.starts.copy()
        starts[0] |= self.marginals is None
        self.marginals = np.empty(before.shape, np.float32)
        dynamics = (self.layout, self.rules, self.groups, self.upkeep)
        stretch = Stretch(before, steps.actions, after, starts)
        _filter_steps(*dynamics, self.voices, self.state, stretch, self.marginals)
        return replace(steps, before=before, after=after, declared_starts=steps.starts)

    def add_noise(self, probabilities: np.ndarray) -> None:
        """Turn `probabilities` of the latest steps' true next values into those of the readings."""
        assert self.marginals is not None
        _add_noise(self.layout, self.state.rates, self.marginals, probabilities)


@lean_kernel
def _filter_steps(
    layout: Layout,
    rules: Rules,
    groups: Groups,
    upkeep: Upkeep,
    voices: Voices,
    state: FilterState,
    steps: Stretch,
    history: np.ndarray,
) -> None:
    """Correct `steps` in place, and write the marginals before each step to `history`."""
    rates, marginals, items, belief, ages, rows, predictions = state
    current = items[0]
    following = items[1]
    for step in range(len(steps.actions)):
        action = int(steps.actions[step])
        before = steps.before[step]
        after = steps.after[step]
        for item in range(len(current)):
            current[item] = following[item]
        for sensor in range(len(rates)):
            first = layout.bounds[sensor]
            last = layout.bounds[sensor + 1]
            if rates[sensor] and steps.starts[step]:
                for item in range(first, last):
                    marginals[item] = 1 / max(2, last - first)
                _apply_reading(layout, sensor, rates[sensor], marginals, before)
            for item in range(first, last):
                if steps.starts[step] or not rates[sensor]:
                    current[item] = before[item]
                before[item] = current[item]
                history[step, item] = marginals[item]
        if steps.starts[step]:
            for index in range(len(ages)):
                current[upkeep.items[index]] = upkeep.rests[index]
            open_belief(groups, current, belief)
            grade(groups.items, belief, current)

        find_speakers(rules, items, rows, action, voices)
        rule_odds(rules.reliabilities, voices.speakers[0], predictions)
        group_odds(groups, current, belief, action, voices.shares, predictions)
        for sensor in range(len(rates)):
            if rates[sensor]:
                _apply_prediction(layout, sensor, rates[sensor], predictions, marginals)
                _apply_reading(layout, sensor, rates[sensor], marginals, after)
        for item in range(len(after)):
            following[item] = after[item]
        revise(groups, action, voices.shares, following, belief)
        grade(groups.items, belief, following)
        recall(upkeep, ages, current, action, following)


@part
def _apply_prediction(
    layout: Layout, sensor: int, rate: float, predictions: np.ndarray, marginals: np.ndarray
) -> None:
    """Advance the `marginals` of `sensor` by one step, for which schemas give `predictions`."""
    first = layout.bounds[sensor]
    last = layout.bounds[sensor + 1]
    predicted = 0.0
    for item in range(first, last):
        predicted += max(0.0, predictions[item])
    for item in range(first, last):
        if layout.binary[sensor]:
            probability = marginals[item] if predictions[item] == SILENT else predictions[item]
        else:
            unchanged = max(0.0, 1 - predicted) * marginals[item]
            probability = (max(0.0, predictions[item]) + unchanged) / max(1.0, predicted)
        marginals[item] = _mix_values(probability, UNPREDICTED_CHANGE_SHARE * rate, last - first)


@part
def _apply_reading(
    layout: Layout, sensor: int, rate: float, marginals: np.ndarray, items: np.ndarray
) -> None:
    """Condition `marginals` on the reading of `sensor`, and put its likeliest value in `items`."""
    first = layout.bounds[sensor]
    last = layout.bounds[sensor + 1]
    value = reading(layout, sensor, items)
    if value == UNKNOWN:
        return
    if layout.binary[sensor]:
        likelihood = 1 - rate if value == ON else rate
        on_mass = marginals[first] * likelihood
        marginals[first] = on_mass / (on_mass + (1 - marginals[first]) * (1 - likelihood))
        items[first] = marginals[first] > 0.5
        return
    total = 0.0
    for item in range(first, last):
        marginals[item] *= _mix_values(1.0 * items[item], rate, last - first)
        total += marginals[item]
    best = first + value
    for item in range(first, last):
        if marginals[item] > marginals[best]:
            best = item
    for item in range(first, last):
        marginals[item] /= total
        items[item] = ON if item == best else OFF


@part
def _mix_values(probability: float, rate: float, item_count: int) -> float:
    """Return an item's `probability`, once `rate` of its sensor's values is swapped for others."""
    return probability * (1 - rate) + (1 - probability) * rate / max(1, item_count - 1)


@lean_kernel
def _add_noise(
    layout: Layout, rates: np.ndarray, marginals: np.ndarray, probabilities: np.ndarray
) -> None:
    for step in range(len(probabilities)):
        for sensor in range(len(rates)):
            if not rates[sensor]:
                continue
            first = layout.bounds[sensor]
            last = layout.bounds[sensor + 1]
            # The schemas assumed the most probable value. Any other value is taken to persist.
            best = -1
            confidence = 1 - marginals[step, first] if layout.binary[sensor] else 0.0
            for item in range(first, last):
                if marginals[step, item] > confidence:
                    best = item
                    confidence = marginals[step, item]
            for item in range(first, last):
                probability = confidence * probabilities[step, item]
                if item != best:
                    probability += marginals[step, item]
                probabilities[step, item] = _mix_values(probability, rates[sensor], last - first)
