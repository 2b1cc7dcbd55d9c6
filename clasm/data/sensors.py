"""Sensors, and the items that stand for their values."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from clasm.base.errors import ClasmError, Unclear
from clasm.data.effects import Comparison, Effect, Sample, Scale
from clasm.data.packed import Codes
from clasm.data.spelling import NUMBER, folded, spell

OFF, ON, UNKNOWN = 0, 1, -1
UNSEEN = -2  # the code of a reading that is none of a sensor's values

TRUTH = {
    **dict.fromkeys(("0", "0.0", "false", "no", "off"), OFF),
    **dict.fromkeys(("1", "1.0", "true", "yes", "on"), ON),
}
RANGES = 6  # enough to show a trend, and few enough that each is often visited
GAP = 0.15  # of the span of a sensor's readings: a hole this wide separates two clusters
FEW_NUMBERS = 12  # up to here, a value each says more than ranges would
FEW_CODES = 32  # the same for whole numbers, such as the squares of a small board
MANY_CODES = 1000  # the same for whole numbers that count up from 0 or 1, as numbered states do

# An amount is a number that an action carries. A threshold is not read, but compares a number.
Role = Literal["sensor", "reward", "end", "amount", "threshold"]


@dataclass(frozen=True)
class Column:
    """A sensor's readings as they came: `labels[codes]`, with code -1 for Unknown.

    Labels are all floats or all text.
    """

    name: str
    labels: np.ndarray
    codes: Codes = Codes()  # noqa: RUF009

    @classmethod
    def of_numbers(cls, name: str, numbers: np.ndarray) -> Column:
        if numbers.dtype.kind in "biu" and numbers.min() >= 0 and numbers.max() <= 1:
            return cls(name, np.array([0.0, 1.0]), numbers.astype(np.int8))
        labels, codes = np.unique(numbers.astype(np.float64), return_inverse=True)
        if np.isinf(labels).any():
            raise ClasmError(f"Sensor {name!r} has an infinite value. Use NaN for Unknown.")
        known = ~np.isnan(labels)
        return cls(
            name,
            labels[known],
            np.where(known[codes], codes, UNKNOWN).astype(code_type(len(labels))),
        )

    @property
    def is_numeric(self) -> bool:
        return self.labels.dtype.kind == "f"

    def texts(self) -> list[str]:
        labels = self.labels.tolist()
        return list(map(spell, labels)) if self.is_numeric else labels

    def counts(self) -> np.ndarray:
        """How often each label was read."""
        codes = self.codes
        if len(self.labels) == 2:  # the usual case, and ten times as fast
            return np.array([np.count_nonzero(codes == code) for code in (0, 1)])
        return np.bincount(codes[codes >= 0], minlength=len(self.labels))

    def numbers(self) -> np.ndarray:
        """Each reading of a numeric column, with NaN for Unknown."""
        return self.lookup(self.labels, np.nan)

    def take(self, rows: np.ndarray | slice) -> Column:
        return Column(self.name, self.labels, self.codes[..., rows])

    def lookup(self, table: np.ndarray, unknown: float) -> np.ndarray:
        """Each reading's entry in a table that has one entry for each label."""
        return np.append(table, np.array(unknown, table.dtype)).take(self.codes)


