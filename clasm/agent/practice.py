"""Exploring from where the composite actions lead."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from clasm.agent.agent import Agent
from clasm.agent.curiosity import kinds_of_item
from clasm.core.schema import CompositeAction
from clasm.core.terms import Condition
from clasm.core.vocabulary import Vocabulary
from clasm.data.sensors import ON
from clasm.model.model import Model
from clasm.planning.controllers import Execution, Ways
from clasm.sources.environments import Brought

PRACTICE = 0.8  # of a level's steps; the rest follow its way of exploring
NEWEST = 0.8  # of the goals, from the last level that made any: the others have had their turn
LONGEST_STAY = 128  # steps in which a goal is kept up on purpose; each doubling is as likely
UNDOING = 0.5  # an action that loses a goal more often than this is put off during a stay
LINGERING = 0.05  # the chance in each step after a stay of leaving a goal that still holds
# A stay that ends in an outcome this rare is lucky. Stretches of it are done again until the
# outcome is no longer rare, which shows what part of it mattered.
LUCKY = 0.15
REPEATING = 0.7  # of the stays, while there is a lucky one


@dataclass
class Stays:
    """What has come of staying at one goal."""

    outcomes: Counter[Hashable] = field(default_factory=Counter)
    latest: dict[Hashable, list[int]] = field(default_factory=dict)  # the actions before each
    tried: Counter[int] = field(default_factory=Counter)  # each action, at the goal
    lost: Counter[int] = field(default_factory=Counter)  # the goal, by each action

    def note(self, outcome: Hashable, actions: list[int]) -> None:
        self.lost[actions[-1]] += 1
        self.outcomes[outcome] += 1
        self.latest[outcome] = actions

    def to_repeat(self, rng: np.random.Generator) -> list[int]:
        """A lucky stay with either end cut short, and then its last action. Often none."""
        lucky = [own for own, n in self.outcomes.items() if n < LUCKY * self.outcomes.total()]
        if not lucky or rng.random() > REPEATING:
            return []
        *before, last = self.latest[lucky[rng.integers(len(lucky))]]
        cut = rng.integers(len(before) + 1)
        return [*(before[:cut], before[cut:], before)[rng.integers(3)], last]


class Pupil(Agent):
    """Gathers each level's steps: it carries out a composite action, and tries things there.

    Until it is given a model, it learns one level as it acts.
    """

    def __init__(self, env: gymnasium.Env, learner: Any, explore: str, seed: int) -> None:
        super().__init__(env, learner=learner, explore=explore, seed=seed)
        self._goals: list[Condition] = []
        self._execution: Execution | None = None
        self._kept: Condition | None = None  # the goal that it has reached, while that holds
        self._stay = self._credit = 0.0
        self._done: list[int] = []  # in this stay
        self._script: list[int] = []  # what is left of a stay that it repeats

    def take_up(self, model: Model) -> None:
        """Build on this model from now on."""
        self.learner, self._credit = None, 0.0
        self._ways: Ways = {}
        self._stays = defaultdict[Condition, Stays](Stays)
        mind = self._adopt(model)
        vocabulary, self._telling = mind.vocabulary, kinds_of_item(mind)[1]
        usable = [a for a in vocabulary.composite_actions if a.goal in vocabulary.literal]
        self._goals = [action.goal for action in usable]
        if usable:
            newest = self._newest(vocabulary, usable)
            self._odds = NEWEST * newest / newest.sum() + (1 - NEWEST) / len(usable)

    def _newest(self, vocabulary: Vocabulary, actions: list[CompositeAction]) -> np.ndarray:
        """A weight for each of the last level's goals: the more, the seldomer it has held.

        A synthetic item lies on the way to something sensed, which leads further.
        """
        ranks = [(a.level, a.goal.item in vocabulary.primitive_items) for a in actions]
        held = np.zeros(len(vocabulary.items))
        if self._recorder.actions:
            steps = self.experience.aligned(vocabulary.sensors, vocabulary.primitive_actions)
            held[: len(steps.items)] = (steps.before == ON).sum(axis=0)
        held = held[[vocabulary.place(action.goal.item) for action in actions]]
        return np.array([rank == max(ranks) for rank in ranks]) / (1 + held)

    def _begin(self, reading: list[np.ndarray]) -> None:
        super()._begin(reading)
        self._execution = self._kept = None

    def _choose(self) -> int:
        self._credit += PRACTICE
        action = self._practise() if self._goals else None
        if action is None:
            return super()._choose()
        self._credit -= 1
        self._motive = "it practises a composite action"
        return action

    def _practise(self) -> int | None:
        mind = self._mind
        assert mind
        if not (self._execution or self._kept) and self._credit > 0:
            goal = self._goals[self._rng.choice(len(self._goals), p=self._odds)]
            self._execution = Execution(mind.planner, (goal,), self._ways)
        if execution := self._execution:
            if move := execution.next_action(mind.now):
                return mind.action_of[mind.planner.moves.index(move)]
            self._execution = None
            if self._holds(execution.goal[0]):
                self.explorer.composites_taken += execution.steps_left is not None
                self._kept, self._stay = execution.goal[0], LONGEST_STAY ** self._rng.random()
                self._done, self._script = [], self._stays[self._kept].to_repeat(self._rng)
        if not self._kept:
            return None
        if self._script:
            return self._script.pop(0)
        self._stay -= 1
        actions, stays = np.flatnonzero(self._allowed).tolist(), self._stays[self._kept]
        safe = [a for a in actions if self._stay > 0 and stays.lost[a] <= UNDOING * stays.tried[a]]
        return (safe or actions)[self._rng.integers(len(safe or actions))]

    def _learn(self, action: int, reading: list[np.ndarray], brought: Brought) -> None:
        super()._learn(action, reading, brought)
        if (mind := self._mind) and self._kept:
            lost = not self._holds(self._kept)
            self._done.append(action)
            if lost:
                outcome = mind.state[self._telling].tobytes(), mind.mark
                self._stays[self._kept].note(outcome, self._done)
            self._stays[self._kept].tried[action] += 1
            if lost or (self._stay < 0 and self._rng.random() < LINGERING):
                self._kept = None

    def _holds(self, goal: Condition) -> bool:
        assert self._mind
        return bool(self._mind.state[self._mind.vocabulary.place(goal.item)] == goal.on)
