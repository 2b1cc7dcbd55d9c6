"""What the text in a log's cells means: numbers, lists, times, words, or nothing."""

import re
import unicodedata
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from clasm.base.errors import ClasmError, Unclear, some
from clasm.data.columns import LONGEST_MISSING, MISSING, column_of_text, is_binary, relabelled
from clasm.data.sensors import FEW_CODES, FEW_NUMBERS, Column
from clasm.data.spelling import NUMBER, folded, letters

AMOUNT = re.compile(
    r"(?P<minus>[-\u2212(]?)\+?(?P<before>[A-Z]{0,2}[$€£¥₹₩₽] ?|[A-Z]{3} |)(?P<sign>[-\u2212]?)"
    r"(?P<digits>\.?\d([\d.,'\u2019\s]*\d)?)\s?(?P<after>[^\d\s()]{0,8})\)?"
)
GROUPED = re.compile(r"\d{1,3}((,\d\d)*(,\d{3})+|(['\u2019\s]\d{3})+)(\.\d+)?|\d*\.?\d+")
SWAPPED_MARKS = str.maketrans(".,", ",.")
LIST = re.compile(
    r"(\w+\()?[\[{].*[\])}]|\(.*[,;].*\)|\([-\d. ]+\)|"
    r"[-\d.]+([;| ]+[-\d.]+)+|[-\d.]+(, ?[-\d.]+){2,}",
    re.S,
)
ENTRY = re.compile(r"""dtype=[\w.]+|[\w.]+\(|'([^']*)'|"([^"]*)"|([^\s,;|()\[\]{}]+)""")
BITS = re.compile(r"[01]{2,}")
SHORTEST_BITS = 4  # without a leading 0, fewer digits are likelier a number such as 100
DATE = re.compile(
    r"\d:\d\d|\d[-/.]\d+[-/.]\d|\d{4}-\d\d$|\d{8}T|[^\W\d]{3}.*\d{4}|\d-[a-z]{3}-\d", re.I
)
DAY = pd.Timedelta(days=1)
HOUR = re.compile(r"[\d:.]+ ?([ap]m)?", re.I)
OTHER_NUMBER = re.compile(r"0x[\da-f]+|\d+/\d+|\d+(:\d\d)+", re.I)
DAY_OR_MONTH_FIRST = re.compile(r"\D*\d\d?[-/.]\d")
WORD = 3  # different letters. Shorter texts may be symbols, such as Mb and MB or Co and CO.


def parsed(column: Column, numeric: bool = False) -> Column:
    """A column of text as numbers, if it surely holds them or is said to."""
    if column.is_numeric:
        return column
    column = column_of_text(column.name, column.labels.tolist(), column.codes)
    if column.is_numeric or (len(column.labels) <= FEW_NUMBERS and not numeric):
        return column
    numbers = _amounts(_known(column), numeric)
    if not numbers:
        return column
    return column_of_text(column.name, [numbers.get(t, "") for t in column.labels], column.codes)


def entries(column: Column) -> list[Column]:
    """A column for each entry, if its cells hold lists or strings of bits of one length."""
    texts = [] if column.is_numeric or is_dated(column) else _known(column)
    if texts and all(map(BITS.fullmatch, texts)):
        plain = len(texts[0]) >= SHORTEST_BITS or any(text[0] == "0" for text in texts)
        lists = {text: list(text) for text in texts if plain and len(texts) > 1}
    elif all(map(LIST.fullmatch, texts)) and not _amounts(texts, True):
        lists = {t: [e for found in ENTRY.findall(t) if (e := "".join(found))] for t in texts}
    else:
        return [column]
    lengths = set(map(len, lists.values()))
    if len(lengths) != 1 or 0 in lengths or any(re.search(r"\.\.\.|[{:]", t) for t in texts):
        return [column]
    blank = [""] * lengths.pop()
    places = enumerate(zip(*(lists.get(text, blank) for text in column.labels), strict=True))
    return [relabelled(replace(column, name=f"{column.name}_{at}"), cells) for at, cells in places]


def instants(column: Column) -> list[np.ndarray]:
    """Each way to put a column's readings in order of time: two, if day and month may swap."""
    if column.is_numeric or not len(column.labels):
        return [column.numbers()]
    texts = column.labels.tolist()
    ways: list[pd.Index] = []
    if is_dated(column):
        swaps = (False, True) if DAY_OR_MONTH_FIRST.match(texts[0]) else (False,)
        for form in (None, "mixed"):  # one spelling for all is far faster to read
            for dayfirst in () if ways else swaps:
                with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
                    ways.append(pd.to_datetime(texts, format=form, dayfirst=dayfirst, utc=True))
    if ways and HOUR.fullmatch(texts[0]):  # past midnight, the earliest follows the longest pause
        hours = ways[0].sort_values()
        pauses = hours.append(hours[:1] + DAY).diff()[1:]
        if pauses.max() > pauses[-1]:
            ways.append(ways[0].where(ways[0] > hours[pauses.argmax()], ways[0] + DAY))
    if not ways and len({re.sub(r"\d+", "0", text) for text in texts}) == 1:  # frame_9, 75:10
        ways = [pd.Index([re.sub(r"\d+", lambda n: n[0].zfill(24), text) for text in texts])]
    return [column.lookup(way.factorize(sort=True)[0].astype(float), np.nan) for way in ways]