@dataclass(frozen=True)
class Sensor:
    """One column of experience. A binary sensor is one item; any other has one for each value.

    A model keeps a "number" as it is. Its values are then its effects, of which the first is no
    change. Like an outcome it rests at that before each step, and a schema's result picks another.
    """

    name: str
    kind: Literal["binary", "categorical", "ranges", "number"] = "binary"
    values: tuple[str, ...] = ("0", "1")
    edges: tuple[float, ...] = ()
    usual: int = field(default=0, compare=False)  # the guess when nothing has been sensed yet
    declared: bool = field(default=False, compare=False)  # its kind was stated, not inferred
    # A reward or an end is an outcome of one step, so before each step it rests at 0.
    role: Role = "sensor"
    effects: tuple[Effect, ...] = ()
    scale: Scale | None = None
    compares: Comparison | None = None
    sample: Sample | None = field(default=None, compare=False, repr=False)

    @classmethod
    def number(cls, name: str, role: Role, scale: Scale, effects: Iterable[Effect] = ()) -> Sensor:
        distinct = {str(effect): effect for effect in (Effect(), *effects)}
        return cls(
            name, "number", tuple(distinct), role=role, effects=(*distinct.values(),), scale=scale
        )

    @classmethod
    def threshold(cls, comparison: Comparison) -> Sensor:
        return cls(str(comparison), role="threshold", compares=comparison)

    @property
    def is_read(self) -> bool:
        """Whether a log shows its items after a step, so that they can be learned and scored."""
        return self.kind != "number" and not self.compares

    @property
    def is_predicted(self) -> bool:
        return self.role not in ("amount", "threshold")

    @classmethod
    def infer(cls, column: Column, categorical: bool = False, numeric: bool = False) -> Sensor:
        """The sensor that suits the values in a column, unless its type is stated."""
        name, counts = column.name, column.counts()
        if not len(column.labels):
            return cls(name)
        if column.is_numeric and not categorical and (numeric or not _are_codes(column.labels)):
            return cls._ranged(name, _cut(column.labels, counts), numeric)
        texts = column.texts()
        if not categorical and all(text.lower() in TRUTH for text in texts):
            spelled = {TRUTH[text.lower()]: text for text in texts}
            usual = TRUTH[texts[counts.argmax()].lower()]
            return cls(name, "binary", (spelled.get(OFF, "0"), spelled.get(ON, "1")), usual=usual)
        if not categorical and not column.is_numeric:
            _refuse_stray_text(name, texts)
        return cls(name, "categorical", tuple(texts), (), int(counts.argmax()), categorical)

    @classmethod
    def of_outcome(cls, column: Column, role: Role) -> Sensor:
        """The sensor for a reward or an end. Nothing but 0 has the value that 0 has."""
        if len(column.labels) <= FEW_NUMBERS or _are_codes(column.labels):
            return replace(cls.infer(column), role=role)
        other = column.labels != 0
        edges = {*_cut(column.labels[other], column.counts()[other])}
        if column.labels[0] < 0:
            edges.add(0.0)
        if len(gains := column.labels[column.labels > 0]):
            edges.add(10.0 ** math.floor(math.log10(gains[0])))
        return replace(cls._ranged(column.name, tuple(sorted(edges)), False), role=role)

    @classmethod
    def _ranged(cls, name: str, edges: tuple[float, ...], declared: bool) -> Sensor:
        bounds = ["", *map(spell, edges), ""]
        values = tuple(f"{low}..{high}" for low, high in pairwise(bounds))
        return cls(name, "ranges", values, edges, len(values) // 2, declared)

    @property
    def type(self) -> str:
        """Its kind, in the words that state a column's type."""
        return {"binary": "binary", "categorical": "category", "ranges": "number"}.get(
            self.kind, self.kind
        )

    @property
    def items(self) -> tuple[str, ...]:
        if self.kind == "binary":
            return (self.name,)
        joint = " " if self.kind == "number" else "="
        return tuple(f"{self.name}{joint}{value}" for value in self.values)

    @property
    def rest(self) -> int:
        """The index of an outcome's value before each step; UNKNOWN for any other sensor."""
        if self.kind == "number":
            return 0
        if self.role in ("sensor", "threshold"):
            return UNKNOWN
        return int(self.label_codes(Column.of_numbers(self.name, np.zeros(1)))[0])

    def label_codes(self, column: Column) -> np.ndarray:
        """For each of a column's labels, the index of this sensor's value, or UNSEEN."""
        numeric = self.kind == "ranges" or not self.is_read
        texts = [] if numeric and column.is_numeric else column.texts()
        if numeric:
            if odd := [text for text in texts if not NUMBER.fullmatch(text)]:
                raise ClasmError(f"Sensor {self.name!r} should hold numbers, not {odd[0]!r}.")
            numbers = column.labels.astype(float)
            if self.compares:
                compare = np.less if self.compares.relation == "<" else np.equal
                return compare(numbers, self.compares.edge).astype(np.int16)
            return np.searchsorted(self.edges, numbers, "right").astype(np.int16)
        exact = {value: code for code, value in enumerate(self.values)}
        loose = TRUTH if self.kind == "binary" else {folded(v): c for v, c in exact.items()}
        fold = (lambda text: folded(text).lower()) if self.kind == "binary" else folded
        codes = [exact.get(text, loose.get(fold(text), UNSEEN)) for text in texts]
        return np.array(codes, np.int16)

    def encode(self, column: Column) -> Iterator[np.ndarray]:
        """A column's readings as the values of one item after another."""
        meant, codes = self.label_codes(column), column.codes
        if self.kind == "binary":
            table = np.append(np.maximum(meant, UNKNOWN), UNKNOWN).astype(np.int8)
            yield recoded(codes, table).copy()
            return
        values, unknown = np.append(meant, np.int16(UNKNOWN)).take(codes), (codes < 0).view(np.int8)
        for value in range(len(self.values)):
            yield (values == value).view(np.int8) - unknown

    def decode(self, items: np.ndarray) -> np.ndarray:
        """The index of the value that this sensor's items stand for, or UNKNOWN."""
        if self.kind == "binary":
            return items[..., 0]
        return np.where(items.max(axis=-1) == ON, items.argmax(axis=-1), UNKNOWN)

    def labels(self) -> np.ndarray:
        """The values as a Column holds them: numbers, if all of them are."""
        try:
            numbers = np.array(self.values, np.float64)
        except ValueError:
            return np.array(self.values, object)
        same = tuple(map(spell, numbers.tolist())) == self.values
        return numbers if same else np.array(self.values, object)


def code_type(labels: int) -> np.dtype:
    """The smallest signed integer type for the codes of this many labels."""
    return np.min_scalar_type(-labels - 1)


def recoded(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Each code's entry in a table whose last entry is for Unknown."""
    if codes.dtype != np.int8 or table.dtype != np.int8:
        return table.take(codes)
    if (table[:-1] == np.arange(len(table) - 1)).all():
        return codes
    bytewise = table[:-1].tobytes().ljust(256, table[-1].tobytes())  # faster than take
    return np.frombuffer(bytearray(codes.tobytes()).translate(bytewise), np.int8).reshape(
        codes.shape
    )


def item_names(sensors: Sequence[Sensor]) -> tuple[str, ...]:
    return tuple(item for sensor in sensors for item in sensor.items)


def item_slices(sensors: Sequence[Sensor]) -> list[slice]:
    """Where each sensor's items lie in a state."""
    widths = [1 if sensor.kind == "binary" else len(sensor.values) for sensor in sensors]
    return [slice(start, stop) for start, stop in pairwise([0, *np.cumsum(widths).tolist()])]


def _refuse_stray_text(name: str, texts: list[str]) -> None:
    """One bad cell must not turn a column of measurements into hundreds of categories."""
    odd = [text for text in texts if not NUMBER.fullmatch(text)]
    numbers = np.array([*{*texts} - {*odd}], float)
    if odd and len(numbers) > max(FEW_NUMBERS if (numbers % 1).any() else FEW_CODES, len(odd)):
        cause = f"holds numbers, but also {odd[0]!r}. Pass --missing {odd[0]!r} if that is Unknown"
        raise Unclear(name, cause, category="if they are all labels")


def _are_codes(numbers: np.ndarray) -> bool:
    """Whether some distinct numbers, in order, name categories and measure nothing."""
    if len(numbers) <= FEW_NUMBERS:
        return True
    numbered = numbers[0] in (0, 1) and numbers[-1] < min(MANY_CODES, 2 * len(numbers))
    return (len(numbers) <= FEW_CODES or numbered) and not (numbers % 1).any()


def _cut(numbers: np.ndarray, counts: np.ndarray) -> tuple[float, ...]:
    """Round edges: in any wide gaps, and otherwise so that the ranges are about equally full."""
    if len(numbers) <= RANGES:
        return tuple(numbers[len(numbers) > 1 :].tolist())
    shares, gaps = np.cumsum(counts) / counts.sum(), np.diff(numbers)
    above = np.searchsorted(shares, np.arange(1, RANGES) / RANGES) + 1
    edges = numbers[np.minimum(above, len(numbers) - 1)]
    # A gap next to a stray reading or two is no sign of a second cluster.
    populated = np.minimum(shares, 1 - shares)[:-1] > max(0.005, 2.5 / counts.sum())
    wide = populated & (gaps > GAP * gaps.sum())
    middles = (numbers[:-1] + gaps / 2)[wide]
    edges = np.unique(middles if gaps[wide].sum() > gaps.sum() / 2 else np.append(edges, middles))
    digits = 1 - math.floor(math.log10(np.diff(edges, prepend=numbers[0]).min()))
    return tuple(round(edge, digits) + 0.0 for edge in edges.tolist())
