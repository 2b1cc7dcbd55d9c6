"""The states within reach, listed, with what each move brings in each."""

from collections.abc import Iterator

import numpy as np

from clasm.core.dice import State
from clasm.core.transition import Transition
from clasm.data.sensors import OFF, ON
from clasm.planning.aims import Aims
from clasm.planning.lattice import Lattice
from clasm.planning.search import Index, relevant_to
from clasm.planning.successors import Outcomes, Successors, hashes, rows_of
from clasm.planning.values import Edges

BUDGET = 2**26  # outcomes times their items: under a second's work
OVERHEAD = 32  # what an outcome costs whatever its size, in items
BELIEF_GRAIN = 24  # steps in the root of a probability, so that small doubts stay apart
FEW_NUMBERS = 5  # with more, a lattice has no points to spare for those that bear on nothing
DETAILS = (1.0, 1 / 8, 1 / 64)  # to try in turn, where numbers or beliefs make too many states


class Chart:
    """A node is all states that agree in what bears on the aims, or on the items in `also`.

    Those are what a learner watches. Its chart also reaches beyond the numbers that it has met.
    """

    def __init__(
        self,
        transition: Transition,
        index: Index,
        aims: Aims,
        also: np.ndarray | None = None,
        detail: float = 1.0,
    ) -> None:
        self.transition, self.aims, vocabulary = transition, aims, transition.vocabulary
        items = aims.items if also is None else np.append(aims.items, np.flatnonzero(also))
        relevant = np.empty(len(vocabulary.items), bool)
        ends, numbers = transition.dynamics.layout.ends, vocabulary.numbers.values()
        sensed = np.array([sensor.role == "sensor" for sensor in numbers], bool)
        relevant_to(index, ends, items, relevant)
        # A number that bears on nothing may do so beyond the log, if actions can drive it there.
        driven = sensed & np.array(
            [any(e.summands and not e.sets for e in s.effects) for s in numbers], bool
        )
        if (driven | sensed & relevant[index.number_items]).sum() <= FEW_NUMBERS:
            relevant_to(index, ends, np.append(items, index.number_items[driven]), relevant)
        self._successors = Successors(transition, index.settings, relevant)
        self.moves, graded = self._successors.moves, transition.dynamics.groups.items
        kept = np.flatnonzero(sensed & relevant[index.number_items])
        self.lattice = Lattice(vocabulary, kept, aims.wishes, detail, also is not None)
        self.telling = relevant & ~vocabulary.is_outcome  # the items that tell nodes apart
        self.telling[graded] = False
        self.telling[transition.dynamics.rules.arithmetic.thresholds["item"]] = False
        self.believed, self._grain = relevant[graded], BELIEF_GRAIN * detail**0.5
        self._hashes = hashes(len(relevant), 1) * self.telling, hashes(len(graded), 2)
        self._place_hashes = hashes(len(kept), 3)
        self.is_exact = not len(kept) and not self.believed.any()
        self.clear()

    def clear(self) -> None:
        sizes = len(self.telling), len(self.believed), len(self.transition.vocabulary.numbers)
        self.states = State(
            np.zeros((0, sizes[0]), np.int8), *(np.zeros((0, n)) for n in sizes[1:])
        )
        self.marks = np.zeros(0, np.int64)  # for each node: see `locate`
        self.edges = Edges(np.zeros((0, 2), np.int64), np.zeros(0, np.int64), np.zeros(0))
        # For each node and move: the expected primitive value, its expected square, and the
        # extent to which it leaves what the log covered, from 0 to 1.
        self.payoffs, self.squares, self.strays = np.zeros((3, 0, self.moves))
        self._nodes: dict[int, int] = {}
        self._grown = self._work = 0

    def __len__(self) -> int:
        return len(self._nodes)

    def keys(self, states: State) -> np.ndarray:
        """Without the numbers."""
        keys = states.items @ self._hashes[0]
        if len(self.believed):
            cells = (np.sqrt(states.belief) * self._grain).round().astype(np.int64)
            keys = keys + (cells * self.believed) @ self._hashes[1]
        return keys

    def change(self, before: State, after: State) -> np.ndarray:
        """A number that is the same for the same change of items, and 0 for none."""
        return (after.items - before.items) @ self._hashes[0]

    def locate(self, states: State, mark: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, the nodes that stand for them, and each node's share of its row.

        A `mark` sets states apart that the model cannot: those with readings that it never saw.
        """
        keys, lattice = self.keys(states) + mark, self.lattice
        rows, shares = np.arange(len(keys)), np.ones(len(keys))
        if len(lattice.kept):
            rows, places, shares = lattice.corners(states.numbers)
            keys = keys[rows] + places @ self._place_hashes
        known, table = len(self), self._nodes
        nodes = np.array([table.setdefault(key, len(table)) for key in keys.tolist()], np.int64)
        if len(self) > known:
            distinct, firsts = np.unique(nodes, return_index=True)
            firsts = firsts[distinct >= known]
            new = rows_of(states, rows[firsts])
            new.items[:, self.transition.dynamics.layout.ends] = OFF
            if len(lattice.kept):
                new.numbers[:, lattice.kept] = lattice.numbers_at(places[firsts])
            self._add(new, mark)
        return rows, nodes, shares

    def grow(self, budget: int = BUDGET) -> bool:
        """Follow every move from every node, the nearest first. False if the budget ran out."""
        while self._grown < len(self):
            first, layer = self._grown, rows_of(self.states, slice(self._grown, len(self)))
            done = np.zeros(len(layer.items) * self.moves, bool)
            for outcomes in self._successors.of(layer):
                done[outcomes.pairs] = True
                self._link(outcomes._replace(pairs=outcomes.pairs + first * self.moves))
                if self._work > budget and first:
                    return False
            self._bar(np.flatnonzero(~done) + first * self.moves)
            self._grown += len(layer.items)
        return True

    def lead(self, pairs: np.ndarray, targets: np.ndarray, chances: np.ndarray) -> None:
        """Give some pairs, which are in order, these edges in place of any that they had."""
        spans, known, odds = self.edges
        distinct, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
        spans[distinct] = len(known) + np.stack([firsts, firsts + counts], axis=1)
        self.edges = Edges(spans, np.append(known, targets), np.append(odds, chances))

    def onward(self, pair: int) -> Iterator[tuple[int, float]]:
        own = slice(*self.edges.spans[pair])
        return zip(self.edges.targets[own].tolist(), self.edges.chances[own].tolist(), strict=True)

    def wary_payoffs(self) -> np.ndarray:
        """Leaving what the log covered costs as much as a usual step brings."""
        return self.payoffs - self.strays * np.abs(self.payoffs).mean()

    def is_over(self, states: State) -> np.ndarray:
        ended = (states.items[..., self.transition.dynamics.layout.ends] == ON).any(axis=-1)
        return ended | self.aims.goal.holds(states) if self.aims.goal else ended

    def _add(self, new: State, mark: int) -> None:
        count = len(new.items)
        self.states = State(*map(np.concatenate, zip(self.states, new, strict=True)))
        self.marks = np.append(self.marks, [mark] * count)
        blank, spans = np.zeros((count, self.moves)), np.zeros((count * self.moves, 2), np.int64)
        tables = self.payoffs, self.squares, self.strays
        self.payoffs, self.squares, self.strays = (np.vstack([own, blank]) for own in tables)
        self.edges = self.edges._replace(spans=np.vstack([self.edges.spans, spans]))

    def _link(self, outcomes: Outcomes) -> None:
        after, pairs, chances = outcomes
        gains = self.aims.reward_in(after)
        if self.aims.wishes:
            gains += self.aims.gained(rows_of(self.states, pairs // self.moves), after)
        np.add.at(self.payoffs.reshape(-1), pairs, chances * gains)
        np.add.at(self.squares.reshape(-1), pairs, chances * gains**2)
        going = np.flatnonzero(~self.is_over(after))
        after, pairs, chances = rows_of(after, going), pairs[going], chances[going]
        np.add.at(self.strays.reshape(-1), pairs, chances * self.lattice.beyond(after.numbers))
        rows, nodes, shares = self.locate(after)
        self.lead(pairs[rows], nodes, chances[rows] * shares)
        self._work += len(gains) * (len(self.telling) + len(self.believed) * 8 + OVERHEAD)
        self._work += len(nodes) * OVERHEAD

    def _bar(self, pairs: np.ndarray) -> None:
        """Moves outside their action's scope get nowhere, and cost as much as any."""
        if len(pairs):
            self.lead(pairs, pairs // self.moves, np.ones(len(pairs)))
            self.strays.reshape(-1)[pairs] = 1
            self.payoffs.reshape(-1)[pairs] = min(0, self.payoffs.min())


def charted(
    transition: Transition, index: Index, aims: Aims, start: State, also: np.ndarray | None = None
) -> tuple[Chart, bool]:
    """The finest chart from a start that the budget allows, and whether it is complete."""
    for detail in DETAILS[also is not None :]:  # a learner solves its chart again and again
        chart = Chart(transition, index, aims, also, detail)
        chart.locate(rows_of(start, None))
        if (complete := chart.grow()) or chart.is_exact:
            break
    return chart, complete
