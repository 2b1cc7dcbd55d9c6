"""Logs of one transition a row: the columns that hold next values."""

from dataclasses import replace

import numpy as np

from clasm.base.errors import ClasmError, Unclear, some
from clasm.data.columns import join_columns
from clasm.data.evidence import SAMPLE
from clasm.data.sensors import FEW_NUMBERS, Column
from clasm.sources import names
from clasm.sources.course import Course
from clasm.sources.sheet import Sheet


def pair_columns(sheet: Sheet) -> dict[str, str]:
    """Find the columns of next values. Returns the sensor's name for each present one."""
    if absent := {*sheet.follows.values()} - {*sheet.columns}:
        raise ClasmError(f"it has next values of {some(absent)}, but no such column.")
    free = [c.name for c in sheet.columns.values() if sheet.roles.get(c.name) != "ignored"]
    found = {
        sensor: (before, after, plain)
        for sensor, (before, after, plain) in names.pairs(free).items()
        if sheet.roles.get(after, "next") == "next"
    }
    paired = {name for before, after, _ in found.values() for name in (before, after)}
    alone = [c for c in sheet.undecided() if c.name not in paired and not names.proposal(c.name)]
    sensed = [pair for name, pair in found.items() if names.proposal(name) != "clock"]
    if any(
        before != sheet.action
        and (plain or not alone or _chain(sheet.columns[before], sheet.columns[after]))
        for before, after, plain in sensed
    ):
        for before, after, _ in found.values():
            sheet.roles[after], sheet.follows[after] = "next", before
    elif not sheet.follows and len(alone) % 2 == 0 and alone:
        half = len(alone) // 2
        for firsts, seconds in ((alone[:half], alone[half:]), (alone[::2], alone[1::2])):
            if all(map(_chain, firsts, seconds, strict=False)):
                cause = f"holds what {firsts[0].name!r} does a row later"
                ways = {f"next:{firsts[0].name}": "if each row is a transition", "sensor": "if not"}
                raise Unclear(seconds[0].name, cause, **ways)
    return {before: name for name, (before, after, _) in found.items() if after in sheet.follows}


def _chain(before: Column, after: Column) -> bool:
    """Whether one column holds what the other does a row later, where that is news too."""
    if before.is_numeric != after.is_numeric or len(before.labels) < 2:
        return False
    now, later = join_columns([c.take(slice(SAMPLE)) for c in (before, after)]).codes.reshape(2, -1)
    follows, news = now[1:] == later[:-1], (now != later)[:-1]
    return news.sum() > FEW_NUMBERS and min(follows.mean(), follows[news].mean()) > 3 / 4


def joined_pairs(sheet: Sheet, course: Course, sensor_names: dict[str, str]) -> list[Column]:
    """Each sensor's present values and then its next ones."""
    partners, rows = {before: after for after, before in sheet.follows.items()}, course.pairs()
    columns = []
    for column in sheet.having("sensor"):
        steady = rows.size and not np.diff(column.codes[rows], axis=0).any()
        if column.name not in partners and not steady:
            first = next(iter(sheet.follows))
            cause = (
                f"has no next value, such as {f'next_{column.name}'!r}, though {first!r} makes "
                f"each row one transition. Pass --keep {first} if that is sensed"
            )
            raise Unclear(column.name, cause, ignored="to leave it out")
        both = join_columns([column, sheet.columns[partners.get(column.name, column.name)]])
        columns.append(replace(both, name=sensor_names.get(column.name, column.name)))
    return columns
