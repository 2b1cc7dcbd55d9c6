"""The order of a log's rows, and where its episodes begin."""

from functools import cache

import numpy as np
import pandas as pd

from clasm.data.columns import flags_of, is_binary
from clasm.data.evidence import DECISIVE, Crossing, Evidence
from clasm.data.values import instants, is_dated
from clasm.sources.names import proposal
from clasm.sources.sheet import Sheet

FLAGS = {"first": "episode", "last": "limit", "limit": "limit", "end": "end", "done": "end"}
NEARLY_ALL = 0.9  # leaves room for a few ties and slips
EPOCH = 1e8  # numbers this large that never repeat are likelier times than measurements


class Course:
    """Rows in order, with a cut before each one that begins an episode."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.actions = sheet, sheet.columns[sheet.action]
        self.instants = cache(lambda name: list(map(filled, instants(sheet.columns[name]))))
        self.order = np.arange(len(sheet.parts), dtype=np.int32)
        self.cuts = np.diff(sheet.parts, prepend=-1) != 0
        free = [c for c in sheet.undecided() if not proposal(c.name) and not is_dated(c)]
        free = free or [c for c in sheet.undecided() if proposal(c.name) == "group"]
        self.timed = [
            *sheet.having("clock"),
            *(c for c in sheet.undecided() if proposal(c.name) == "clock"),
        ]
        self.flags = [
            c for c in sheet.columns.values() if proposal(c.name) in FLAGS and is_binary(c)
        ]
        self.evidence = Evidence([*sheet.having("sensor"), *free], self.actions)

    def pairs(self, joined: np.ndarray | None = None) -> np.ndarray:
        """The rows that follow each other within episodes, or at the `joined` places."""
        return pairs_of(self.order, ~self.cuts[1:] if joined is None else joined)

    def crossing(
        self, places: np.ndarray, but: str | None = None, enough: float = DECISIVE
    ) -> Crossing:
        inside = ~self.cuts[1:]
        return self.evidence.crossing(
            self.pairs(inside & ~places), self.pairs(inside & places), but, enough
        )

    def effect(self, order: np.ndarray, cuts: np.ndarray, but: str | None = None) -> float:
        acting = int(self.sheet.alignment == "previous")
        return self.evidence.effect(pairs_of(order, ~cuts[1:]), acting, but)

    def marks(self) -> np.ndarray:
        """The places between rows at which something else suggests that an episode ends."""
        idle = self.actions.codes[self.order] < 0
        marks = self.cuts[1:] | idle[:-1] | idle[1:]
        for column in self.flags:
            flags = flags_of(column)[self.order]
            marks |= flags[1:] if proposal(column.name) == "first" else flags[:-1]
        return marks


def pairs_of(order: np.ndarray, joined: np.ndarray) -> np.ndarray:
    return np.stack([order[:-1][joined], order[1:][joined]])


def filled(numbers: np.ndarray) -> np.ndarray:
    """An empty cell continues the one above."""
    if not np.isnan(numbers).any():
        return numbers
    return pd.Series(numbers).ffill().bfill().fillna(0).to_numpy()
