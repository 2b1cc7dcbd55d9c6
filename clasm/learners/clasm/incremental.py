"""Steps that a fit has not seen: they add to its counts, or they require a new fit."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clasm.core.schema import Schema
from clasm.core.trials import recount
from clasm.data.amounts import beyond_unsaid
from clasm.data.experience import Experience
from clasm.data.packed import STRETCH
from clasm.data.sensors import Sensor
from clasm.induction.criterion import compute_log_likelihood_ratio, is_significant
from clasm.induction.noise import NoiseModel, fit_noise_model
from clasm.model.model import Model
from clasm.model.scoring import surprises

# Refitting only after this growth keeps the cost of all fits within five times that of the last.
MAX_GROWTH = 0.25
# The latest share of the fitted steps shows how often the model is wrong anyway.
BASELINE_SHARE = 1 / 3


class ErrorCounts(NamedTuple):
    """How often a model all but ruled out what then happened."""

    errors: Counter[tuple[int, int]]  # for each action and item
    steps: Counter[int]  # for each action


@dataclass(frozen=True)
class IncrementalFit:
    """A `model`, and the `experience` that it was fitted to."""

    model: Model
    experience: Experience

    @beyond_unsaid()
    def update_model(self, extended: Experience) -> Model | None:
        """Return the model with the further steps of `extended` counted, or None to fit anew."""
        new_steps = extended[len(self.experience) :]
        if len(new_steps) > MAX_GROWTH * len(self.experience):
            return None
        if _describe_vocabulary(extended) != _describe_vocabulary(self.experience):
            return None
        noise_model = self._noise_model
        if (extended.sensors, extended.action_names) != (
            self.experience.sensors,
            self.experience.action_names,
        ):
            noise_model = restore_noise_model(self.model, extended)
        new_steps = correct_readings(noise_model, new_steps)
        if self._has_new_errors(new_steps):
            return None
        counts = count_trials(self.model, new_steps)
        return add_counts(self.model, counts, new_steps).trained(steps=len(extended))

    def _has_new_errors(self, steps: Experience) -> bool:
        """Return whether some action and item have significantly more errors in `steps`."""
        errors, step_counts = _count_errors(self.model, steps)
        description_length = math.log(len(steps.action_names) * len(steps.items))
        for (action, item), count in errors.items():
            if count == 1:
                continue  # one error shows no law, and is not worth computing the baseline
            usual_count = self._baseline.errors[action, item]
            gain = compute_log_likelihood_ratio(
                count,
                step_counts[action] - count,
                usual_count,
                self._baseline.steps[action] - usual_count,
            )
            if is_significant(gain, description_length):
                return True
        return False

    @cached_property
    def _noise_model(self) -> NoiseModel | None:
        return restore_noise_model(self.model, self.experience)

    @cached_property
    def _baseline(self) -> ErrorCounts:
        step_count = math.ceil(BASELINE_SHARE * min(len(self.experience), STRETCH))
        steps = correct_readings(self._noise_model, self.experience[-step_count:])
        return _count_errors(self.model, steps)


def restore_noise_model(model: Model, experience: Experience) -> NoiseModel | None:
    """Return the noise model of `experience` if `model` has noise. A model keeps only the rates."""
    return fit_noise_model(experience) if model.noise else None


def correct_readings(noise_model: NoiseModel | None, steps: Experience) -> Experience:
    """Return `steps` as corrected by `noise_model`, if there is one."""
    return noise_model.correct_readings(steps) if noise_model else steps


def find_errors(model: Model, steps: Experience) -> tuple[np.ndarray, np.ndarray]:
    """Return the step and item of each outcome in the corrected `steps` that `model` ruled out."""
    model, steps = (replace(model, noise={}) if model.noise else model).meeting(steps)
    return surprises(model.transition, steps)


def count_trials(model: Model, steps: Experience) -> np.ndarray:
    """Return the successes and activations of each schema of `model` in the corrected `steps`."""
    schemas = recount(model.schemas, model.vocabulary, steps)
    return np.array([(s.successes, s.activations) for s in schemas], np.int64).reshape(-1, 2)


def add_counts(model: Model, counts: np.ndarray, steps: Experience) -> Model:
    """Return `model` with `counts` added to its schemas, and its numbers' ranges fit for `steps`.

    The setters of synthetic items keep their counts, since those items hold copies of them.
    """
    setters = {setter for item in model.synthetic_items for setter in item.evidence.setters}
    updated: dict[Schema, Schema] = {}
    for schema, (success_count, activation_count) in zip(
        model.schemas, counts.tolist(), strict=True
    ):
        successes = max(0, schema.successes + success_count)
        activations = max(successes, schema.activations + activation_count)
        counted = replace(schema, successes=successes, activations=activations)
        updated[schema] = schema if schema in setters else counted
    ties = tuple(
        tie._replace(
            first=updated.get(tie.first, tie.first), second=updated.get(tie.second, tie.second)
        )
        for tie in model.ties
    )
    sensors = tuple(_extend_range(sensor, steps) for sensor in model.vocabulary.sensors)
    vocabulary = replace(model.vocabulary, sensors=sensors)
    return replace(model, vocabulary=vocabulary, schemas=tuple(updated.values()), ties=ties)


def _describe_vocabulary(steps: Experience) -> tuple[set, set]:
    """Return the sensors, values and actions of `steps`, without ranges, whose edges move."""
    sensors = {
        (sensor.name, sensor.kind, frozenset(() if sensor.kind == "ranges" else sensor.values))
        for sensor in steps.sensors
    }
    return sensors, set() if steps.amounts else set(steps.action_names)


def _count_errors(model: Model, steps: Experience) -> ErrorCounts:
    rows, items = find_errors(model, steps)
    errors = zip(steps.actions[rows].tolist(), items.tolist(), strict=True)
    return ErrorCounts(Counter(errors), Counter(steps.actions.tolist()))


def _extend_range(sensor: Sensor, steps: Experience) -> Sensor:
    """Return `sensor` with a range that includes its readings in `steps`, if it is a number."""
    if not sensor.scale or sensor.name not in steps.raw:
        return sensor
    readings = steps.raw[sensor.name].labels.astype(float)
    lowest = float(readings.min(initial=sensor.scale.lowest))
    highest = float(readings.max(initial=sensor.scale.highest))
    return replace(sensor, scale=sensor.scale._replace(lowest=lowest, highest=highest))
