"""Reading raw values, however they are spelled, into columns."""

import re
from collections.abc import Collection, Sequence
from itertools import compress, count, product

import numpy as np

from clasm.base.errors import ClasmError, some
from clasm.data.sensors import FEW_CODES, TRUTH, UNKNOWN, Column, code_type, recoded
from clasm.data.spelling import NUMBER

EMPTY = ("", "nan", "NaN", "<NA>", "#N/A", "NaT")  # what programs write for no value, and no word
MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "<na>", "?", "-")  # in any case, among numbers
LONGEST_MISSING = max(map(len, MISSING))
PADDED = re.compile(r"0\d+")
EXACT_DIGITS = 15  # that a float keeps
TILE = 500


def transposed(table: np.ndarray) -> np.ndarray:
    """A copy of `table.T`, made in tiles that fit the processor's cache."""
    out = np.empty(table.shape[::-1], table.dtype)
    for row, column in product(*(range(0, length, TILE) for length in table.shape)):
        rows, columns = slice(row, row + TILE), slice(column, column + TILE)
        out[columns, rows] = table[rows, columns].copy().T
    return out


def column_of(name: str, values: np.ndarray, missing: Collection[str] = MISSING) -> Column:
    """A column from an array of numbers, text or Python objects."""
    if values.dtype.kind in "biuf":
        return Column.of_numbers(name, values)
    texts = ["" if value is None else str(value) for value in values.tolist()]
    labels, codes = np.unique(texts, return_inverse=True)
    return column_of_text(name, labels.tolist(), codes, missing)


def column_of_text(
    name: str, labels: Sequence[str], codes: np.ndarray, missing: Collection[str] = MISSING
) -> Column:
    """The column whose readings are `labels[codes]`, with labels that mean the same made one."""
    texts, distinct = list(map(str.strip, labels)), None
    if missing == MISSING:
        known = [len(text) > LONGEST_MISSING or text.lower() not in MISSING for text in texts]
        distinct = _distinct(name, list(compress(texts, known)))
        if not (
            distinct.is_numeric
            or is_binary(distinct)
            or all(map(NUMBER.fullmatch, distinct.labels))
        ):
            missing = EMPTY  # among words, NA may be a word
            distinct = distinct if all(known) else None
    if distinct is None:
        known = [text not in missing for text in texts]
        distinct = _distinct(name, list(compress(texts, known)))
    table = np.full(len(labels) + 1, UNKNOWN, code_type(len(labels)))
    table[:-1][np.array(known, bool)] = distinct.codes
    return Column(name, distinct.labels, recoded(codes, table))


def relabelled(column: Column, texts: Sequence[str]) -> Column:
    """A column with a new text for each label. Equal ones become one, and empty ones Unknown."""
    places = dict.fromkeys(texts, UNKNOWN)
    labels = list(filter(None, places))
    places.update(zip(labels, count()))
    table = np.array([*map(places.__getitem__, texts), UNKNOWN], code_type(len(labels)))
    return Column(column.name, np.array(labels, object), recoded(column.codes, table))


def without_unread(column: Column, doubtful: np.ndarray) -> Column:
    """A column without those of some codes that none of its readings has."""
    kept = np.ones(len(column.labels), bool)
    for code in {*doubtful.tolist()} - {UNKNOWN}:
        kept[code] = (column.codes == code).any()
    table = np.append(kept.cumsum() - 1, UNKNOWN).astype(column.codes.dtype)
    return Column(column.name, column.labels[kept], recoded(column.codes, table))


def _distinct(name: str, texts: list[str]) -> Column:
    if texts and NUMBER.fullmatch(texts[0]) and (numbers := _numbers(texts)) is not None:
        column, few = Column.of_numbers(name, numbers), len(texts) <= FEW_CODES
        # Codes such as 007, 1.1 beside 1.10, or two huge ids that round alike keep their spelling.
        fragile = (np.abs(numbers) >= 10**EXACT_DIGITS) | (few & (numbers % 1 != 0))
        alike = len({*compress(texts, fragile)}) > len(np.unique(numbers[fragile]))
        if not alike and not (few and any(map(PADDED.fullmatch, texts))):
            return column
    labels = sorted(dict.fromkeys(texts))
    places = dict(zip(labels, count()))
    return Column(name, np.array(labels, object), np.array(list(map(places.get, texts)), np.intp))


def _numbers(texts: list[str]) -> np.ndarray | None:
    try:
        numbers = np.array(list(map(float, texts)))
    except ValueError:
        return None
    return None if "_" in "".join(texts) or np.isnan(numbers).any() else numbers  # 1_2 is no 12


def is_binary(column: Column) -> bool:
    few = len(column.labels) <= len(TRUTH)
    return few and all(text.lower() in TRUTH for text in column.texts())


def flags_of(column: Column) -> np.ndarray:
    """Where a binary column is On."""
    return outcome_of(column, "end").codes == 1


def outcome_of(column: Column, role: str) -> Column:
    """A reward as numbers, or a flag as 0 and 1."""
    if is_binary(column):
        truths = np.array([TRUTH[text.lower()] for text in column.texts()], np.int8)
        return Column(column.name, np.array([0.0, 1.0]), column.lookup(truths, UNKNOWN))
    if role == "reward" and column.is_numeric:
        return column
    wanted = "numbers" if role == "reward" else "only 0 and 1"
    raise ClasmError(f"{column.name!r} should hold {wanted}, not {some(column.texts())}.")


def join_columns(columns: Sequence[Column]) -> Column:
    """The readings of several columns of one sensor, joined along their last axis."""
    joined = stacked(columns)
    if joined.is_numeric:
        return joined
    return column_of_text(joined.name, joined.texts(), joined.codes, missing=("",))


def stacked(columns: Sequence[Column]) -> Column:
    """The same, with each reading as it was spelled."""
    if len(columns) == 1:
        return columns[0]
    if all(column.is_numeric and len(column.labels) > 2 for column in columns):
        numbers = np.concatenate([column.numbers() for column in columns], axis=-1)
        return Column.of_numbers(columns[0].name, numbers)
    places: dict[str, int] = {}
    codes = []
    for column in columns:
        # A binary column has both labels even if it never read one of them.
        unread = column.counts() == 0 if len(column.labels) == 2 else np.zeros(len(column.labels))
        texts = zip(column.texts(), unread.tolist(), strict=True)
        table = [UNKNOWN if no else places.setdefault(text, len(places)) for text, no in texts]
        codes.append(recoded(column.codes, np.array([*table, UNKNOWN], code_type(len(places)))))
    return Column(columns[0].name, np.array(list(places), object), np.concatenate(codes, axis=-1))
