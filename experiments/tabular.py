"""Tabular agents to compare with. They follow the same protocol as `clasm.Agent`."""

from collections import Counter, defaultdict

import gymnasium
import numpy as np

from clasm.agent.actor import Actor
from clasm.planning.values import Edges, solve
from clasm.sources.environments import Brought


class Table(Actor):
    """Numbers each distinct observation. Each cell of a Box is cut at its `edges`."""

    def __init__(self, env: gymnasium.Env, seed: int, edges: np.ndarray | None = None) -> None:
        super().__init__(env, seed)
        self.edges, self.moves, self.numbers = edges, len(self._allowed), {}

    def number(self, reading: list[np.ndarray]) -> int:
        cells = reading if self.edges is None else [(reading[0] > self.edges).sum(axis=0)]
        return self.numbers.setdefault(b"".join(c.tobytes() for c in cells), len(self.numbers))

    def _begin(self, reading: list[np.ndarray]) -> None:
        self.here = self.number(reading)

    def best(self, worths: np.ndarray) -> int:
        ties = np.flatnonzero(worths >= worths.max() - 1e-9)
        return int(ties[self._rng.integers(len(ties))])


class QLearning(Table):
    """Random actions become rarer: `whim` is the step at which they are half of all."""

    def __init__(self, env, seed, rate: float, start: float, whim: float, discount: float) -> None:
        super().__init__(env, seed)
        self.rate, self.whim, self.discount = rate, whim, discount
        self.worths = defaultdict(lambda: np.full(self.moves, float(start)))

    def _choose(self) -> int:
        if self._rng.random() * (self.whim + len(self._recorder.actions)) < self.whim:
            return int(self._rng.integers(self.moves))
        return self.best(self.worths[self.here])

    def _learn(self, action: int, reading: list[np.ndarray], brought: Brought) -> None:
        was, self.here = self.worths[self.here], self.number(reading)
        onward = 0 if brought.terminated else self.discount * self.worths[self.here].max()
        was[action] += self.rate * (brought.reward + onward - was[action])


class Counts(Table):
    """Value iteration on counts. A pair with fewer than `known` trials ends, and pays `hope`.

    With a high hope this is R-max. It goes on counting, and plans again as a pair's trials double.
    """

    def __init__(self, env, seed, known: int, hope: float, edges: np.ndarray | None = None) -> None:
        super().__init__(env, seed, edges)
        self.known, self.hope, self.stale = known, hope, True
        self.counts, self.trials, self.rewards = defaultdict(Counter), Counter(), Counter()
        self.worths, self.walking, self.frozen = np.zeros((0, self.moves)), False, False

    def _choose(self) -> int:
        pairs = range(self.here * self.moves, (self.here + 1) * self.moves)
        unknown = np.array([self.trials[pair] < self.known for pair in pairs])
        if self.walking or unknown.all():
            return int(self._rng.integers(self.moves))
        if unknown.any() and not self.frozen:
            return self.best(unknown)
        if self.stale or self.here >= len(self.worths):
            self.worths, self.stale = self._solved(), False
        return self.best(self.worths[self.here])

    def _learn(self, action: int, reading: list[np.ndarray], brought: Brought) -> None:
        pair, self.here = self.here * self.moves + action, self.number(reading)
        if not self.frozen:
            self.trials[pair] += 1
            self.rewards[pair] += brought.reward
            self.counts[pair][self.here] += not brought.terminated
            self.stale |= np.log2(self.trials[pair] / self.known) % 1 == 0

    def _solved(self) -> np.ndarray:
        payoffs = np.full((len(self.numbers), self.moves), float(self.hope))
        spans, targets, chances = np.zeros((payoffs.size, 2), np.int64), [], []
        for pair, counts in self.counts.items():
            if (trials := self.trials[pair]) >= self.known:
                payoffs.flat[pair] = self.rewards[pair] / trials
                spans[pair] = len(targets), len(targets) + len(counts)
                targets += counts
                chances += [count / trials for count in counts.values()]
        edges = Edges(spans, np.array(targets, np.int64), np.array(chances, float))
        return solve(edges, payoffs, np.zeros(len(payoffs)))
