"""Delegated value, as Drescher and McCauley both define it."""

import numpy as np


class Delegation:
    """How much more is within reach while each item is On than while it is Off."""

    def __init__(self, items: int) -> None:
        self.totals, self.counts = np.zeros((2, 2, items))

    def note(self, state: np.ndarray, within_reach: float) -> None:
        held = state == np.arange(2)[:, None]
        self.totals += held * within_reach
        self.counts += held

    def values(self) -> np.ndarray:
        off, on = self.totals / np.maximum(self.counts, 1)
        return np.where(self.counts.all(axis=0), on - off, 0.0)
