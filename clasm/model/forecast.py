"""Predicting: the transition's marginals along a log, and one value for each sensor."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel
from clasm.core.odds import reading
from clasm.core.rules import Layout
from clasm.core.tracking import Tracker
from clasm.core.transition import Batch, Transition
from clasm.data.experience import Experience
from clasm.data.sensors import UNKNOWN
from clasm.model.observation_filter import ObservationFilter

CELLS_AT_ONCE = 2_000_000  # steps x items; bounds the memory that a long log needs


class Forecast(NamedTuple):
    """The predictions for a stretch of steps."""

    odds: np.ndarray  # steps x primitive items: the probability of On
    chosen: np.ndarray  # steps x sensors: the most probable value
    after: np.ndarray


def forecasts(
    transition: Transition, experience: Experience, without: Collection[str] = ()
) -> Iterator[Forecast]:
    """The synthetic items named in `without` are taken to be Unknown."""
    vocabulary, (layout, _, _, groups, _) = transition.vocabulary, transition.dynamics
    tracker, last_known = Tracker(vocabulary), layout.usual.copy()
    noise_filter = ObservationFilter(transition) if transition.noise.any() else None
    hidden = [vocabulary.place(item) for item in without]
    stride = max(1, CELLS_AT_ONCE // len(vocabulary.items))
    for first in range(0, len(experience), stride):
        steps = experience[first : first + stride]
        believed = noise_filter.filter_steps(steps) if noise_filter else steps
        before = np.ascontiguousarray(tracker.follow(believed)[0])
        if hidden:
            before[:, hidden], tracker.beliefs[:, np.isin(groups.items, hidden)] = UNKNOWN, 0
        chosen = np.empty((len(steps), len(last_known)), np.int16)
        _fill_readings(layout, before, steps.starts, last_known, chosen)
        odds = transition.marginals(Batch(before, tracker.beliefs, steps.actions, chosen))
        if noise_filter:
            noise_filter.add_noise(odds)
        yield Forecast(odds, chosen, steps.after)


@lean_kernel
def _fill_readings(
    layout: Layout, before: np.ndarray, starts: np.ndarray, last_known: np.ndarray, out: np.ndarray
) -> None:
    """An Unknown sensor is taken to be at its last known value.

    One at a value that the model never saw has none of its items On, and is taken to stay so.
    """
    for step in range(len(before)):
        state = before[step]
        for sensor in range(len(last_known)):
            value = reading(layout, sensor, state)
            if state[layout.bounds[sensor]] == UNKNOWN:
                value = layout.usual[sensor] if starts[step] else last_known[sensor]
            out[step, sensor] = last_known[sensor] = value
