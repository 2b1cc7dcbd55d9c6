"""What a step is worth: primitive value."""

from collections.abc import Mapping

import numpy as np

from clasm.base.literals import item_of, value_of
from clasm.core.conditions import compiled_goal
from clasm.core.dice import State
from clasm.core.terms import Condition, Conditions
from clasm.core.vocabulary import Vocabulary
from clasm.data.sensors import ON, UNKNOWN, Sensor


class Wish:
    """Some conditions, to be tested on one state or on many."""

    def __init__(self, conditions: Conditions, vocabulary: Vocabulary) -> None:
        literals, bounds = compiled_goal(conditions, vocabulary)
        self.items, self.values = item_of(literals), value_of(literals)
        self.numbers = np.flatnonzero(np.isfinite(bounds).any(axis=1))
        self.bounds = bounds[self.numbers]

    def holds(self, states: State) -> np.ndarray:
        met = (states.items[..., self.items] == self.values).all(axis=-1)
        for number, (low, high) in zip(self.numbers, self.bounds, strict=True):
            met &= (low <= states.numbers[..., number]) & (states.numbers[..., number] <= high)
        return met


class Aims:
    """Conditions earn their values as they come to hold. A `goal` earns 1, and ends the attempt."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        goal: Conditions = (),
        values: Mapping[Conditions, float] | None = None,
        reward: bool = False,
    ) -> None:
        self.goal = Wish(goal, vocabulary) if goal else None
        self.valued = [(Wish(own, vocabulary), value) for own, value in (values or {}).items()]
        self.wishes = [wish for wish, _ in self.valued] + ([self.goal] if self.goal else [])
        self.reward, numbers = reward, list(vocabulary.numbers.values())
        rewards = [sensor for sensor in vocabulary.sensors if reward and sensor.role == "reward"]
        paid = {
            item: value
            for sensor in rewards
            if sensor.kind != "number"
            for item, value in zip(sensor.items, _rewards_of(sensor), strict=True)
            if value
        }
        self._paid, self._pay = list(map(vocabulary.place, paid)), np.array([*paid.values()])
        # An effect on a reward that is a number stands for its constant part.
        paid |= {
            item: sum(size for size, factors in effect.summands if not factors)
            for sensor in rewards
            for item, effect in zip(sensor.items[1:], sensor.effects[1:], strict=False)
        }
        self.rewards: dict[Conditions, float] = {(Condition(i, True),): paid[i] for i in paid}
        self._paid_numbers = [at for at, sensor in enumerate(numbers) if sensor in rewards]
        asked = [numbers[at] for wish in self.wishes for at in wish.numbers]
        named = [vocabulary.place(sensor.items[0]) for sensor in (*rewards, *asked)]
        self.items = np.array([*named, *(i for wish in self.wishes for i in wish.items)], np.int64)

    def reward_in(self, states: State) -> np.ndarray:
        """The environment's, in the step that led to each state."""
        numbers = np.nansum(states.numbers[:, self._paid_numbers], axis=1)
        return (states.items[:, self._paid] == ON) @ self._pay + numbers

    def gained(self, before: State, after: State) -> np.ndarray:
        """Beside the environment's reward."""
        total = np.zeros(after.items.shape[:-1])
        for wish, value in self.valued:
            total += value * (wish.holds(after) & ~wish.holds(before))
        return total + self.goal.holds(after) if self.goal else total


def _rewards_of(sensor: Sensor) -> list[float]:
    """What each item of a reward stands for. A range stands for its middle, or its one edge."""
    if sensor.kind == "binary":
        return [1.0]
    if sensor.kind == "categorical":
        return list(map(float, sensor.values))
    edges = np.array([sensor.edges[0], *sensor.edges, sensor.edges[-1]])
    middles = (edges[:-1] + edges[1:]) / 2
    if sensor.rest != UNKNOWN:
        middles[sensor.rest] = 0
    return middles.tolist()
