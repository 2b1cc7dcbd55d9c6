"""Reading CSV and its relatives, as people and spreadsheets save them."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import batched, chain, takewhile
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from clasm.base.errors import LIMITS, ClasmError, check_limit, some
from clasm.data.columns import MISSING, relabelled, stacked
from clasm.data.sensors import Column, code_type
from clasm.data.spelling import NUMBER, cells, clean

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
SEPARATORS = ",;\t| "  # spaces separate cells only where nothing else does
TOP = 1 << 20  # characters, among which the header must begin
TITLE_LINES = 100
BLOCK = 1 << 22  # bytes parsed at once, which bounds the memory and the length of a row
BATCH = 4 * BLOCK  # read at once
JOINED = 16  # batches, whose columns are then long enough to be packed
NOT_TEXT = "it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV."
CELLS = pa.dictionary(pa.int32(), pa.binary())
QUOTED = r'"(?:[^"]|"")*"'
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class _Misfit(ClasmError):
    """Some rows have more or fewer cells than the header."""


def read_delimited(path: Path, action: str) -> list[Column]:
    """The cells from the header down, as columns without names."""
    _refuse_vast(path)
    encoding = _encoding(path)
    with path.open(encoding=encoding, errors="replace") as file:
        top = file.read(TOP).lstrip("\ufeff")
    above, separator = _header(top.split("\n")[:TITLE_LINES], action)
    batches = partial(_batches, path, encoding, above, separator)
    try:
        columns = _parsed(batches(), separator)
    except _Misfit:
        columns = _parsed(_squared(batches, separator, action), separator)
    for label in (label for column in columns for label in column.labels if "\n" in label):
        start, *lines = label.splitlines()
        if len(columns) - 1 in (line.count(separator) for line in lines):
            raise ClasmError(f"the quote before {start!r} is not closed on its row.")
    return columns if separator == "," else list(map(_with_points, columns))


def _refuse_vast(path: Path) -> None:
    """Before it is read, and with room for a head that is unlike the rest."""
    with path.open("rb") as file:
        top = file.read(TOP)
    marks = max(top.count(mark.encode()) for mark in SEPARATORS[:-1])
    cells = (marks or len(top.split())) * path.stat().st_size // TOP
    if cells > 2 * LIMITS["steps times items"]:
        check_limit("steps times items", cells, "That is judged by the file's size.")


def _encoding(path: Path) -> str:
    """As the first block that is not plain ASCII shows it."""
    with path.open("rb") as file:
        first, blocks = file.read(BATCH), iter(partial(file.read, BATCH), b"")
        block = next((block for block in chain([first], blocks) if not block.isascii()), first)
    if len(block) == BATCH:  # a character may be cut in two
        block = block.rstrip(bytes(range(128, 256)))
    guess = charset_normalizer.from_bytes(block, cp_isolation=ENCODINGS, threshold=1.0).best()
    if guess is None:
        raise ClasmError(NOT_TEXT)
    return guess.encoding


def _header(lines: list[str], action: str) -> tuple[int, str]:
    """The line that names the `action` column. A title may too, but the rows do not fit it."""
    if not any(map(str.strip, lines)):
        raise ClasmError("it is empty.")
    found, bare = [], [re.sub(QUOTED, "", line) for line in lines]
    for mark in SEPARATORS:
        name = re.escape(action.replace('"', '""'))
        cell = re.compile(rf"(^|[{mark}])\s*\"?'?\s*{name}(:\w+)?\s*\"?\s*([{mark}]|$)", re.I)
        counts = [" ".join(t.split()).count(" ") if mark == " " else t.count(mark) for t in bare]
        for at, line in enumerate(lines):
            if counts[at] and cell.search(clean(line)):
                fitting = sum(n and counts[at] - n in (0, 1) for n in counts[at + 1 :])
                found += [(mark != " ", fitting, counts[at], -at, mark)] * (
                    mark != " " or fitting > 0
                )
    if not found:
        widest = max((line.split(mark) for line in lines[:10] for mark in SEPARATORS[:-1]), key=len)
        raise ClasmError(
            f"no column is named {action!r}. The columns are: {some(map(clean, widest), 20)}. "
            "Name the one that holds the actions with --action."
        )
    *_, at, separator = max(found)
    return -at, separator


def _parsed(
    batches: Iterable[str], separator: str, misfit: Callable[[Any], str] | None = None
) -> list[Column]:
    runs = map(_stacked, batched(_tables(batches, separator, misfit), JOINED, strict=False))
    return _stacked(list(runs))


def _stacked(tables: Iterable[list[Column]]) -> list[Column]:
    return [stacked(parts) for parts in zip(*tables, strict=True)]


def _tables(
    batches: Iterable[str], separator: str, misfit: Callable[[Any], str] | None
) -> Iterator[list[Column]]:
    names, width = list[str](), 0
    for rows in batches:
        if not names:
            header = re.search(rf"({QUOTED}|.)+", rows[:TOP])[0]  # type: ignore[index]
            names = [f"f{at}" for at in range(header.count(separator) + 1)]
        # Arrow's threads abort the process if they let go of Python's memory while Python exits.
        copy = pa.BufferOutputStream()
        copy.write(rows.encode())
        copy.write(b"\n")  # Arrow needs a first row to end
        heading = {"column_names": names[:width], "autogenerate_column_names": not width}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(copy.getvalue()),
                pyarrow.csv.ReadOptions(use_threads=not misfit, block_size=BLOCK, **heading),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values='"' in rows, invalid_row_handler=misfit
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, CELLS)),
            )
        except pa.ArrowInvalid as error:
            raise _Misfit(f"its rows do not fit its header ({error}).") from error
        if (width := table.num_columns) > len(names):
            raise ClasmError("a quote in its header is not closed.")
        yield [_coded(column.combine_chunks()) for column in table.columns]


def _batches(path: Path, encoding: str, above: int, separator: str) -> Iterator[str]:
    """Runs of whole rows. The lines `above` the header are left empty, to keep line numbers."""
    try:
        with path.open(encoding=encoding) as file:
            text = "".join("\n" for _ in range(above) if file.readline())
            text += file.read(BATCH).lstrip("\ufeff")
            while text:
                lines = [text, file.readline()]
                quotes = sum(line.count('"') for line in lines if '"' in line)
                while quotes % 2 and lines[-1]:  # a quoted cell goes on
                    lines.append(file.readline())
                    quotes += lines[-1].count('"')
                yield _without_padding("".join(lines), separator)
                text = file.read(BATCH)
    except UnicodeError as error:
        raise ClasmError(NOT_TEXT) from error


def _without_padding(text: str, separator: str) -> str:
    """Arrow takes a quote after a space for part of the cell, and two spaces for two separators."""
    if separator == " ":
        return re.sub(rf"(?m)({QUOTED})|^ +| +(?= |$)", r"\1", text)
    if '"' in text and ' "' in text:
        return re.sub(rf"(?m)(?:^|(?<=[{separator}])) *({QUOTED})", r"\1", text)
    return text


def _coded(column: pa.DictionaryArray) -> Column:
    codes = column.indices.to_numpy().astype(code_type(len(column.dictionary)))
    texts = column.dictionary.cast(pa.string()).to_numpy(zero_copy_only=False)
    return relabelled(Column("", texts, codes), cells(texts.tolist()))


def _squared(batches: Callable[[], Iterator[str]], separator: str, action: str) -> Iterator[str]:
    """Mend rows that only lack or add empty cells. Any other misfit would shift its values."""
    misfits: dict[str, int] = {}

    def note(row: Any) -> str:
        misfits[row.text] = row.actual_columns
        return "skip"

    columns = _parsed(batches(), separator, note)
    names = [c.labels[c.codes[0]].lower() if c.codes[0] >= 0 else "" for c in columns]
    named, mended = max((at + 1 for at, name in enumerate(names) if name), default=0), {}
    sensed = names.index(action.lower()) if action.lower() in names else 0
    for row, count in misfits.items():
        kept = row.rstrip(f"{separator} ")
        filled = count - row.count(separator, len(kept))
        mended[row] = kept and kept + separator * (len(names) - filled)
        # An episode's last row may stop before its action, unless that slid into a missing cell.
        last = clean(kept.rpartition(separator)[2])
        slid = last in {*columns[sensed].labels} - {*columns[sensed - 1].labels}
        closing = count == sensed and not (slid and not last.isdigit())
        if kept and (filled > len(names) or (count < named and not closing)):
            lines = (line for text in batches() for line in text.removesuffix("\n").split("\n"))
            line = sum(1 for _ in takewhile(row.split("\n")[0].__ne__, lines)) + 1
            raise ClasmError(f"line {line} has {count} cells; the header has {named}.")
    return ("\n".join(mended.get(line, line) for line in text.split("\n")) for text in batches())


def _with_points(column: Column) -> Column:
    """With decimal commas as points, if all below the header are numbers."""
    header = column.labels[column.codes[0]] if column.codes[0] >= 0 else ""
    known = [text for text in column.labels if text.lower() not in MISSING and text != header]
    commas = [text for text in known if "," in text]
    if not commas or not all(NUMBER.fullmatch(text.replace(",", ".")) for text in known):
        return column
    if len(commas) < len(known) and all(map(THOUSANDS.fullmatch, commas)):
        raise ClasmError(f"{commas[0]!r} in column {header!r} may be thousands or a decimal.")
    return relabelled(column, [t if t == header else t.replace(",", ".") for t in column.labels])
