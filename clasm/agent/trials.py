"""The agent's own steps, which correct a chart at once where the schemas are wrong."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import log

import numpy as np

from clasm.planning.chart import Chart

END = -1  # in place of a node
UNFORESEEN = 1e-3  # the least probability that a model is taken to give any outcome
DOUBT = 4.0  # nats against the schemas, beyond one for each outcome, before steps overrule them
SIGMAS = 3.0  # the same for the mean of a pair's payoffs
CLOSE = 0.05  # of a payoff: a difference that is not worth correcting
REVIEW = 1.25  # of a pair's trials between two checks, so that a well-tried pair costs nothing


@dataclass(slots=True)
class Tally:
    """One move in one node: what the schemas expect, and what came."""

    odds: defaultdict[int, float]
    payoff: float
    variance: float
    outcomes: Counter[int] = field(default_factory=Counter)
    total: float = 0.0
    trials: int = 0
    latest: tuple[int, bool, bool] | None = None
    due: float = 0.0
    corrected: bool = False

    def is_doubted(self, chancy: bool) -> bool:
        """Where nothing is left to chance, one step says all."""
        miss, allowed = abs(self.total / self.trials - self.payoff), CLOSE * abs(self.payoff) + 1e-9
        evidence = sum(
            count * log(count / self.trials / max(UNFORESEEN, self.odds[target]))
            for target, count in self.outcomes.items()
        )
        if not chancy:
            return evidence > UNFORESEEN * self.trials or miss > allowed
        allowed += SIGMAS * (self.variance / self.trials) ** 0.5
        return evidence > DOUBT + len(self.outcomes) or miss > allowed


class Trials:
    """`weight` is how many trials of each pair the schemas rest on, beside those noted here."""

    def __init__(self, chart: Chart, weight: float) -> None:
        self.chart, self.weight = chart, weight
        self.repeats, self.differed = [0] * chart.moves, [0] * chart.moves
        self._tallies: dict[int, Tally] = {}
        self._unchecked: set[int] = set()

    def chanciness(self) -> np.ndarray:
        """For each move, how often it came out otherwise than the last time in the same node."""
        return np.divide(self.differed, np.maximum(self.repeats, 1))

    def note(self, pair: int, target: int, payoff: float) -> None:
        tally, move = self._tallies.get(pair) or self._open(pair), pair % self.chart.moves
        outcome = target, payoff > 0, payoff < 0
        if tally.latest:
            self.repeats[move] += 1
            self.differed[move] += outcome != tally.latest
            if outcome != tally.latest and self.differed[move] == 1:
                self._unchecked.update(p for p in self._tallies if p % self.chart.moves == move)
        tally.outcomes[target] += 1
        tally.total, tally.trials, tally.latest = tally.total + payoff, tally.trials + 1, outcome
        if tally.trials >= tally.due or tally.outcomes[target] == 1:
            self._unchecked.add(pair)

    def correct(self) -> bool:
        """Bring the chart up to date. Returns whether that changed it."""
        edges: list[tuple[int, int, float]] = []
        for pair in sorted(self._unchecked):
            tally = self._tallies[pair]
            chancy = bool(self.weight or self.differed[pair % self.chart.moves])
            was, tally.corrected = tally.corrected, tally.is_doubted(chancy)
            tally.due = tally.trials * REVIEW
            if was or tally.corrected:
                edges += self._mended(pair, tally, self.weight + chancy)
        self._unchecked.clear()
        if edges:
            self.chart.lead(*map(np.array, zip(*edges, strict=True)))
        return bool(edges)

    def _mended(self, pair: int, tally: Tally, weight: float) -> list[tuple[int, int, float]]:
        own = tally.trials / (tally.trials + weight) if tally.corrected else 0.0
        self.chart.payoffs.flat[pair] = own * tally.total / tally.trials + (1 - own) * tally.payoff
        self.chart.strays.flat[pair] = 0
        edges = [(pair, 0, 0.0)]  # so that a pair which always ends loses its edges too
        for target in sorted({*tally.odds, *tally.outcomes} - {END}):
            chance = own * tally.outcomes[target] / tally.trials + (1 - own) * tally.odds[target]
            edges += [(pair, target, chance)] if chance else []
        return edges

    def _open(self, pair: int) -> Tally:
        odds = defaultdict[int, float](float)
        for target, chance in self.chart.onward(pair):
            odds[target] += chance
        odds[END] = 1 - sum(odds.values())
        payoff, square = self.chart.payoffs.item(pair), self.chart.squares.item(pair)
        self._tallies[pair] = Tally(odds, payoff, max(0.0, square - payoff**2))
        return self._tallies[pair]
