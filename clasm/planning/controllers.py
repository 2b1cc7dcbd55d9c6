"""Running a composite action: a plan for its goal from each state, so it recovers from failure."""

from dataclasses import dataclass, field

from clasm.base.errors import NoPlan
from clasm.core.dice import State
from clasm.core.schema import RELIABLE
from clasm.core.terms import Conditions
from clasm.planning.planner import FIRST_BUDGET, Planner

SPARE_STEPS = 3  # beyond twice the first plan's, before the action times out
MOST_WAYS = 10_000  # that are remembered; a world with more states seldom repeats one

Ways = dict[tuple[Conditions, bytes], list[str]]


@dataclass
class Execution:
    planner: Planner
    goal: Conditions
    ways: Ways = field(
        default_factory=dict
    )  # found so far; one planner's executions may share them
    steps_left: int | None = None

    def next_action(self, state: State) -> str | None:
        """None once the goal is reached, no plan is found, or the time is up."""
        way = self._way(state)
        if not way or self.steps_left == 0:
            return None
        self.steps_left = (self.steps_left or 2 * len(way) + SPARE_STEPS) - 1
        return way[0]

    def _way(self, state: State) -> list[str]:
        key = self.goal, b"".join(part.tobytes() for part in state)
        if key not in self.ways:
            if len(self.ways) > MOST_WAYS:
                self.ways.clear()
            try:
                plan = self.planner.in_stages(state, self.goal, RELIABLE, FIRST_BUDGET)
            except NoPlan:
                plan = None
            self.ways[key] = plan.actions if plan else []
        return self.ways[key]
