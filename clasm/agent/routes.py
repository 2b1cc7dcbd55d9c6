"""Pursuit where the states are too many to list: follow a plan, or else look a little ahead."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from clasm.agent.mind import Mind
from clasm.agent.pursuit import Urge
from clasm.core.dice import State
from clasm.core.schema import RELIABLE
from clasm.core.terms import Conditions
from clasm.planning.chart import BUDGET, Chart
from clasm.planning.successors import rows_of
from clasm.planning.values import DISCOUNT, solve

CHANCY = 0.1  # the least reliability that is worth a try when nothing better leads to a goal
LOOK = BUDGET // 64  # for each look ahead: some milliseconds
# The states that a search may meet: few after one that failed, and then more with every step.
FEWEST, MOST, REGAINED = 3000, 100_000, 300
PLAN, AHEAD = "it is the next step of a plan", "it has the greatest return in the next few steps"


class Routes:
    def __init__(
        self, mind: Mind, chart: Chart, values: Mapping[Conditions, float], rng: np.random.Generator
    ) -> None:
        self.mind, self.chart, self.rng = mind, chart, rng
        chart.clear()
        gains = [(goal, value) for goal, value in values.items() if value > 0]
        self._goals = sorted(gains, key=lambda gain: -gain[1])
        self.visits: Counter[bytes] = Counter()
        self._steps: dict[bytes, tuple[int, float] | None] = {}  # the next move, and its worth
        self._budget = MOST

    def urge(self) -> Urge | None:
        """None if the agent is going in circles."""
        key, self._budget = self._key(self.mind.now), min(MOST, self._budget + REGAINED)
        # A model can be wrong the same way every time, and then only trying another way helps.
        self.visits[key] += 1
        if self.rng.random() < min(0.5, (self.visits[key] - 1) / 4) and self._goals:
            return None
        return Urge(self.worths(), PLAN if self._steps[key] else AHEAD)

    def worths(self) -> np.ndarray:
        if (key := self._key(self.mind.now)) not in self._steps:
            self._steps[key] = None
            self._plan()
        if step := self._steps[key]:
            return (np.arange(self.chart.moves) == step[0]) * step[1]
        chart, (nodes, shares) = self.chart, self._look(LOOK)
        return shares @ solve(chart.edges, chart.wary_payoffs(), np.zeros(len(chart)))[nodes]

    def payoffs(self) -> np.ndarray:
        nodes, shares = self._look(0)
        return shares @ self.chart.payoffs[nodes]

    def _look(self, budget: int) -> tuple[np.ndarray, np.ndarray]:
        self.chart.clear()
        place = self.chart.locate(rows_of(self.mind.now, None))[1:]
        self.chart.grow(budget)
        return place

    def _plan(self) -> None:
        """To the most valued goal within reach. Its steps are kept for the states on the way."""
        mind, state = self.mind, self.mind.now
        for reliability in (RELIABLE, 0.5, CHANCY):
            for goal, value in self._goals:
                plan = mind.planner.route(state, goal, reliability, self._budget)
                if plan and plan.actions:
                    for done, name in enumerate(plan.actions):
                        worth = (
                            value
                            * max(CHANCY, plan.probability)
                            * DISCOUNT ** (len(plan) - done - 1)
                        )
                        move = mind.planner.moves.index(name)
                        self._steps[self._key(state)] = move, worth
                        state = mind.expected(state, mind.action_of[move])
                    return
        self._budget = FEWEST

    def _key(self, state: State) -> bytes:
        row = rows_of(state, None)
        return (
            self.chart.keys(row).tobytes()
            + self.chart.lattice.places(row.numbers).round().tobytes()
        )
