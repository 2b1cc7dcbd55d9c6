"""A log's tables as one, and what is settled so far about each column."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from clasm.base.errors import ClasmError, some
from clasm.data.columns import column_of_text, relabelled, stacked
from clasm.data.numbered import strangers
from clasm.data.sensors import UNKNOWN, Column
from clasm.data.values import entries, parsed, without
from clasm.sources.names import proposal

TYPES = ("binary", "category", "number")
ROLES = ("sensor", "action", "episode", "clock", "reward", "end", "limit", "ignored")
TICKS = {"y": "1", "t": "1", "x": "1", "n": "0", "f": "0"}
IN_HEADER = re.compile(rf"(.+):({'|'.join(TYPES + ROLES)})", re.DOTALL)


@dataclass
class Table:
    """One source's columns as they were written, and what its format says of them."""

    columns: list[Column]
    stated: dict[str, str] = field(default_factory=dict)
    alignment: str | None = None


@dataclass
class Options:
    """What the user says about a log. See `read_log`."""

    action: str = "action"
    stated: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    alignment: str | None = None
    remembered: dict[str, str] = field(default_factory=dict)
    remembered_alignment: str | None = None


class Sheet:
    def __init__(self, tables: list[Table], options: Options) -> None:
        """It takes the columns out of the tables, so that a long log is not held twice."""
        named = [_by_name(table) for table in tables]
        self.names = list(map(dict.fromkeys, named))  # of each table's columns
        for table in tables:
            table.columns = []
        self.alignment = options.alignment or tables[0].alignment
        self.roles: dict[str, str] = {}
        self.types: dict[str, str] = {}
        self.follows: dict[str, str] = {}  # for each column of next values, the present one's name
        lengths = [len(next(iter(table.values())).codes) for table in named]
        self.parts = np.repeat(np.arange(len(tables), dtype=np.int32), lengths)
        self.columns: dict[str, Column] = {}
        for name in (name for table in named for name in table):
            if name in named[0] or not _find(name, self.columns):
                absent = (Column(name, np.zeros(0), np.full(n, UNKNOWN, np.int8)) for n in lengths)
                parts = [t.get(_find(name, t), a) for t, a in zip(named, absent, strict=True)]
                self.columns[name] = without(replace(stacked(parts), name=name), options.missing)
        del named
        # A binary sensor may read something new in another log; that is reported, not refused.
        remembered = {
            name: "sensor" if how == "binary" else how
            for name, how in options.remembered.items()
            if not how.startswith("action")
        }
        said = remembered | {n: how for table in tables for n, how in table.stated.items()}
        self._state(said | options.stated, strict=False)
        self.action = self._named(options.action)
        if options.remembered.get(self.action) == "action category":
            self.types[self.action] = "category"
        self.roles[self.action] = "action"
        self.columns = {c.name: c for whole in self.columns.values() for c in self._spread(whole)}
        self._state(said, strict=False)
        self._state(options.stated, strict=True)
        self.roles[self.action] = "action"
        self.columns = {name: self._parsed(column) for name, column in self.columns.items()}

    def undecided(self) -> list[Column]:
        return [column for name, column in self.columns.items() if name not in self.roles]

    def having(self, *roles: str) -> list[Column]:
        return [column for name, column in self.columns.items() if self.roles.get(name) in roles]

    def require_everywhere(self, names: Iterable[str]) -> None:
        tables = self.names
        everywhere = {name: all(_find(name, table) for table in tables) for name in names}
        partial = [n for n in everywhere if not everywhere[n] and any(_find(n, t) for t in tables)]
        if odd := strangers(partial, [name for name in everywhere if everywhere[name]]):
            raise ClasmError(f"the tables differ in these columns: {some(odd)}.")

    def _named(self, name: str) -> str:
        if not (found := _find(name, self.columns)):
            raise ClasmError(f"no column is named {name!r}. They are: {some(self.columns, 20)}.")
        return found

    def _state(self, stated: Mapping[str, str], strict: bool) -> None:
        for given, how in stated.items():
            if not strict and not _find(given, self.columns):
                continue
            if strict and not _find(given, self.columns) and f"{given}_0" in self.columns:
                spread = (n for n in self.columns if re.fullmatch(rf"{re.escape(given)}_\d+", n))
                self._state(dict.fromkeys(spread, how), strict)
                continue
            name, (role, _, partner) = self._named(given), how.partition(":")
            self.types.pop(name, None)
            self.follows.pop(name, None)
            if role == "next" and partner:
                self.roles[name], self.follows[name] = role, partner
            elif role in TYPES:
                self.roles[name], self.types[name] = "sensor", role
            elif role in ROLES:
                self.roles[name] = role
            else:
                raise ClasmError(f"{how!r} is none of {', '.join(ROLES + TYPES)}, next:NAME.")
            if strict and partner:
                self.follows[name] = self._named(partner)

    def _spread(self, column: Column) -> list[Column]:
        name = self.follows.get(column.name, column.name)
        role = self.roles.get(name) or proposal(name)
        return [column] if name in self.types or role not in (None, "sensor") else entries(column)

    def _parsed(self, column: Column) -> Column:
        kind = self.types.get(self.follows.get(column.name, column.name))
        if self.roles.get(column.name) == "ignored":
            return column
        if (kind == "category" or column.name == self.action) and not column.is_numeric:
            return column_of_text(column.name, column.labels.tolist(), column.codes, missing=("",))
        if proposal(column.name) in ("end", "done", "limit") and not column.is_numeric:
            ticks = [TICKS.get(text.lower(), "") for text in column.labels]
            column = relabelled(column, ticks) if all(ticks) else column
        return parsed(column, kind == "number" or proposal(column.name) == "reward")


def _find(name: str, names: Mapping[str, object]) -> str:
    if name in names:
        return name
    return next((other for other in names if other.lower() == name.strip().lower()), "")


def _by_name(table: Table) -> dict[str, Column]:
    """Without empty rows, and without columns that have no name. Headers may state readings."""
    filled = np.zeros(len(table.columns[0].codes) if table.columns else 0, bool)
    for column in table.columns:
        filled |= column.codes >= 0
    if not filled.any():
        raise ClasmError("it has no rows under its header.")
    columns = []
    for at, column in enumerate(table.columns, start=1):
        if stated := IN_HEADER.fullmatch(column.name):
            column, table.stated[stated[1]] = replace(column, name=stated[1]), stated[2]
        elif not column.name and len(column.labels):
            column, table.stated[f"column {at}"] = replace(column, name=f"column {at}"), "ignored"
        columns += [column if filled.all() else column.take(filled)] * bool(column.name)
    if twice := [name for name, count in Counter(c.name for c in columns).items() if count > 1]:
        raise ClasmError(f"more than one column is named {twice[0]!r}.")
    return {column.name: column for column in columns}
