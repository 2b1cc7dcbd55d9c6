"""A log as a sequence of states, in which each reading appears once."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clasm.data.experience import Experience
from clasm.data.facts import Trajectories
from clasm.data.sensors import OFF, ON, UNKNOWN, item_slices
from clasm.induction.noise.constants import BLOCK_LENGTH

NO_ACTION = -1  # in the last state of an episode
# A fact that a trajectory never mentions. It reads Off, but it says nothing of the rate.
ABSENT = -2


class Readings(NamedTuple):
    """The states of a log, in time order."""

    values: np.ndarray  # states x sensors: the index of the value, UNKNOWN or ABSENT
    actions: np.ndarray  # for each state, the action that was taken in it
    is_start: np.ndarray  # for each state, whether it is the first of its episode

    def split_blocks(self) -> list[Readings]:
        """Return the states in consecutive blocks of nearly equal length."""
        block_count = math.ceil(len(self.values) / BLOCK_LENGTH)
        blocks = (np.array_split(array, block_count) for array in self)
        return [Readings(*arrays) for arrays in zip(*blocks, strict=True)]


def find_state_indices(experience: Experience) -> np.ndarray:
    """Return the index of the state before each step. The state after it has the next index."""
    return np.arange(len(experience)) + np.append(0, experience.starts[1:]).cumsum()


def extract_readings(experience: Experience) -> Readings:
    """Return the readings of the sensors of `experience`, without its rewards and ends."""
    sensors = experience.senses
    slices = item_slices(sensors)
    item_count = slices[-1].stop
    indices = find_state_indices(experience)
    first_steps = np.union1d(0, np.flatnonzero(experience.starts))
    first_states = indices[first_steps]
    items = np.empty((indices[-1] + 2, item_count), np.int8)
    items[indices + 1] = experience.after[:, :item_count]
    items[first_states] = experience.before[first_steps][:, :item_count]

    values = items.take([columns.start for columns in slices], axis=1).astype(np.int16)
    for index, sensor in enumerate(sensors):
        if sensor.kind != "binary":
            values[:, index] = sensor.decode(items[:, slices[index]])
    if isinstance(experience, Trajectories):
        is_absent = np.maximum.reduceat(values, first_states) == OFF
        values[is_absent.repeat(np.diff(first_states, append=len(values)), axis=0)] = ABSENT
    actions = np.full(len(values), NO_ACTION, np.int32)
    actions[indices] = experience.actions
    is_start = np.zeros(len(values), bool)
    is_start[first_states] = True
    return Readings(values, actions, is_start)


def replace_readings(experience: Experience, values: np.ndarray, sensors: np.ndarray) -> Experience:
    """Return `experience` with the columns `sensors` of `values` in place of its own readings."""
    indices = find_state_indices(experience)
    slices = item_slices(experience.senses)
    columns: list[int] = []
    planes = []
    for index, codes in zip(sensors, np.ascontiguousarray(values.T[sensors]), strict=True):
        sensor = experience.senses[index]
        columns += range(slices[index].start, slices[index].stop)
        for value in [ON] if sensor.kind == "binary" else range(len(sensor.values)):
            planes.append(np.where(codes == UNKNOWN, np.int8(UNKNOWN), codes == value))
    items = np.ascontiguousarray(np.transpose(planes))
    before = np.array(experience.before)
    after = np.array(experience.after)
    before[:, columns] = items[indices]
    after[:, columns] = items[indices + 1]
    return replace(experience, before=before, after=after, declared_starts=experience.starts)


def sample_steps(experience: Experience, step_count: int, run_count: int = 10) -> Experience:
    """Return about `step_count` steps of `experience`, in `run_count` evenly spaced runs."""
    if len(experience) <= step_count:
        return experience
    run_length = step_count // run_count
    is_kept = np.zeros(len(experience), bool)
    for start in np.linspace(0, len(experience) - run_length, run_count).astype(int):
        is_kept[start : start + run_length] = True
    return experience.excerpt(is_kept)
