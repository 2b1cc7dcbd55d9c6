"""Training rows, stored as their differences from a typical row."""

from typing import NamedTuple

import numpy as np

from clasm.base.bits import pack
from clasm.base.compiled import kernel, lowest_bit

SAMPLE = 256  # rows; a column's centre only affects speed


class Rows(NamedTuple):
    """Compressed sparse rows. Moving rows and weights alike changes no distance, so subtracting
    each column's most common value costs nothing and leaves few nonzeros."""

    centre: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def from_halves(cls, halves: np.ndarray) -> Rows:
        """Rows whose values are `halves / 2`, from an int8 table of -2 to 2."""
        sample = halves[:: max(1, len(halves) // SAMPLE)]
        levels = np.arange(-2, 3, dtype=np.int8)
        centre = levels[(sample == levels[:, None, None]).sum(axis=1).argmax(axis=0)]
        differs = pack(halves != centre)
        starts = np.append(0, np.bitwise_count(differs).sum(axis=1, dtype=np.int64).cumsum())
        columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
        _gather(np.ascontiguousarray(halves), centre, differs, columns, values)
        return cls(centre * np.float32(0.5), starts, columns, values)

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def dense(self) -> np.ndarray:
        table = np.tile(self.centre, (self.size, 1))
        table[np.repeat(np.arange(self.size), np.diff(self.starts)), self.columns] += self.values
        return table


@kernel
def _gather(
    halves: np.ndarray,
    centre: np.ndarray,
    differs: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    filled = 0
    for row in range(len(differs)):
        for word in range(differs.shape[1]):
            left = differs[row, word]
            while left:
                column = 64 * word + lowest_bit(left)
                left &= left - np.uint64(1)
                columns[filled], values[filled] = column, (halves[row, column] - centre[column]) / 2
                filled += 1
