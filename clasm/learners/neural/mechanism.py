"""The marginal attribution mechanism, with a network on top that decides what it attends to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from clasm.base.errors import UnseenValue
from clasm.base.literals import literal_count
from clasm.core.conditions import read_conditions
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.learners.marginal.mechanism import Mechanism, Room
from clasm.learners.marginal.tables import NONE, Criteria
from clasm.learners.neural.cycle import Brain, Flow, Goals, Mood, Options, cycles, select, urges
from clasm.learners.neural.network import Network, Nodes
from clasm.planning.delegation import Delegation

SWEEPS = 12  # passes over the links in one cycle, and so the longest chain to a goal
DELEGATED_WEIGHT = 0.02
NEED_RETURNS = 20  # steps until a drive that was satisfied is at full strength again
# A fear that is never put to the test may bar the only way. So fears fade while a need goes unmet.
PATIENCE = 1500  # steps in which they fade to FAINTEST
FAINTEST = 0.15


@dataclass(frozen=True)
class Faculties:
    drives: Mapping[str, float]
    attention: bool
    broadcast: bool
    delegation: bool


class NeuralMechanism(Mechanism):
    def __init__(
        self, vocabulary: Vocabulary, criteria: Criteria, room: Room, faculties: Faculties
    ) -> None:
        room = replace(room, conjunctions=room.conjunctions + len(faculties.drives))
        super().__init__(vocabulary, criteria, room)
        self.faculties, self.delegation = faculties, Delegation(self.width + room.conjunctions)
        drives = {}
        for text, value in faculties.drives.items():
            try:
                drives[read_conditions(text, vocabulary)] = value
            except UnseenValue:
                continue  # the mechanism is made anew when the value turns up
        self.strengths = np.array(list(drives.values()), np.float32)
        self.unmet = np.full(len(drives), PATIENCE)  # steps since each drive was satisfied
        targets = np.array([self._target(vocabulary.literals(own)) for own in drives], np.int64)
        delegated = np.zeros(len(self.tables.changes), np.float32)
        self.goals = Goals(targets, self.strengths.copy(), delegated)
        actions = len(vocabulary.primitive_actions)
        self.first = self.width + actions  # the first schema node
        self.network = Network.of(self.tables, vocabulary, self.conjunctions, bool(drives))
        self.nodes, self.flow = Nodes.at_rest(self.first), Flow.of(len(delegated), 0)
        self.mood = Mood(np.ones(actions), np.zeros(actions))
        self.ticks = 0
        self.live = False  # whether an agent runs the cycles itself, as its steps happen

    def perceive(self, state: np.ndarray, action: int = NONE) -> None:
        """Run one cycle on the values of all the items that there is room for."""
        self._run(state[None], np.array([action]))
        if len(self.strengths):
            self._feel(self.flow.holds[self.goals.targets])
            best = urges(self.network, self.nodes, len(self.mood.whims)).sum(axis=0).max()
            sets = self.flow.holds[literal_count(self.width) :]
            self.delegation.note(np.concatenate([state, sets]), best)

    def select(self, allowed: np.ndarray) -> tuple[int, int]:
        """The schema node that wins this cycle, and its action."""
        return select(self.network, self.nodes, allowed)

    def _feel(self, met: np.ndarray) -> None:
        """A need halves as it is met, and soon returns."""
        self.unmet, needs = (self.unmet + 1) * ~met, self.strengths > 0
        fear = max(FAINTEST, 1 - self.unmet.max(initial=0, where=needs) / PATIENCE)
        need = np.minimum(1, (1 + self.unmet / NEED_RETURNS) / 2)
        self.goals.drives[:] = self.strengths * np.where(needs, need, fear)

    def _target(self, literals: list[int]) -> int:
        """What a drive is for. A set of several items becomes a result that schemas can have."""
        if len(literals) == 1:
            return literals[0]
        self.conjunctions.append(literals)
        return literal_count(self.width) + len(self.conjunctions) - 1

    def _count(self, before: np.ndarray, steps: Experience, after: np.ndarray) -> None:
        super()._count(before, steps, after)
        if self.live:
            return
        firsts = np.flatnonzero(np.append(steps.starts[0] or not self.ticks, steps.starts[1:]))
        states = np.insert(after, firsts, before[firsts], axis=0)
        actions = np.insert(steps.actions.astype(int), firsts, NONE)
        if not len(self.strengths):
            self._run(states, actions)
            return
        for state, action in zip(states, actions.tolist(), strict=True):
            self.perceive(state, action)  # needs change from one cycle to the next

    def _run(self, states: np.ndarray, actions: np.ndarray) -> None:
        sweeps, faculties = SWEEPS if len(self.strengths) else 1, self.faculties
        brain = Brain(self.network, self.nodes, self.flow, self.tables, self.goals)
        options = Options(sweeps, faculties.attention, faculties.broadcast, self.mood)
        cycles(brain, states, actions, self.ticks, options)
        self.ticks += len(states)

    def _review(self) -> None:
        super()._review()
        earlier = self.network.slots
        self.network = Network.of(
            self.tables, self.vocabulary, self.conjunctions, len(self.strengths) > 0
        )
        node_of = np.full(self.tables.total("used"), NONE)
        node_of[earlier] = self.first + np.arange(len(earlier))
        self.nodes = self.nodes.rearranged(
            np.append(np.arange(self.first), node_of[self.network.slots])
        )
        self.flow = Flow.of(len(self.flow.holds), len(self.network.slots))._replace(
            holds=self.flow.holds
        )
        if self.faculties.delegation:
            items, sets = np.split(self.delegation.values(), [self.width])
            values = np.append(np.stack([-items, items], 1), sets)
            is_result = np.isin(np.arange(len(values)), self.network.results)
            self.goals.delegated[:] = DELEGATED_WEIGHT * values * is_result
