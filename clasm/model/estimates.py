"""Predicting numbers, from the effect that the schemas chose for each."""

import numpy as np

from clasm.core.arithmetic import affect_all
from clasm.core.transition import Transition
from clasm.data.amounts import as_read
from clasm.data.experience import Experience
from clasm.data.sensors import Sensor


def estimates(
    transition: Transition, steps: Experience, chosen: np.ndarray
) -> dict[str, np.ndarray]:
    """Each number's next value. `chosen` is steps x sensors."""
    sensors = transition.vocabulary.numbers.values()
    before = np.stack([last_known(steps, sensor) for sensor in sensors], axis=1)
    after = np.empty_like(before)
    affect_all(transition.dynamics.rules.arithmetic, np.ascontiguousarray(chosen), before, after)
    return {
        s.name: as_read(own, s) for s, own in zip(sensors, after.T, strict=True) if s.is_predicted
    }


def last_known(steps: Experience, sensor: Sensor) -> np.ndarray:
    """A number before each step. Where it is Unknown, its last reading in the episode."""
    readings, usual = (
        steps.numbers(sensor.name)[0],
        np.mean(sensor.scale[:2]) if sensor.scale else 0,
    )
    known = ~np.isnan(readings)
    latest = np.maximum.accumulate(np.where(known | steps.starts, np.arange(len(known)), 0))
    return np.where(known, readings, usual)[latest]
