"""Choosing actions for what they may teach: at random, or as Drescher does."""

import numpy as np

from clasm.agent.mind import Mind
from clasm.base.literals import item_of, value_of
from clasm.core.dice import State
from clasm.core.odds import which_hold
from clasm.planning.controllers import Execution

COMPOSITE_CHANCE = 0.05  # that a choice is a composite action, if the one drawn is enabled
MEMORY = 0.95  # of a schema's recent activations, for each step
HABITUATES_AT = 4.0
NEAR_THE_BEST = 0.15


class Explorer:
    """Takes actions at random. Once there is a model, some of them are composite."""

    def __init__(self, actions: int, rng: np.random.Generator) -> None:
        self.actions, self.rng = actions, rng
        self.mind: Mind | None = None
        self.execution: Execution | None = None
        self.composites_taken = 0

    def adopt(self, mind: Mind) -> None:
        self.mind, self.execution = mind, None

    def choose(self) -> int:
        mind = self.mind
        if mind is None:
            return int(self.rng.integers(self.actions))
        action = self.execution and self.execution.next_action(mind.now)
        goals = list(mind.vocabulary.goals.values()) if not action else []
        if goals and self.rng.random() < COMPOSITE_CHANCE:
            goal = goals[self.rng.integers(len(goals))]
            if goal in mind.vocabulary.literal:
                self.execution = Execution(mind.planner, (goal,))
                action = self.execution.next_action(mind.now)
                self.composites_taken += bool(action)
        if action:
            return mind.action_of[mind.planner.moves.index(action)]
        self.execution = None
        return self.primitive(mind)

    def primitive(self, mind: Mind) -> int:
        return int(self.rng.integers(self.actions))

    def observe(self, before: State, action: int, after: np.ndarray) -> None:
        """Take note of a step, whoever chose it."""


class Drescher(Explorer):
    """Picks among the applicable schemas by hysteresis, habituation, equalisation and inverses."""

    def __init__(self, actions: int, rng: np.random.Generator) -> None:
        super().__init__(actions, rng)
        self.taken = np.zeros(actions)

    def adopt(self, mind: Mind) -> None:
        super().adopt(mind)
        places = mind.vocabulary.action_index
        own = (mind.action_of[places[schema.action]] for schema in mind.transition.rules)
        # The bare schemas come last, and always apply.
        self.of_schema = np.array([*own, *range(self.actions)])
        self.recent = np.zeros(len(self.of_schema))
        self.undoes = np.zeros(len(self.of_schema), bool)
        self.chosen = -1

    def importance(self, mind: Mind) -> np.ndarray:
        applies = np.append(
            which_hold(mind.transition.dynamics.rules.contexts, mind.state), [True] * self.actions
        )
        # Recent use makes a schema more attractive, until it has been used too much.
        familiar = self.recent * (1 - self.recent / HABITUATES_AT) / 2
        neglected = (self.taken.mean() - self.taken)[self.of_schema] / 20
        return np.where(applies, familiar + neglected + 0.25 * self.undoes, -np.inf)

    def primitive(self, mind: Mind) -> int:
        importance = self.importance(mind)
        self.chosen = int(
            self.rng.choice(np.flatnonzero(importance >= importance.max() - NEAR_THE_BEST))
        )
        return int(self.of_schema[self.chosen])

    def observe(self, before: State, action: int, after: np.ndarray) -> None:
        assert self.mind
        self.taken[action] += 1
        self.recent *= MEMORY
        self.recent[self.chosen] += self.of_schema[self.chosen] == action
        results = self.mind.transition.dynamics.rules.results
        items = item_of(results.values)
        was = before.items[items]
        undoing = (was != after[items]) & (was == value_of(results.values))
        undone = np.append(0, undoing.cumsum())[results.starts]
        self.undoes[: -self.actions] = np.diff(undone) > 0
