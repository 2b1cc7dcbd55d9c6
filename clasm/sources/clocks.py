"""Columns that tell the time, and the order that they give the rows."""

from collections.abc import Iterator
from functools import cache
from itertools import compress

import numpy as np
import pandas as pd

from clasm.base.errors import Unclear
from clasm.data.evidence import DECISIVE, Crossing, plainly_more
from clasm.data.sensors import FEW_NUMBERS, Column
from clasm.data.values import is_dated
from clasm.sources.course import EPOCH, NEARLY_ALL, Course
from clasm.sources.names import proposal


def sort_by_clock(course: Course, before_episodes: bool) -> bool:
    """Order each episode by its clock, if it has one. Says whether rows were moved."""
    ticking: list[Column] = []
    episodes, inside, found = np.cumsum(course.cuts), ~course.cuts[1:], []
    undivided = episodes[-1] == course.sheet.parts[-1] + 1
    as_it_is = cache(lambda: course.effect(course.order, course.cuts))
    for columns, times in _clocks(course):
        name, times = columns[0].name, times[course.order]
        moves = np.diff(times)[inside]
        certain = course.sheet.roles.get(name) == "clock" or is_dated(columns[0])
        named, falling = certain or proposal(name) == "clock", bool((moves <= 0).all())
        if (moves >= 0).all():
            if named and (moves > 0).all():
                ticking += columns
            continue
        one_way = max((moves > 0).mean(), (moves < 0).mean()) > NEARLY_ALL
        if not (named or one_way or falling or np.abs(moves).mean() > times.std() / 10):
            continue  # a measurement that drifts
        if undivided and not (named or before_episodes or times.min() > EPOCH):
            continue  # it was tried already
        at = np.lexsort((np.arange(len(times)) * (-1 if falling else 1), times, episodes))
        gaps = np.diff(times[at])[inside]
        distinct = falling or (gaps > 0).mean() > NEARLY_ALL
        regular = np.isclose(gaps, np.median(gaps)).mean() > NEARLY_ALL
        even = regular or times.min() > EPOCH
        if not (named or even or falling or len(columns[0].labels) > NEARLY_ALL * len(times)):
            continue  # in short episodes, any measurement has a value for each row
        now, then = as_it_is(), course.effect(course.order[at], course.cuts, name)
        if certain and falling:
            better = True  # dates do not count down
        elif named and regular and distinct and not (falling or one_way):
            better = True
        elif distinct and not before_episodes and (certain or (named and (even or falling))):
            better = not plainly_more(now, then)
        else:
            better = then > now + DECISIVE if even or one_way else plainly_more(then, now)
        if better and (distinct or ((named or times.min() > EPOCH) and not before_episodes)):
            found.append((distinct, then, len(columns), columns, at))
    if ticking or not found:
        course.sheet.roles |= {c.name: "clock" for c in ticking if not before_episodes}
        return False
    distinct, *_, columns, at = max(found, key=lambda way: way[:3])
    if not distinct:
        cause = "is out of order, and repeats too often to order the rows. Sort them"
        raise Unclear(columns[0].name, cause, ignored="to take them as they are")
    course.order = course.order[at]
    course.sheet.roles |= {column.name: "clock" for column in columns}
    return True


def cut_at_restarts(course: Course, column: Column) -> None:
    """Cut where a count of steps starts again, unless the sensors carry on."""
    named = (
        column.name in course.sheet.roles or proposal(column.name) == "clock" or is_dated(column)
    )
    if len(column.labels) <= 2 or not (
        named or (column.is_numeric and not course.marks()[1:-1].any())
    ):
        return
    inside = ~course.cuts[1:] & (course.actions.codes[course.order[:-1]] >= 0)
    for times in course.instants(column.name):
        moves = np.diff(times[course.order])
        drops = inside & (moves < 0)
        landing = times[course.order[1:][drops]]
        anew = len(landing) and (landing == np.nanmin(times)).all()
        steady = (moves[inside & ~drops] > 0).all()
        rare = drops.any() and drops.mean() < 1 - NEARLY_ALL and (is_dated(column) or steady)
        if not ((anew and steady) or (named and rare)):
            continue
        crossing = course.crossing(drops, column.name)
        # With one other sensor, it may be a timer that sets that one off.
        named |= crossing == Crossing.RESET and len(course.evidence.sensors) > 2
        if named and (crossing != Crossing.CARRY_ON or is_dated(column) or not anew):
            course.sheet.roles[column.name] = "clock"
            midnight = is_dated(column) and crossing == Crossing.UNKNOWN
            course.cuts[1:] |= drops & (crossing != Crossing.CARRY_ON and not midnight)
        elif not named and crossing == Crossing.RESET:
            cause = "may count the steps of each episode"
            raise Unclear(column.name, cause, clock="if so", sensor="if not")


def _clocks(course: Course) -> Iterator[tuple[list[Column], np.ndarray]]:
    """Columns that may tell the time, alone or as a date and an hour, and each row's time."""
    stated = course.sheet.having("clock")
    free = [c for c in course.sheet.undecided() if len(c.labels) > 1]
    named = stated or [c for c in free if proposal(c.name) == "clock" or is_dated(c)]
    # A clock has a value for each row of an episode.
    rows = NEARLY_ALL * np.bincount(np.cumsum(course.cuts)).max()
    unnamed = (c for c in free if len(c.labels) > 2 and not proposal(c.name))
    others = [c for c in unnamed if len(c.labels) > rows or _is_coarse_clock(c)]
    ways = {c.name: course.instants(c.name) for c in (*named, *others)}
    for name in ways:
        # Of day first and month first, the one in which the rows are in order is meant.
        moves = (np.diff(way[course.order])[~course.cuts[1:]] for way in ways[name])
        ordered = [(m >= 0).all() or (m <= 0).all() for m in moves]
        ways[name] = list(compress(ways[name], ordered)) or ways[name]
        yield from (([course.sheet.columns[name]], way) for way in ways[name])
    if len(both := [c for c in named if ways[c.name]]) == 2:
        for major, minor in (both, both[::-1]):
            within = pd.factorize(ways[minor.name][0], sort=True)[0] / len(course.cuts)
            yield from (([major, minor], way + within) for way in ways[major.name])


def _is_coarse_clock(column: Column) -> bool:
    """Whether numbers that repeat may still be times: seconds since 1970, or newest first."""
    if not column.is_numeric or len(column.labels) <= FEW_NUMBERS:
        return False
    return bool(column.labels[0] > EPOCH or (np.diff(column.codes) <= 0).all())
