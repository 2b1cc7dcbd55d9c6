"""Curiosity by learning progress: going where predictions are getting better."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from clasm.agent.exploration import Explorer
from clasm.agent.mind import Mind
from clasm.core.dice import State
from clasm.core.schema import RELIABLE
from clasm.data.sensors import ON, UNKNOWN, item_slices

FAST, SLOW = 0.5, 0.25  # the paces of the two running averages of a region's error
DISCOUNT = 0.97
MOST_PLACES = 100  # that one look around visits
WHIM = 0.05
BORED = (
    1e-4  # progress below which it acts at random, since taking turns would never repeat an action
)


@dataclass(slots=True)
class Region:
    """One action in one situation. An untried one is assumed to promise much."""

    lately: float = 1.0
    earlier: float = 2.0
    trials: int = 0

    def progress(self) -> float:
        # Where the error stays high, as with noise, the two averages meet and the interest goes.
        return max(0.0, self.earlier - self.lately) / (1 + self.trials)


class Curious(Explorer):
    def __init__(self, actions: int, rng: np.random.Generator) -> None:
        super().__init__(actions, rng)
        self.regions: dict[bytes, list[Region]] = {}

    def adopt(self, mind: Mind) -> None:
        super().adopt(mind)
        self.watched, self.telling = kinds_of_item(mind)
        # A situation is the set of telling items that are On, by name, so it outlasts a model.
        self.keys = np.array([hash(item) for item in mind.vocabulary.items])[self.telling]

    def primitive(self, mind: Mind) -> int:
        if self.rng.random() < WHIM:
            return super().primitive(mind)
        return self._look_around(mind)

    def observe(self, before: State, action: int, after: np.ndarray) -> None:
        assert self.mind
        guess = self.mind.expected(before, action).items
        error = float((guess != after)[self.watched & (after != UNKNOWN)].any())
        region = self._regions(self._situation(before.items))[action]
        region.lately += FAST * (error - region.lately)
        region.earlier += SLOW * (error - region.earlier)
        region.trials += 1

    def _situation(self, state: np.ndarray) -> bytes:
        return np.sort(self.keys[state[self.telling] == ON]).tobytes()

    def _regions(self, situation: bytes) -> list[Region]:
        if situation not in self.regions:
            self.regions[situation] = [Region() for _ in range(self.actions)]
        return self.regions[situation]

    def _look_around(self, mind: Mind) -> int:
        """The first action toward the region with the most progress, discounted by its distance."""
        order, most = self.rng.permutation(self.actions).tolist(), BORED
        best = order[0]
        for items, way in mind.planner.within_reach(mind.now, self.telling, MOST_PLACES):
            regions, discount = self._regions(self._situation(items)), DISCOUNT ** len(way)
            if discount <= most:
                break
            action = max(order, key=lambda action: regions[action].progress())
            if discount * regions[action].progress() > most:
                most = discount * regions[action].progress()
                best = mind.action_of[way[0]] if way else action
        return best


def kinds_of_item(mind: Mind) -> tuple[np.ndarray, np.ndarray]:
    """The items that are not noise, and those that tell situations apart.

    A sensor is noise if it has schemas but no reliable one, and nothing depends on its value. It is
    telling if some schema depends on it, other than to say that its result did not hold yet.
    """
    vocabulary = mind.vocabulary
    best: dict[str, float] = defaultdict(float)
    depended = set()
    for schema in mind.transition.schemas:
        depended |= {c.term.name for c in schema.context if c.opposite() not in schema.result}
        for condition in schema.result:
            best[condition.term.name] = max(best[condition.term.name], schema.reliability)
    watched, telling = np.zeros((2, len(vocabulary.items)), bool)
    for sensor, place in zip(vocabulary.sensors, item_slices(vocabulary.sensors), strict=True):
        telling[place] = (sensor.compares.number if sensor.compares else sensor.name) in depended
        watched[place] = telling[place].any() or best.get(sensor.name, 1.0) >= RELIABLE / 2
    return watched, telling
