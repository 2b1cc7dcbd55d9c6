"""Points that stand for all values of some numbers."""

from collections.abc import Sequence

import numpy as np

from clasm.core.vocabulary import Vocabulary
from clasm.data.amounts import SLACK
from clasm.planning.aims import Wish

POINTS = 80_000  # in all: values for this many take about a second
MOST_ON_A_SIDE = 100  # unless the number is whole, and each of its values can have a point
MARGIN = 0.3  # of a number's span: how far a wide lattice goes on at each end
HALFWAY = 2.0  # grains beyond the log: one usual change
FAR = -(2**20)  # the place of a number that is Unknown


class Lattice:
    """Spans what the log showed and what is wished for. Between points, values are interpolated."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        kept: np.ndarray,
        wishes: Sequence[Wish],
        detail: float,
        wide: bool,
    ) -> None:
        self.kept, sensors = kept, list(vocabulary.numbers.values())
        scales = [scale for at in kept if (scale := sensors[at].scale)]
        low, high, self.grains, whole = np.array(scales, float).reshape(-1, 4).T
        for wish in wishes:
            for number, bounds in zip(wish.numbers, wish.bounds, strict=True):
                at, edges = kept == number, bounds[np.isfinite(bounds)]
                room = SLACK * (high[at] - low[at]) * (1 - whole[at]) + whole[at]
                low[at] = np.minimum(low[at], edges.min() - room)
                high[at] = np.maximum(high[at], edges.max() + room)
        self.covered = low, high
        low, high = low - wide * MARGIN * (high - low), high + wide * MARGIN * (high - low)
        self.low = np.where(whole, np.floor(low), low)
        spans, left = high - self.low, POINTS * detail
        self.steps = np.ones(len(kept))
        wanted = np.where(whole, np.ceil(spans) + 1, MOST_ON_A_SIDE)
        for done, at in enumerate(np.argsort(wanted)):  # what one leaves, the others may have
            points = max(2, min(wanted[at], round(left ** (1 / (len(kept) - done)))))
            step, left = spans[at] / (points - 1) or 1.0, left / points
            self.steps[at] = np.ceil(step) if whole[at] else step
        self.tops = np.ceil(spans / self.steps - 1e-9)

    def places(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers[:, self.kept] - self.low) / self.steps

    def beyond(self, numbers: np.ndarray) -> np.ndarray:
        """How far each row is outside what the log covered, on a scale that nears 1."""
        own, (low, high) = numbers[:, self.kept], self.covered
        far = np.nansum(np.maximum(low - own, own - high).clip(0) / self.grains, axis=1)
        return far / (far + HALFWAY)

    def corners(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the simplex around each row (Kuhn's): the row, the corner's place, and its share."""
        places = np.nan_to_num(self.places(numbers).clip(0, self.tops), nan=FAR).round(6)
        floors = np.floor(places)
        order = np.argsort(floors - places, axis=1)
        falling = np.ones((len(places), len(self.kept) + 2))
        falling[:, 1:-1], falling[:, -1] = np.take_along_axis(places - floors, order, axis=1), 0
        shares = falling[:, :-1] - falling[:, 1:]
        rows, corners = np.nonzero(shares)
        raised = np.argsort(order, axis=1)[rows] < corners[:, None]
        return rows, (floors[rows] + raised).astype(np.int64), shares[rows, corners]

    def numbers_at(self, places: np.ndarray) -> np.ndarray:
        return np.where(places == FAR, np.nan, self.low + places * self.steps)
