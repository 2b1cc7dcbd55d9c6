"""The steps as a table of numbers, items and actions, and the regions that trees cut it into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clasm.data.effect_labels import compute_rounding_tolerance
from clasm.data.effects import Scale
from clasm.data.sensors import Role, Sensor, item_names
from clasm.induction.effects.constants import MAX_EDGE_DISTANCE
from clasm.induction.effects.regression import Interval, is_whole


@dataclass(frozen=True, eq=False)
class NumericTable:
    """What effects and their contexts may depend on.

    A column index counts the numbers, then the items, then one indicator for each action.
    """

    names: Sequence[str]
    roles: Sequence[Role]
    readings: np.ndarray  # numbers x 2 x steps: before and after, NaN if missing
    sensors: Sequence[Sensor]  # the discrete ones
    items: np.ndarray  # steps x the items of `sensors`, before each step
    is_cell: np.ndarray  # for each item, whether it belongs to a grid cell
    action_names: Sequence[str]
    actions: np.ndarray
    seed: int

    @property
    def first_action_column(self) -> int:
        return len(self.names) + self.items.shape[1]

    @cached_property
    def item_names(self) -> tuple[str, ...]:
        return item_names(self.sensors)

    @cached_property
    def is_missing(self) -> np.ndarray:
        """Numbers x steps: whether the reading before the step is missing."""
        return np.asarray(np.isnan(self.readings[:, 0]))

    @cached_property
    def inputs(self) -> np.ndarray:
        """Steps x numbers: the readings before each step, with 0 where `is_missing`."""
        return np.asfortranarray(np.where(self.is_missing, 0.0, self.readings[:, 0]).T)

    @cached_property
    def scales(self) -> list[Scale]:
        return [_compute_scale(readings) for readings in self.readings]

    @cached_property
    def tolerances(self) -> list[float]:
        """For each number, the largest residual that the rounding of its readings explains."""
        return list(map(compute_rounding_tolerance, self.readings, self.scales, strict=True))

    @cached_property
    def action_rows(self) -> list[np.ndarray]:
        """For each action, its steps."""
        counts = np.bincount(self.actions, minlength=len(self.action_names))
        return np.split(np.argsort(self.actions, kind="stable"), np.cumsum(counts)[:-1])

    def get_column(self, column: int, rows: np.ndarray) -> np.ndarray:
        """Return the values of `column` on `rows`. An Unknown item is -1."""
        if column < len(self.names):
            return self.inputs[rows, column]
        if column < self.first_action_column:
            return self.items[rows, column - len(self.names)].astype(float)
        return np.asarray(self.actions[rows] == column - self.first_action_column, float)

    def get_actions(self, rows: np.ndarray) -> frozenset[int]:
        """Return the actions that occur in `rows`."""
        return frozenset(np.flatnonzero(np.bincount(self.actions[rows])).tolist())

    def find_near_edges(self, rows: np.ndarray, intervals: Mapping[int, Interval]) -> np.ndarray:
        """Return a mask of the `rows` that noise may have moved over an edge of `intervals`."""
        is_near = np.zeros(len(rows), bool)
        for column, (low, high) in intervals.items():
            if column < len(self.names) and not self.scales[column].whole:
                values = self.inputs[rows, column]
                width = MAX_EDGE_DISTANCE * self.get_range(column)
                is_near |= np.minimum(values - low, high - values) < width
        return is_near

    def get_range(self, index: int) -> float:
        """Return the highest minus the lowest reading of the number at `index`."""
        return self.scales[index].highest - self.scales[index].lowest


@dataclass(eq=False)
class Region:
    """Some steps, and the actions and context that select them."""

    rows: np.ndarray
    actions: frozenset[int]
    intervals: dict[int, Interval]  # by column of a number or an item: low <= value < high


def _compute_scale(readings: np.ndarray) -> Scale:
    known = readings[~np.isnan(readings)]
    if not len(known):
        return Scale(0.0, 0.0, 1.0, True)
    sizes = np.abs(np.nan_to_num(readings[1] - readings[0]))
    whole = is_whole(known)
    grain = 1.0 if whole or not sizes.any() else float(np.median(sizes[sizes > 0])) / 2
    return Scale(float(known.min()), float(known.max()), grain, whole)
