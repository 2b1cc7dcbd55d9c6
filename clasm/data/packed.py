"""Long tables of the values -1, 0, 1 and 2, kept at one or two bits a cell."""

import math
import mmap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

# Up to both of these, a log is held at a byte a cell and learned whole.
WHOLE_CELLS, WHOLE_STEPS = 200_000_000, 2_000_000
STRETCH = 150_000  # steps of a longer one that are unpacked at once
SHORT_COLUMN = 32_768  # readings: too few to be worth packing
OWN_PAGES = 100_000  # bytes


def is_long(steps: int, items: int) -> bool:
    return steps * items > WHOLE_CELLS or steps > WHOLE_STEPS


def stretch_of(items: int) -> int:
    return min(STRETCH, WHOLE_CELLS // items)


class Bits:
    """One run of values, as their two lowest bits. A plane of zeros is left out."""

    def __init__(self, values: np.ndarray) -> None:
        self.shape, wide = values.shape, values.view(np.uint8).max() > 1
        self.planes = [_plane(values & 1), _plane(values & 2)] if wide else [_plane(values)]

    def at(self, places: range | np.ndarray) -> np.ndarray:
        if isinstance(places, range):
            octets, skip = slice(places.start // 8, -(-places.stop // 8)), places.start % 8
            bits = [
                np.unpackbits(plane[octets])[skip : skip + len(places)] for plane in self.planes
            ]
        else:
            shifts = (7 - places % 8).astype(np.uint8)
            bits = [plane[places // 8] >> shifts & 1 for plane in self.planes]
        low, *high = (plane.view(np.int8) for plane in bits)
        return low + high[0] * (2 - 4 * low) if high else low

    def whole(self) -> np.ndarray:
        return self.at(range(math.prod(self.shape))).reshape(self.shape)


class Codes:
    """A column's `codes`: always an array to its user, and packed if it is long and has few."""

    def __get__(self, column: Any, _owner: type | None = None) -> np.ndarray:
        codes = column._codes
        return codes.whole() if type(codes) is Bits else codes

    def __set__(self, column: Any, codes: np.ndarray) -> None:
        packs = len(column.labels) <= 3 and codes.size > SHORT_COLUMN and codes.dtype == np.int8
        vars(column)["_codes"] = Bits(codes) if packs else codes


@dataclass(frozen=True, eq=False)
class States(NDArrayOperatorsMixin):
    """The steps x items of a long log. What is cut from it is an array, once that is not long.

    Anything else that is asked of it unpacks it whole.
    """

    items: list[Bits]
    steps: range

    @classmethod
    def of_both_sides(cls, items: Iterable[np.ndarray]) -> tuple[States, States]:
        """From each item's values before and after each step."""
        before, after = zip(*([*map(Bits, item)] for item in items), strict=True)
        steps = range(before[0].shape[0])
        return cls(list(before), steps), cls(list(after), steps)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.steps), len(self.items)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, key: Any) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if not isinstance(columns, slice):
            return self[rows, :].__array__()[..., columns]
        if isinstance(rows, slice) and rows.step in (None, 1):
            part = replace(self, items=self.items[columns], steps=self.steps[rows])
            return part if is_long(*part.shape) and len(part.items) > 1 else part.__array__()
        places = np.arange(self.steps.start, self.steps.stop)[rows]
        return _table(self.items[columns], np.ravel(places)).reshape(*np.shape(places), -1)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(_table(self.items, self.steps), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.__array__(), name)


def _plane(flags: np.ndarray) -> np.ndarray:
    """A large one gets pages of its own. The heap would not give them back."""
    octets = np.packbits(flags)
    if len(octets) < OWN_PAGES:
        return octets
    pages = mmap.mmap(-1, len(octets))
    pages.write(octets.data)
    return np.frombuffer(pages, np.uint8)


def joined(tables: Sequence[Any]) -> Any:
    """Some steps' states, one after another."""
    steps, width = sum(map(len, tables)), tables[0].shape[1]
    if not is_long(steps, width):
        return np.concatenate(tables)
    items = (np.concatenate([one[:, at : at + 1] for one in tables]).ravel() for at in range(width))
    return States(list(map(Bits, items)), range(steps))


def set_columns(states: Any, columns: Mapping[int, np.ndarray]) -> Any:
    """Return a copy of `states` with the values of `columns` at their indices, which may be new."""
    step_count, old_width = states.shape
    width = max(old_width, 1 + max(columns, default=0))
    if is_long(step_count, width):
        items = (
            columns[index] if index in columns else np.ravel(states[:, index : index + 1])
            for index in range(width)
        )
        return States([Bits(np.ascontiguousarray(item)) for item in items], range(step_count))
    table = np.empty((step_count, width), np.int8)
    table[:, :old_width] = states
    if columns:
        table[:, list(columns)] = np.array(list(columns.values())).T
    return table


def _table(items: list[Bits], places: range | np.ndarray) -> np.ndarray:
    table, block = (
        np.empty((len(places), len(items)), np.int8),
        max(1024, 2**22 // max(1, len(items))),
    )
    for first in range(0, len(places), block):
        rows = slice(first, first + block)
        table[rows] = np.array([item.at(places[rows]) for item in items]).T
    return table
