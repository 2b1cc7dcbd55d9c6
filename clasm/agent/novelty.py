"""Heading for what has not been tried."""

from collections import Counter
from itertools import combinations

import numpy as np

from clasm.base.literals import literal_of
from clasm.data.sensors import ON
from clasm.planning.chart import Chart
from clasm.planning.successors import hashes, rows_of
from clasm.planning.values import prospects

BANDS = 12  # that a number's span is cut into, to count the trials in each
MOST_PAIRED = 16  # sensors; with more, the pairs are so many that only whole states are paired
# An untried move is worth 1, times each of these that applies.
WIDE = 0.6  # it is untried only in the wide view
DULL = 0.4  # every change that this move has made has been seen often
FATAL = 0.3  # it is expected to end the episode with more than the usual loss
RARE = 4  # times: a move with a change seen this seldom is likely to have others in store
WORTH_A_TRIP = 0.1  # after chance and the discount


class Novelty:
    """Counts each move's trials in some views of the state.

    The narrow views are each sensor, each two sensors, and those that a move's schemas read. They
    are soon used up, and schemas generalise from them. The wide view is the whole state.
    """

    def __init__(self, chart: Chart) -> None:
        self.chart, vocabulary = chart, chart.transition.vocabulary
        self._items = np.flatnonzero(chart.telling[: len(vocabulary.primitive_items)])
        names = [vocabulary.conditions[literal_of(item, ON)].term.name for item in self._items]
        numbers = [list(vocabulary.numbers)[at] for at in chart.lattice.kept]
        sensors = list(dict.fromkeys(names + numbers))
        views = {frozenset([name]): list(range(chart.moves)) for name in sensors}
        for pair in combinations(sensors if len(sensors) <= MOST_PAIRED else (), 2):
            views[frozenset(pair)] = list(range(chart.moves))
        for move, read in enumerate(_read_by_moves(chart)):
            views.setdefault(frozenset(read & {*sensors}), []).append(move)
        self._narrow = np.zeros((len(views), chart.moves), bool)  # which moves each view is for
        for at, moves in enumerate(views.values()):
            self._narrow[at, moves] = True
        shown = [[name in view for view in (*views, sensors)] for name in names + numbers]
        self._weights = np.reshape(shown, (-1, len(views) + 1)) * hashes(len(shown), 4)[:, None]
        self._salts = hashes(len(views) + 1, 5)
        self._sights: dict[int, int] = {}
        self._of_node = np.zeros((0, len(views) + 1), np.int64)  # its sight in each view
        self._counts = np.zeros((0, chart.moves))
        self._needs = np.ones(chart.moves)
        self._changes: list[Counter[int]] = [Counter() for _ in range(chart.moves)]
        self._worths: np.ndarray | None = None

    def note(self, nodes: np.ndarray, moves: np.ndarray, changes: np.ndarray) -> None:
        """`changes` are numbers that tell one change from another, and 0 for none."""
        self._catch_up()
        where = self._of_node[nodes], moves[:, None]
        if (self._counts[where] + 1 == self._needs[moves, None]).any():
            self.forget()
        np.add.at(self._counts, where, 1)
        for move, change in zip(moves.tolist(), changes.tolist(), strict=True):
            if change:
                self._changes[move][change] += 1

    def require(self, needs: np.ndarray) -> None:
        """Set how many trials of each move are enough."""
        if (needs != self._needs).any():
            self._needs = needs
            self.forget()

    def forget(self) -> None:
        """Drop the ways that were worked out, as the chart or the counts have changed."""
        self._worths = None

    def worths(self, nodes: np.ndarray, shares: np.ndarray) -> np.ndarray | None:
        """Of each move, as a way to something untried. None if no such thing is within reach."""
        self._catch_up()
        if self._worths is None:
            rarest = np.array([min(own.values(), default=0) for own in self._changes])
            promise = np.where(rarest > RARE, DULL, 1.0)
            here = self.untried(nodes[[shares.argmax()]])[0] * promise
            if here.max() == promise.max():
                return here
            untried, edges = self.untried(np.arange(len(self.chart))) * promise, self.chart.edges
            self._worths = prospects(edges, untried)
        worths = shares @ self._worths[nodes]
        return worths if worths.max() >= WORTH_A_TRIP else None

    def untried(self, nodes: np.ndarray) -> np.ndarray:
        """For each move in each of some nodes."""
        lacking = self._counts[self._of_node[nodes]] < self._needs
        narrow = (lacking[:, :-1] & self._narrow).any(axis=1)
        spans = self.chart.edges.spans.reshape(len(self.chart), -1, 2)[nodes]
        payoffs = self.chart.payoffs[nodes]
        ends = spans[..., 0] == spans[..., 1]
        fatal = ends & (payoffs < np.minimum(0, np.median(payoffs, axis=1, keepdims=True)))
        return np.where(narrow, 1, WIDE * lacking[:, -1]) * np.where(fatal, FATAL, 1)

    def _catch_up(self) -> None:
        """With the nodes that the chart has gained."""
        chart, new = self.chart, slice(len(self._of_node), len(self.chart))
        if new.start == new.stop:
            return
        states, lattice, sights = rows_of(chart.states, new), chart.lattice, self._sights
        bands = np.nan_to_num(lattice.places(states.numbers), nan=-1) // np.ceil(
            (lattice.tops + 1) / BANDS
        )
        codes = np.hstack([states.items[:, self._items], bands.astype(np.int64)])
        keys = codes @ self._weights + self._salts + chart.marks[new, None]
        distinct, places = np.unique(keys, return_inverse=True)
        found = np.array([sights.setdefault(key, len(sights)) for key in distinct.tolist()])
        self._of_node = np.vstack([self._of_node, found[places].reshape(keys.shape)])
        self._counts = np.pad(self._counts, ((0, len(sights) - len(self._counts)), (0, 0)))
        self.forget()


def _read_by_moves(chart: Chart) -> list[set[str]]:
    actions = chart.transition.vocabulary.primitive_actions
    read: dict[str, set[str]] = {action: set() for action in actions}
    for schema in chart.transition.rules:
        read[schema.action].update(condition.term.name for condition in schema.context)
    return [read[action] for action in actions for _ in range(chart.moves // len(actions))]
