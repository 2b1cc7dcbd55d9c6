"""Made-up systems in which `push` changes x0 by another line in each box of x0, x1 and x2."""

import re

import numpy as np

import clasm

SPAN, NOISE = 100.0, 0.1  # of every sensor, and the standard deviation of its readings
RELEVANT = ("x0", "x1", "x2")


class Piecewise:
    def __init__(self, pieces: int, irrelevant: int, seed: int) -> None:
        rng = np.random.default_rng([seed, pieces])
        self.boxes, self.cuts = [np.tile([0.0, SPAN], (3, 1))], list[tuple[str, float]]()
        while len(self.boxes) < pieces:
            lots = [np.diff(box).prod() * rng.random() for box in self.boxes]
            low, axis = self.boxes.pop(int(np.argmax(lots))), rng.integers(3)
            high, edge = low.copy(), low[axis, 0] + np.ptp(low[axis]) * rng.uniform(0.3, 0.7)
            low[axis, 1] = high[axis, 0] = edge
            self.boxes += [low, high]
            self.cuts.append((RELEVANT[axis], edge))
        self.laws = [
            (rng.normal(0, 3), rng.normal(0, 0.05, 3) * (rng.random(3) < 0.5)) for _ in self.boxes
        ]
        self.names = [*RELEVANT, *(f"x{3 + at}" for at in range(irrelevant))]

    def steps(self, count: int, seed: int) -> clasm.Experience:
        """Each from a state drawn afresh. The irrelevant sensors wander."""
        rng = np.random.default_rng(seed)
        before, pushed = rng.uniform(0, SPAN, (count, len(self.names))), rng.random(count) < 0.5
        after, place = before.copy(), before[:, :3]
        for box, (constant, slopes) in zip(self.boxes, self.laws, strict=True):
            inside = pushed & ((box[:, 0] <= place) & (place < box[:, 1])).all(axis=1)
            after[inside, 0] += constant + place[inside] @ slopes
        after[:, 3:] += rng.normal(0, 1, after[:, 3:].shape)
        before, after = (rng.normal(true, NOISE) for true in (before, after))
        actions = np.where(pushed, "push", "wait")
        return clasm.Experience.from_arrays(before, actions, after, names=self.names)

    def worst_threshold(self, model: clasm.Model) -> float:
        """How far a true threshold is from the nearest learned one, as a share of the span."""
        return _farthest(self.cuts, thresholds(model)) / SPAN

    def false_thresholds(self, model: clasm.Model) -> int:
        return sum(_farthest([one], self.cuts) > SPAN / 100 for one in thresholds(model))

    def irrelevant_schemas(self, model: clasm.Model) -> int:
        return sum(bool({*re.findall(r"x\d+", str(s))} - {*RELEVANT}) for s in model.schemas)


def thresholds(model: clasm.Model) -> list[tuple[str, float]]:
    return [(s.compares.number, s.compares.edge) for s in model.vocabulary.sensors if s.compares]


def _farthest(wanted: list[tuple[str, float]], among: list[tuple[str, float]]) -> float:
    return max(
        min((abs(edge - other) for own, other in among if own == name), default=SPAN)
        for name, edge in wanted
    )