def is_dated(column: Column) -> bool:
    sample = column.labels[:: 1 + len(column.labels) // FEW_CODES]
    return not column.is_numeric and len(sample) > 0 and all(map(DATE.search, sample))


def as_sensor(column: Column) -> Column:
    """A parsed column with one label for each value. What only looks like words is refused."""
    if is_binary(column):
        return column
    _refuse_disguises(column)
    if column.is_numeric:
        return column
    words = _known(column)
    for marker in sorted({*column.labels} - {*words}):
        alike = _is_styled_like(marker, words)
        if alike and len(marker) != max(map(len, words)):
            unknown = f"Pass --missing {marker} if it means Unknown"
            raise Unclear(column.name, f"holds {marker!r}. {unknown}", category="if it is a value")
        if not alike and marker.strip("?-"):
            column = without(column, [marker])
    return in_one_case(column)


def in_one_case(column: Column) -> Column:
    """Words that differ only as `open`, `Open.` and `OPEN` do, in their most common spelling."""
    if column.is_numeric:
        return column
    groups = defaultdict(list)
    for text in column.labels:
        groups[unicodedata.normalize("NFKC", text).lower().rstrip(".")].append(text)
    twins = [group for word, group in groups.items() if len(group) > 1 and letters(word) > 1]
    if not twins or any(folded(text) != text.lower() for group in twins for text in group):
        return column
    if all(letters(group[0]) < WORD for group in twins) and not {"on", "off", "no"} & {*groups}:
        cause = f"holds {some(twins[0])}. Spell them alike if they are one value"
        raise Unclear(column.name, cause, category="if they differ")
    uses = dict(zip(column.labels, column.counts(), strict=True))
    common = {text: max(group, key=lambda t: (uses[t], t)) for group in twins for text in group}
    return relabelled(column, [common.get(text) or text for text in column.labels])


def without(column: Column, missing: list[str]) -> Column:
    """The column with some of its values as Unknown."""
    if not missing:
        return column
    return relabelled(column, ["" if text in missing else text for text in column.texts()])


def _known(column: Column) -> list[str]:
    return [
        text for text in column.labels if len(text) > LONGEST_MISSING or text.lower() not in MISSING
    ]


def _is_styled_like(marker: str, words: list[str]) -> bool:
    """Whether a word for Unknown could be one of the other words, as NA could beside EU."""
    styles = str.isupper, str.islower, str.istitle
    return marker.isalpha() and any(all(map(style, [marker, *words])) for style in styles)


def _amounts(texts: list[str], stated: bool) -> dict[str, str]:
    """The plain number for each of some texts such as $1,200.50, or nothing if that is unsure."""
    if not texts or not all(map(AMOUNT.fullmatch, texts)):
        return {}
    found = list(filter(None, map(AMOUNT.fullmatch, texts)))
    units = {(match["before"].strip(), match["after"]) for match in found}
    digits = [match["digits"] for match in found]
    swapped = [text.translate(SWAPPED_MARKS) for text in digits]
    ways = [way for way in (digits, swapped) if all(map(GROUPED.fullmatch, way))]
    if len(units) > 1 or not ways:
        return {}
    # Commas alone may part thousands, decimals or the two numbers of a pair.
    marks, (before, after) = "".join(digits), units.pop()
    if (
        "," in marks
        and {*marks} <= {*",0123456789"}
        and not (stated or before or (after and len(ways) == 1))
    ):
        return {}
    signs = ("-" * bool(match["minus"] or match["sign"]) for match in found)
    plain = (sign + re.sub(r"[^\d.]", "", text) for sign, text in zip(signs, ways[0], strict=True))
    return dict(zip(texts, plain, strict=True))


def _refuse_disguises(column: Column) -> None:
    if column.is_numeric and len(column.labels) <= FEW_NUMBERS:
        return
    # Of many numbers, the largest few tell whether they are bits that lost their leading zeros.
    texts = replace(column, labels=column.labels[-FEW_CODES:]).texts() if column.is_numeric else []
    texts = texts or _known(column)
    if len(texts) > FEW_NUMBERS and sum(map(bool, map(BITS.fullmatch, texts))) >= len(texts) - 2:
        raise ClasmError(f"the strings of bits in column {column.name!r} differ in length.")
    lists = [text for text in texts if LIST.fullmatch(text)]
    amounts = [text for text in texts if AMOUNT.fullmatch(text) and not NUMBER.fullmatch(text)]
    amounts += filter(OTHER_NUMBER.fullmatch, texts if len(texts) > FEW_CODES else ())
    if len(amounts) > max(FEW_NUMBERS, len(texts) / 2):
        cause = f"holds numbers in unclear forms, such as {some(map(repr, amounts), 2)}"
        raise Unclear(column.name, cause, number="if they share a unit", category="for labels")
    if len(lists) > max(1, len(texts) / 2):
        cause = f"holds lists of unequal or unclear entries, such as {lists[0][:40]!r}"
        raise Unclear(column.name, f"{cause}. Give each entry a column", category="for labels")
