"""What a log's steps say about their own order, alignment and episodes.

Evidence is in nats. `pairs` are rows (2 x steps) of which the second follows the first.
"""

from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cached_property

import numpy as np

from clasm.data.sensors import FEW_CODES, Column

DECISIVE = 10  # odds of 22,000 to 1, so that chance does not decide among a log's many tests
SAMPLE = 20_000  # steps; more would settle nothing that these leave open
WITNESSES = 24  # the sensors that change most; the rest of a wide log adds time and little else
BINS = 8  # for a sensor of many values, so that each is seen often


class Crossing(Enum):
    """What the sensors do between some pairs of rows."""

    RESET = "they start afresh"
    MIXED = "some start afresh, and some carry on"
    CARRY_ON = "they go on as in any other step"
    UNKNOWN = "the steps do not tell"


def plainly_more(one: float, other: float) -> bool:
    return one > 2 * other + DECISIVE


def dependence(one: np.ndarray, other: np.ndarray, given: np.ndarray | None = None) -> float:
    """What one array of small codes tells of another, less a nat for each degree of freedom."""
    if not len(one):
        return 0.0
    counts = _counts(np.zeros_like(one) if given is None else given, one, other)
    rows, columns = counts.sum(2, keepdims=True), counts.sum(1, keepdims=True)
    expected, seen = rows * columns / rows.sum(1, keepdims=True).clip(1), counts > 0
    freedom = ((rows > 0).sum(1) - 1).clip(0) * ((columns > 0).sum(2) - 1)
    return max(0.0, counts[seen] @ np.log(counts[seen] / expected[seen]) - freedom.sum())


class Evidence:
    def __init__(self, sensors: Iterable[Column], actions: Column) -> None:
        self.sensors, self.actions = list(sensors), actions

    def acts(self, rows: np.ndarray) -> np.ndarray:
        return _small(self.actions, rows)

    def effect(self, pairs: np.ndarray, acting: int = 0, but: str | None = None) -> float:
        """How much the action on each pair's first (0) or second (1) row tells of the change."""
        pairs, total = self._acted(pairs, acting), 0.0
        acts = self.acts(pairs[acting])
        for column in self._others(but):
            before, after = _small(column, pairs)
            if column.is_numeric and len(column.labels) > FEW_CODES:  # a step seldom leaves its bin
                after = np.sign(column.codes[pairs[1]] - column.codes[pairs[0]]) + 1
            total += dependence(acts, after, before)
        return total

    def memory(self, pairs: np.ndarray, but: str | None = None) -> float:
        """How much each pair's first row tells of its second."""
        return sum(dependence(*_small(column, pairs[:, :SAMPLE])) for column in self._others(but))

    def foresight(self, pairs: np.ndarray) -> tuple[float, float]:
        """What each pair's first row tells of the second's action: alone, and given the second."""
        pairs = self._acted(pairs, 1)
        acts, values = self.acts(pairs[1]), [_small(column, pairs) for column in self._witnesses]
        alone = sum(dependence(acts, before) for before, _ in values)
        return alone, sum(dependence(acts, before, after) for before, after in values)

    def crossing(
        self,
        within: np.ndarray,
        across: np.ndarray,
        but: str | None = None,
        enough: float = DECISIVE,
    ) -> Crossing:
        """Whether the pairs `across` are steps like those `within`, or fresh starts."""
        within, across = self._acted(within, 0), self._acted(across, 0)
        odds = [self._odds_of_reset(column, within, across) for column in self._others(but)]
        if max(odds, default=0) > enough:
            return Crossing.MIXED if min(odds) < -DECISIVE else Crossing.RESET
        return Crossing.CARRY_ON if sum(odds) < -DECISIVE else Crossing.UNKNOWN

    def _odds_of_reset(self, column: Column, within: np.ndarray, across: np.ndarray) -> float:
        if not within.size or not across.size:
            return 0.0
        changes = (np.diff(column.codes[pairs], axis=0) != 0 for pairs in (within, across))
        if not next(changes).any() and next(changes).mean() < 1 / 2:
            return 0.0  # such as the participant, who outlasts an episode
        shape = FEW_CODES + 1, *[min(len(column.labels), FEW_CODES) + 1] * 2
        counts = _counts(self.acts(within[0]), *_small(column, within), shape=shape)
        before, after = _small(column, across)
        acts, steps = self.acts(across[0]), np.arange(len(after))
        fresh = (np.bincount(after)[after] - 1 + 1 / shape[-1]) / len(after)

        def odds(usual: np.ndarray) -> float:
            going_on = (usual[steps, after] + fresh) / (usual.sum(axis=1) + 1)
            return float(np.log(fresh / going_on).sum())

        # A fresh start does not depend on the value before. Each step is judged by the others.
        others = _counts(acts, before, after, shape=shape)[acts, before]
        others[steps, after] -= 1
        if odds(others) < -DECISIVE:
            return odds(others)
        usual = counts[acts, before]
        # Where this action was never seen from this value, any action's steps stand in.
        return odds(np.where(usual.any(axis=1, keepdims=True), usual, counts.sum(axis=0)[before]))

    def _acted(self, pairs: np.ndarray, acting: int) -> np.ndarray:
        pairs = pairs[:, :: 1 + pairs.shape[1] // SAMPLE]
        return pairs[:, self.actions.codes[pairs[acting]] >= 0]

    def _others(self, name: str | None) -> Iterator[Column]:
        return (column for column in self._witnesses if column.name != name)

    @cached_property
    def _witnesses(self) -> list[Column]:
        varied = (column for column in self.sensors if len(column.labels) > 1)
        return sorted(varied, key=lambda c: -np.count_nonzero(np.diff(c.codes[:SAMPLE])))[
            :WITNESSES
        ]


def _small(column: Column, rows: np.ndarray) -> np.ndarray:
    """Some readings as codes up to FEW_CODES, with 0 for Unknown."""
    codes, values = column.codes[rows].astype(np.intp), len(column.labels)
    if values <= FEW_CODES:
        return codes + 1
    return np.where(
        codes < 0, 0, 1 + (codes * BINS // values if column.is_numeric else codes % FEW_CODES)
    )


def _counts(*codes: np.ndarray, shape: tuple[int, ...] = ()) -> np.ndarray:
    shape = shape or tuple(int(axis.max()) + 1 for axis in codes)
    cells = np.ravel_multi_index(codes, shape)
    return np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)
